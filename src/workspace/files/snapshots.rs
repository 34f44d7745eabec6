//! Copies of the files that tools changed, named by their content and kept under a quota.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::{Files, MAX_FILE, offload};
use crate::base::files::{digest, read_up_to, write_private};

/// For each session. The snapshots that were used longest ago go first.
const QUOTA: u64 = 128 << 20;

pub(super) struct Snapshots(PathBuf);

impl Files {
    pub(super) fn snapshots(&self) -> Snapshots {
        Snapshots(self.workspace.storage.join("snapshots"))
    }
}

impl Snapshots {
    /// Returns the snapshot's name. The absence of a file needs none.
    pub(super) async fn save(self, content: Option<Vec<u8>>) -> Result<Option<String>> {
        let Some(content) = content else { return Ok(None) };
        let store = move || {
            let name = digest(&content);
            let path = self.0.join(&name);
            if File::open(&path).and_then(|kept| kept.set_modified(SystemTime::now())).is_err() {
                write_private(&path, content)?;
                self.prune()?;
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
