//! A task: a tiny project, what to ask for, and a command that tells whether it was done.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::{env, thread};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Deserialize;

use crate::{PATIENCE, stage};

pub(super) const SETS: [(&str, &str); 2] = [
    ("tuning", include_str!("../../tasks/tuning.yaml")),
    ("unseen", include_str!("../../tasks/unseen.yaml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub name: String,
    #[serde(skip)]
    pub set: &'static str,
    pub(super) prompt: String,
    files: BTreeMap<PathBuf, String>,
    /// A script for `sh -e`. It is no part of the project, so the agent cannot change it.
    judge: String,
    /// A script that does the task.
    solution: String,
}

impl Task {
    pub fn all() -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (set, text) in SETS {
            let tasks: Vec<Self> = serde_saphyr::from_str(text)?;
            all.extend(tasks.into_iter().map(|task| Self { set, ..task }));
        }
        Ok(all)
    }

    pub fn lay_out(&self, project: &Path) -> Result<()> {
        self.files.iter().try_for_each(|(name, text)| stage::write(&project.join(name), text))
    }

    pub fn is_done(&self, project: &Path) -> Result<bool> {
        // The agent may have deleted it.
        Ok(project.is_dir() && succeeds(&self.judge, project)?)
    }

    /// Whether the reference solution ran well.
    pub fn solve(&self, project: &Path) -> Result<bool> {
        succeeds(&self.solution, project)
    }
}

/// The script runs the model's code, which may never end and must see no key.
fn succeeds(script: &str, project: &Path) -> Result<bool> {
    let mut shell = Command::new("sh")
        .args(["-ec", script])
        .current_dir(project)
        .env_clear()
        .envs(env::var_os("PATH").map(|path| ("PATH", path)))
        // Python takes a file of the same size and second for unchanged, so it must use no cache.
        .env("PYTHONPYCACHEPREFIX", "/dev/null")
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start sh")?;
    let group = Pid::from_raw(shell.id().cast_signed());
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(shell.wait().is_ok_and(|status| status.success())));
    let has_succeeded = ended.recv_timeout(PATIENCE).unwrap_or(false);
    let _ = killpg(group, Signal::SIGKILL);
    Ok(has_succeeded)
}
