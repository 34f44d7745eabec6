//! Tells the model and the user when the sandbox is the likely cause, and what lifts it.

use std::io;
use std::path::{Path, PathBuf};

use crate::workspace::process::Confinement;

pub const HOME_IS_READ_ONLY: &str = "the working folder is read-only, because the home folder and \
    those above it never count as a workspace: start kit in a project's folder";

const PLAN_NOTE: &str = "In plan mode the sandbox lets commands change nothing and reach no \
    network. The user can lift that by leaving plan mode (`approval`).";

const FILES_NOTE: &str = "The sandbox may have blocked this. Commands write only to the workspace, \
    temporary folders and caches, never to git's hooks and config or kit's files, and reach no \
    secret store or outside socket. The user can allow a path with `sandbox-write`, or all with \
    `--sandbox off`.";

const NETWORK_NOTE: &str = "The sandbox is offline: commands reach no server but those that this \
    session's commands started. The user can lift that with `--sandbox online`.";

/// How programs word a refusal. Some lack their first letter, so as to match it in either case.
struct Symptoms {
    /// These rarely have another cause.
    certain: &'static [&'static str],
    /// These often have, and so count only if the command failed.
    possible: &'static [&'static str],
}

const FILES: Symptoms = Symptoms {
    certain: &["Read-only file system", "read-only file system", "EROFS"],
    possible: &[
        "ermission denied",
        "peration not permitted",
        "resource busy",
        "EACCES",
        "EPERM",
        "EBUSY",
        "failed to sign",
    ],
};

/// git carries on past these refusals, and may even report success.
const HALF_DONE: [(&str, &str); 3] = [
    (
        "could not write config file",
        "The sandbox keeps git's config read-only. git did the rest, but stored no setting, such as \
         a branch's upstream: name the remote and branch when you push or pull. The user can allow \
         `.git/config` with `sandbox-write`.",
    ),
    (
        "unable to unlink old",
        "The sandbox kept git from updating the files that it names, though git may have done the \
         rest. Do not commit their old content. The user can finish with `git restore` on them, or \
         allow them with `sandbox-write`.",
    ),
    (
        ".git/worktrees/",
        "The sandbox keeps git's record of a worktree. If its folder is gone, the user can finish \
         with `git worktree prune`.",
    ),
];

const NETWORK: Symptoms = Symptoms {
    certain: &[
        "etwork is unreachable",
        "ould not resolve",
        "failure in name resolution",
        "EAI_AGAIN",
    ],
    possible: &[
        "onnection refused",
        "ouldn't connect",
        "ouldn't resolve",
        "Failed to connect",
        "Name or service not known",
        "no such host",
        "ECONNREFUSED",
        "ENETUNREACH",
        "ENOTFOUND",
        "Network is down",
    ],
};

/// The notes to add to a command's output.
pub fn explain(confinement: Confinement, output: &str, failed: bool) -> Vec<String> {
    let shows = |Symptoms { certain, possible }| {
        let any = |symptoms: &[&str]| symptoms.iter().any(|symptom| output.contains(symptom));
        any(certain) || (failed && any(possible))
    };
    let half_done = HALF_DONE.iter().filter(|(symptom, _)| {
        output.lines().any(|line| line.starts_with("error: ") && line.contains(symptom))
    });
    let mut notes = Vec::new();
    match confinement {
        Confinement::None => {}
        Confinement::ReadOnly if shows(FILES) || shows(NETWORK) => notes.push(PLAN_NOTE),
        Confinement::ReadOnly => {}
        Confinement::Workspace { online } => {
            notes.extend(half_done.map(|(_, note)| *note));
            if notes.is_empty() && shows(FILES) {
                notes.push(FILES_NOTE);
            }
            if !online && shows(NETWORK) {
                notes.push(NETWORK_NOTE);
            }
        }
    }
    notes.into_iter().map(String::from).collect()
}

pub fn hidden(name: &str) -> String {
    format!("The sandbox hides ~/{name}. The user can lift that with `--sandbox off`.")
}

pub fn moved(path: &Path, outcome: io::Result<PathBuf>) -> String {
    let outcome = match outcome {
        Ok(new) => format!("it was moved to {}", new.display()),
        Err(error) => format!("the user should check it, as it could not be moved ({error})"),
    };
    format!(
        "The sandbox does not let commands create {}: {outcome}. The user can allow it with \
         `sandbox-write`.",
        path.display()
    )
}
