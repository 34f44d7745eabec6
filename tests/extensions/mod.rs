mod abilities;
mod commands;
mod examples;
mod failures;
mod install;
mod listeners;

use crate::support::*;

const AUTO: &[&str] = &["--approval", "auto", "--sandbox", "off"];
const MINE: &str = "~/.config/kit/extensions/mine.lua";

/// The client takes `_kit/` notifications, and the user has this extension.
fn rig_with(source: &str) -> Rig {
    let rig = Rig::new().offering(json!({"_meta": {"kit": {}}}));
    rig.write(MINE, source);
    rig
}

/// An extension whose `/go` runs `body`.
fn command(body: &str) -> String {
    format!("kit.command{{name='go', description='Go', run=function(text) {body} end}}\n")
}

/// What the agent said, without Markdown's escapes.
fn said(turn: &Turn) -> String {
    turn.text().replace('\\', "")
}

fn panel(session: &Session) -> Value {
    session.everything().sent("_kit/extension_ui").last().unwrap()["panel"].clone()
}

fn touch(session: &mut Session) -> String {
    session.call("shell", json!({"command": "touch ran"}))
}

fn git(rig: &Rig, folder: &str, arguments: &[&str]) -> String {
    let output = std::process::Command::new("git")
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
        .args(arguments)
        .current_dir(rig.path(folder))
        .env_clear()
        .envs(rig.env.iter().cloned())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Commits all that is in the folder, and returns the commit.
fn commit(rig: &Rig, folder: &str) -> String {
    for arguments in [&["init"][..], &["add", "."], &["commit", "-m", "Change"]] {
        git(rig, folder, arguments);
    }
    git(rig, folder, &["rev-parse", "HEAD"])
}
