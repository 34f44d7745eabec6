//! Protected files that do not exist yet. Linux can guard only what is there, and for these a
//! placeholder would mislead git or litter the project, so one that a command makes is moved out.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Setup;
use super::guards::{Guard, Kind};
use crate::platform::files::create_private_dir;
use crate::workspace::Workspace;
use crate::workspace::git::COMMON_DIR;
use crate::workspace::protected::resolved;

const PATROL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Monitor {
    absent: Vec<Guard>,
    /// Absent when it will not outlast the session.
    storage: Option<PathBuf>,
    /// A hidden store reads as empty, so no error would give it away.
    pub hidden_note: Option<String>,
}

impl Monitor {
    pub(super) fn new(workspace: &Workspace, setup: &Setup, script: &str) -> Self {
        // A project file that the command does not name may come from a checkout, or from the user.
        // It stays, and takes effect only once trusted.
        let is_named = |path: &Path| {
            path.file_name().is_some_and(|name| script.contains(&*name.to_string_lossy()))
        };
        let absent = setup.guards.iter().filter(|Guard { place, kind }| {
            (*kind == Kind::Git || (*kind == Kind::Project && is_named(&place.path)))
                && !place.exists()
                && setup.plan.is_writable(&place.path)
        });
        let mut secrets =
            setup.guards.iter().filter(|g| g.kind == Kind::Secret && g.place.exists());
        let hidden_note = secrets.find_map(|guard| {
            let name = guard.place.path.strip_prefix(&setup.plan.home).ok()?.to_str()?;
            script.contains(&format!("/{name}")).then(|| super::explain::hidden(name))
        });
        Self {
            absent: absent.cloned().collect(),
            storage: Some(workspace.storage.clone())
                .filter(|it| it.starts_with(workspace.env.data_dir())),
            hidden_note,
        }
    }

    /// Returns if a file appears that would lead the user's own git, at its next run, to another
    /// config. No ordinary work makes one, so the command is not left to go on.
    pub async fn violation(&self) {
        let absent = self.absent.iter().map(|guard| &guard.place.path);
        let watched: Vec<_> = absent.filter(|path| path.ends_with(COMMON_DIR)).collect();
        while !watched.is_empty() {
            tokio::time::sleep(PATROL).await;
            if watched.iter().any(|path| fs::symlink_metadata(path).is_ok()) {
                return;
            }
        }
        std::future::pending().await
    }

    /// Says what it moved. While a long job runs the user may well add settings for kit, which
    /// need their trust anyway; so after one, only git's files are moved.
    pub fn move_forbidden_files(&self, after_job: bool) -> Vec<String> {
        let watched = self.absent.iter().filter(|guard| !after_job || guard.kind == Kind::Git);
        let made = watched.map(|guard| &guard.place.path).filter(|path| {
            // No link on the way may lead kit to move some other file.
            fs::symlink_metadata(path).is_ok() && path.parent().is_some_and(|p| resolved(p) == p)
        });
        made.map(|path| super::explain::moved(path, self.set_aside(path))).collect()
    }

    fn set_aside(&self, path: &Path) -> std::io::Result<PathBuf> {
        let unique = format!("blocked-{}", uuid::Uuid::new_v4().as_fields().0);
        let beside = path.with_added_extension(unique);
        let store = |storage: &PathBuf| {
            let stored = storage.join(beside.file_name()?);
            create_private_dir(storage)
                .and_then(|()| fs::rename(path, &stored))
                .ok()
                .map(|()| stored)
        };
        // The session may be stored on another disk.
        self.storage
            .as_ref()
            .and_then(store)
            .map_or_else(|| fs::rename(path, &beside).map(|()| beside), Ok)
    }
}
