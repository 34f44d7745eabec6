//! Copies of the files that tools changed, named by their content and kept under a quota.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{MAX_FILE, disk, offload};
use crate::base::files::{digest, read_up_to};
use crate::platform::StagedFile;
use crate::platform::files::{create_private_dir, describe_permissions, restore_permissions};

/// The most that one session's snapshots may take. Those that were used longest ago go first.
const QUOTA: u64 = 128 << 20;

/// What a change did to a file, as the journal stores it. `before` and `after` name snapshots of
/// the content, and are absent when there was no file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileChange {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A session's folder of snapshots.
#[derive(Clone)]
pub(super) struct Snapshots(PathBuf);

impl Snapshots {
    pub(super) fn new(storage: &Path) -> Self {
        Self(storage.join("snapshots"))
    }

    /// Returns the snapshot's name. The absence of a file needs none.
    pub(super) async fn save(&self, content: Option<Vec<u8>>) -> Result<Option<String>> {
        let Some(content) = content else { return Ok(None) };
        let snapshots = self.clone();
        let store = move || {
            let name = digest(&content);
            let path = snapshots.0.join(&name);
            // One that is there already is marked as used, so that it is pruned last.
            if File::open(&path).and_then(|kept| kept.set_modified(SystemTime::now())).is_err() {
                snapshots.add(&path, &content)?;
                snapshots.prune()?;
            }
            Ok(Some(name))
        };
        offload(store).await.context("Cannot keep a copy of the file for undo")
    }

    /// `None` if the snapshot is gone or damaged.
    pub(super) fn load(&self, name: &str) -> Option<Vec<u8>> {
        let content = read_up_to(&self.0.join(name), 2 * MAX_FILE as u64).ok()??;
        (digest(&content) == name).then_some(content)
    }

    /// Notes the mode of a file that undo is about to remove. Undo goes on if this fails.
    pub(super) fn save_mode(&self, path: &Path) {
        if let Ok(metadata) = fs::symlink_metadata(path) {
            let note = self.mode_path(path);
            _ = fs::remove_file(&note);
            _ = self.add(&note, describe_permissions(&metadata).as_bytes());
        }
    }

    /// Gives a file that has been brought back the mode that it had.
    pub(super) fn restore_mode(&self, path: &Path) {
        if let Ok(kept) = fs::read_to_string(self.mode_path(path))
            && let Ok(Some((file, _))) = disk::open(path)
        {
            _ = restore_permissions(&file, &kept);
        }
    }

    fn add(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        create_private_dir(&self.0)?;
        let name = self.0.join(format!("draft-{}", uuid::Uuid::new_v4()));
        match StagedFile::private(name, content)?.create(path) {
            // A subagent has just stored the same content.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created,
        }
    }

    fn mode_path(&self, path: &Path) -> PathBuf {
        self.0.join(format!("mode-{}", digest(path.as_os_str().as_encoded_bytes())))
    }

    fn prune(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
        };
        let mut newest_first: Vec<_> =
            fs::read_dir(&self.0)?.flatten().filter_map(describe).collect();
        newest_first.sort_unstable();
        let mut total = 0;
        for (_, size, path) in newest_first {
            total += size;
            if total > QUOTA {
                // A subagent may have removed it already.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
