//! The manual's shell examples run, in a scratch home with no network.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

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

/// How kit refuses a line that would open the terminal UI, since the test has no terminal.
const OPENS_THE_UI: [&str; 3] =
    ["the terminal UI needs a terminal", "there is no prompt", "--resume needs a session's id"];

fn is_run(line: &str) -> bool {
    let concerns_kit =
        !kit_commands(line).is_empty() || ["./", "mkdir "].iter().any(|it| line.starts_with(it));
    concerns_kit && !NOT_RUN.iter().any(|(start, _)| line.starts_with(start))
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
            let lines: Vec<_> =
                page.shell_lines().into_iter().filter(|line| is_run(line)).collect();
            if lines.is_empty() {
                continue;
            }
            let (rig, session) = reader_of(&page);
            for line in &lines {
                let filled = line.replace("GIT-URL", GIT_URL).replace(" NAME", " notes");
                match bash(&rig, &filled.replace(" ID", &format!(" {session}"))) {
                    Ok(()) => count += 1,
                    Err(fault) if OPENS_THE_UI.iter().any(|refusal| fault.contains(refusal)) => {}
                    Err(fault) => faults.push(format!("{}: {line}\n{fault}", page.name())),
                }
            }
            rig.run(&["daemon", "stop"]);
        }
        assert_none(faults);
        assert!(count > 30, "only {count} lines were run");
    });
}
