//! How a command's script reaches bash.
//!
//! It goes through bash's input, not its arguments. An argument could not hold a long script, and
//! would show in the list of processes, where a `pkill -f` in the script would match its own shell.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::io::AsyncWriteExt;

use super::launcher::{Child, Request};
use crate::base::Environment;

/// Reads up to a NUL, so that a script which was cut short is not run.
const RUN_INPUT: &str = concat!(
    r#"IFS= read -rd '' BASH_EXECUTION_STRING && exec </dev/null && "#,
    r#"eval -- "$BASH_EXECUTION_STRING""#
);

/// Nobody is there to page, edit or type a password.
const UNATTENDED: [(&str, &str); 13] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
];

/// A bash that runs what [`send_script`] gives it. `temp_dir` takes the place of `TMPDIR`.
pub fn request(bash: &Path, env: &Environment, cwd: &Path, temp_dir: Option<&Path>) -> Request {
    let folders = [("PWD", Some(cwd)), ("TMPDIR", temp_dir)];
    let folders = folders.into_iter().filter_map(|(name, path)| Some((name, path?.to_str()?)));
    Request {
        program: bash.into(),
        argv: ["bash", "--norc", "-c", RUN_INPUT].map(String::from).into(),
        env: env.iter().chain(UNATTENDED).chain(folders).collect(),
        cwd: cwd.into(),
        merges_output: true,
    }
}

pub async fn send_script(shell: &mut Child, script: &str) {
    if let Some(mut input) = shell.stdin.take() {
        // The write fails if bash did not start. Waiting for it then gives the reason.
        let _ = input.write_all(&[script.as_bytes(), b"\0"].concat()).await;
    }
}

/// Rules are matched against commands parsed as bash, so no other shell will do.
pub fn find(env: &Environment) -> Result<PathBuf> {
    let folders = std::env::split_paths(env.get("PATH").unwrap_or_default()).chain(["/bin".into()]);
    let mut candidates = folders.filter(|it| it.is_absolute()).map(|folder| folder.join("bash"));
    candidates.find(|it| it.is_file()).context("commands need bash: install it, or add it to PATH")
}
