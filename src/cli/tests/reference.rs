//! docs/commands.md, up to its slash commands, from the definition of the command line.

use std::fmt::Write;

use clap::{Arg, Command};
use conformance::testing::manual::{assert_commands_generated, cell};

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from src/cli and src/server/commands by `UPDATE=1 cargo test generated`. -->

Every command also takes `--workdir`, `--help`, and each [setting](settings.md) as a flag.
[One-shot runs](scripting.md) has the exit codes.
";

/// As in `--output FILE` or `[ID]`.
fn spelling(argument: &Arg) -> String {
    let names = argument.get_value_names().unwrap_or_default();
    let value = names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" ");
    let count = argument.get_num_args().unwrap_or_default();
    if argument.is_positional() {
        let value = format!("{value}{}", if count.max_values() > 1 { "…" } else { "" });
        return if argument.is_required_set() { value } else { format!("[{value}]") };
    }
    let value = match (count.takes_values(), count.min_values(), argument.is_require_equals_set()) {
        (false, ..) => String::new(),
        (true, 0, true) => format!("[={value}]"),
        (true, 0, false) => format!(" [{value}]"),
        (true, ..) => format!(" {value}"),
    };
    let short = argument.get_short().map(|short| format!("-{short}"));
    let flags: Vec<_> =
        short.into_iter().chain(argument.get_long().map(|it| format!("--{it}"))).collect();
    flags.join(", ") + &value
}

fn meaning(argument: &Arg) -> String {
    let mut meaning = cell(argument.get_help().unwrap_or_else(|| panic!("{argument} has no help")));
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        let choices: Vec<_> = choices.iter().map(|it| format!("`{}`", it.get_name())).collect();
        if !choices.is_empty() && !argument.is_hide_possible_values_set() {
            write!(meaning, " ({})", choices.join(", ")).unwrap();
        }
        for default in argument.get_default_values() {
            write!(meaning, " [default: `{}`]", default.display()).unwrap();
        }
    }
    meaning
}

/// `inherited` are the arguments that a command above has described.
fn describe(page: &mut String, path: &str, command: &Command, inherited: &[&Arg]) {
    let is_own = |argument: &&Arg| {
        !inherited.contains(argument)
            && argument.get_help_heading().is_none()
            && argument.get_id() != "help"
    };
    let own: Vec<_> = command.get_arguments().filter(is_own).collect();
    let words = own.iter().filter(|it| it.is_positional()).map(|it| format!(" {}", spelling(it)));
    let (usage, about) = (cell(words.collect::<String>()), cell(command.get_about().unwrap()));
    writeln!(page, "| **`{path}{usage}`** | {about} |").unwrap();
    for argument in &own {
        writeln!(page, "| `{}` | {} |", cell(spelling(argument)), meaning(argument)).unwrap();
    }
    let global: Vec<_> = command.get_arguments().filter(|it| it.is_global_set()).collect();
    for inner in command.get_subcommands() {
        let path = format!("{path} {}", inner.get_name());
        if inherited.is_empty() {
            writeln!(page, "\n## `{path}`\n\n| Command or argument | Meaning |\n|---|---|")
                .unwrap();
        }
        describe(page, &path, inner, &global);
    }
}

#[test]
fn the_generated_reference_of_commands_is_current() {
    let mut command = crate::cli::command();
    command.build();
    let mut page = format!("{INTRODUCTION}\n| Command or argument | Meaning |\n|---|---|\n");
    describe(&mut page, "kit", &command, &[]);
    assert_commands_generated(|[command_line, _]| *command_line = page);
}
