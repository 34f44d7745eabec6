//! Every `kit …` in the manual parses, and shell examples run, in a scratch home with no network.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use clap::ArgMatches;
use clap::error::ErrorKind;

use super::*;

/// How the lines start that are only parsed, and what running them would take.
const NOT_RUN: [(&str, &str); 10] = [
    ("cargo ", "a build"),
    ("conformance/", "a real model"),
    ("gh ", "GitHub"),
    ("kit attach", "a terminal"),
    ("kit auth login", "a person"),
    ("kit completions man |", "man"),
    ("kit daemon pair", "a second machine"),
    ("kit remote --pair", "a second machine"),
    ("kit mcp list", "the servers above"),
    ("kit update-models", "the network"),
];

/// Git finds it in the scratch home.
const GIT_URL: &str = "https://git.example/notes";

fn parse(words: &[String]) -> Result<ArgMatches, clap::Error> {
    kit::cli::command().try_get_matches_from(kit::cli::respell(words.iter().map(Into::into)))
}

/// The words of each `kit` command on a line.
fn kit_commands(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_default();
    let commands = words.split(|word| ["|", "&&", "||", ">", "<", "2>"].contains(&word.as_str()));
    let commands =
        commands.map(|words| words.iter().skip_while(|word| word.contains('=')).cloned());
    commands
        .map(Vec::from_iter)
        .filter(|words| words.first().is_some_and(|it| it == "kit"))
        .collect()
}

fn prompt_of(matches: &ArgMatches) -> Vec<&String> {
    ["words", "prompt"].iter().flat_map(|id| matches.get_many(id).into_iter().flatten()).collect()
}

/// A mention in prose may leave arguments out, and has capitals for values.
fn fault_in(words: &[String], is_mention: bool) -> Option<String> {
    let is_placeholder =
        |word: &String| !word.contains(char::is_lowercase) && !word.starts_with('-');
    match parse(words) {
        Ok(matches) => {
            let is_bare = |word: &&&String| word.chars().all(|c| c.is_ascii_lowercase());
            let prompt = prompt_of(&matches);
            prompt.first().filter(is_bare).map(|word| format!("`{word}` is no command"))
        }
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => None,
            ErrorKind::MissingRequiredArgument
            | ErrorKind::MissingSubcommand
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
                if is_mention =>
            {
                None
            }
            ErrorKind::InvalidValue | ErrorKind::ValueValidation
                if is_mention
                    && words.last().is_some_and(|it| is_placeholder(it) || it.starts_with('-')) =>
            {
                None
            }
            _ => Some(error.to_string()),
        },
    }
}

fn lines_of(page: &Page) -> Vec<String> {
    page.examples("sh").concat().replace("\\\n", " ").lines().map(String::from).collect()
}

#[test]
fn every_command_line_parses() {
    let mut faults = Vec::new();
    for page in Page::all().iter().filter(|page| page.name() != "docs/commands.md") {
        let mentions = page.events().filter_map(|event| match event {
            Event::Code(code) => Some((code.replace(['[', ']'], ""), true)),
            _ => None,
        });
        for (line, is_mention) in lines_of(page).into_iter().map(|it| (it, false)).chain(mentions) {
            let found = kit_commands(&line).into_iter().filter_map(|it| fault_in(&it, is_mention));
            faults.extend(found.map(|fault| format!("{}: {line}\n{fault}", page.name())));
        }
    }
    assert_none(faults);
}

fn is_run(line: &str) -> bool {
    let opens_the_ui = |words: &Vec<String>| {
        parse(words).is_ok_and(|it| it.subcommand().is_none() && prompt_of(&it).is_empty())
    };
    let commands = kit_commands(line);
    let concerns_kit =
        !commands.is_empty() || ["./", "mkdir "].iter().any(|it| line.starts_with(it));
    concerns_kit
        && !commands.iter().any(opens_the_ui)
        && !NOT_RUN.iter().any(|(start, _)| line.starts_with(start))
}

fn bash(rig: &Rig, line: &str) -> Result<(), String> {
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", line])
        .current_dir(&rig.cwd)
        .env_clear()
        .envs(rig.env.clone());
    let output = bash.stdin(Stdio::null()).output().unwrap();
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
}

/// A user who has all that the page's examples speak of, and the id of one of their sessions.
fn reader_of(page: &Page) -> (Rig, String) {
    let rig = Rig::new();
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", rig.root.display());
    let rig = rig.with_env("PATH", &path).with_env("USER", "ada");
    symlink(KIT, rig.root.join("kit")).unwrap();
    rig.model.otherwise(|_| Reply::text("Done."));

    rig.write("src/main.rs", "fn main() {}\n");
    rig.write(".kit.yml", "max-steps: 50\n");
    image::RgbImage::new(4, 4).save(rig.path("screenshot.png")).unwrap();
    for script in page.examples("markdown").iter().filter(|it| it.starts_with("#!")) {
        fs::set_permissions(rig.write("review.md", script), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    rig.write("~/notes/notes.lua", "");
    let git = format!(
        "[user]\nname = Ada\nemail = ada@example.com\n[url \"{}\"]\ninsteadOf = {GIT_URL}\n",
        rig.path("~/notes").display()
    );
    rig.write("~/.gitconfig", git);
    bash(&rig, "git init; cd ~/notes; git init; git add .; git commit -m Begin").unwrap();

    let run: Value = rig.run(&["--json", "some TEXT"]).stdout.parse().unwrap();
    (rig, run["session_id"].as_str().unwrap().into())
}

#[test]
fn shell_examples_run() {
    isolated(|| {
        let (mut faults, mut count) = (Vec::new(), 0);
        for page in Page::all() {
            let lines: Vec<_> = lines_of(&page).into_iter().filter(|line| is_run(line)).collect();
            if lines.is_empty() {
                continue;
            }
            let (rig, session) = reader_of(&page);
            for line in &lines {
                let filled = line.replace("GIT-URL", GIT_URL).replace(" NAME", " notes");
                let fault = bash(&rig, &filled.replace(" ID", &format!(" {session}"))).err();
                faults.extend(fault.map(|fault| format!("{}: {line}\n{fault}", page.name())));
            }
            rig.run(&["daemon", "stop"]);
            count += lines.len();
        }
        assert_none(faults);
        assert!(count > 30, "only {count} lines were run");
    });
}
