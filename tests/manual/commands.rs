//! docs/commands.md, from the definitions of the command line and of the slash commands.

use std::fmt::Write;

use clap::{Arg, Command};

use super::*;

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from src/cli and src/server/commands by `UPDATE=1 cargo test generated`. -->

Every command also takes `--workdir`, `--help`, and each [setting](settings.md) as a flag.
[One-shot runs](scripting.md) has the exit codes.
";

fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|")
}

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

fn describe_slash_commands(page: &mut String) {
    let rig = Rig::new();
    let update =
        rig.session(&[]).wait_for_update(|it| it["sessionUpdate"] == "available_commands_update");
    page.push_str(
        "\n## Slash commands\n\nThese work in every front end. The [terminal UI](tui.md) adds those \
         that need a screen.\n\n| Command | Meaning |\n|---|---|\n",
    );
    for command in update["availableCommands"].as_array().unwrap() {
        let text = |value: &Value| value.as_str().map(cell);
        let hint =
            text(&command["input"]["hint"]).map(|hint| format!(" {hint}")).unwrap_or_default();
        let aliases = command["_meta"]["kit"]["aliases"].as_array().into_iter().flatten();
        let aliases: String = aliases.filter_map(text).map(|it| format!(", `/{it}`")).collect();
        let [name, about] = ["name", "description"].map(|field| text(&command[field]).unwrap());
        writeln!(page, "| `/{name}{hint}`{aliases} | {about} |").unwrap();
    }
}

#[test]
fn the_generated_reference_of_commands_is_current() {
    let mut command = kit::cli::command();
    command.build();
    let mut page = format!("{INTRODUCTION}\n| Command or argument | Meaning |\n|---|---|\n");
    describe(&mut page, "kit", &command, &[]);
    describe_slash_commands(&mut page);
    assert_generated("docs/commands.md", &page);
}
