//! Catches a command that creates a protected file.
//!
//! Linux can protect only what exists, and for some paths a placeholder would mislead git or litter
//! the project. So kit looks at those while and after a command runs, and moves away what appears.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::protected_paths::{ProtectedPath, Reason};
use super::{Setup, explain};
use crate::platform::files::create_private_dir;
use crate::workspace::Workspace;
use crate::workspace::git::COMMON_DIR;
use crate::workspace::protected::resolved;

const POLL: Duration = Duration::from_millis(100);

/// For one command. The default, for a command outside the sandbox, looks at nothing.
#[derive(Default)]
pub struct Monitor {
    /// The paths at which the command must not create anything.
    forbidden: Vec<ProtectedPath>,
    /// Where to move such files: the session's folder, unless that goes when the session ends.
    storage: Option<PathBuf>,
    /// Set if the command names a hidden store. That reads as empty, so no error would explain it.
    pub hidden_note: Option<String>,
}

impl Monitor {
    pub(super) fn new(workspace: &Workspace, setup: &Setup, script: &str) -> Self {
        let is_forbidden = |ProtectedPath { target, reason }: &&ProtectedPath| {
            // A project file that the command does not name may come from a checkout, or from the
            // user. It stays, and takes effect only once trusted.
            let name = target.path.file_name().unwrap_or_default().to_string_lossy();
            (*reason == Reason::Git || (*reason == Reason::Project && script.contains(&*name)))
                && !target.exists()
                && setup.layout.is_writable(&target.path)
        };
        let mut hidden = setup.protected.iter().filter(|it| it.is_hidden() && it.target.exists());
        let hidden_note = hidden.find_map(|store| {
            let name = store.target.path.strip_prefix(&setup.layout.home).ok()?.to_str()?;
            script.contains(&format!("/{name}")).then(|| explain::hidden(name))
        });
        let is_stored = workspace.storage.starts_with(workspace.env.data_dir());
        Self {
            forbidden: setup.protected.iter().filter(is_forbidden).cloned().collect(),
            storage: is_stored.then(|| workspace.storage.clone()),
            hidden_note,
        }
    }

    /// Returns if a file appears that would lead the user's own git, at its next run, to another
    /// config. No ordinary work makes one, so the command is to be stopped.
    pub async fn violation(&self) {
        let forbidden = self.forbidden.iter().map(|it| &it.target.path);
        let watched: Vec<_> = forbidden.filter(|path| path.ends_with(COMMON_DIR)).collect();
        while !watched.is_empty() {
            tokio::time::sleep(POLL).await;
            if watched.iter().any(|path| fs::symlink_metadata(path).is_ok()) {
                return;
            }
        }
        std::future::pending().await
    }

    /// Returns a note for each file that it moved. After a job it moves only git's: while that ran,
    /// the user may well have added settings for kit, which need their trust anyway.
    pub fn move_forbidden_files(&self, after_job: bool) -> Vec<String> {
        let mut notes = Vec::new();
        for ProtectedPath { target, reason } in &self.forbidden {
            let path = &target.path;
            if (*reason == Reason::Git || !after_job)
                && fs::symlink_metadata(path).is_ok()
                // No link on the way may lead kit to move some other file.
                && path.parent().is_some_and(|folder| resolved(folder) == folder)
            {
                tracing::debug!(path = %path.display(), "a command created a protected file");
                notes.push(explain::moved(path, self.move_away(path)));
            }
        }
        notes
    }

    /// Returns the new path: in the session's folder, or else, as that may be on another disk,
    /// beside the old one.
    fn move_away(&self, path: &Path) -> io::Result<PathBuf> {
        let unique = format!("blocked-{}", uuid::Uuid::new_v4().as_fields().0);
        let beside = path.with_added_extension(unique);
        if let (Some(storage), Some(name)) = (&self.storage, beside.file_name()) {
            let stored = storage.join(name);
            if create_private_dir(storage).is_ok() && fs::rename(path, &stored).is_ok() {
                return Ok(stored);
            }
        }
        fs::rename(path, &beside)?;
        Ok(beside)
    }
}
