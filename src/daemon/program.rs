//! The file that the daemon was started from, and whether a newer kit has come since.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::platform::files::FileId;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) struct Program {
    path: PathBuf,
    file_identity: Option<(FileId, SystemTime)>,
    /// A later version that a client has shown, installed somewhere else.
    newer: Mutex<Option<PathBuf>>,
}

impl Program {
    pub fn running() -> Result<Self> {
        let path = path()?;
        Ok(Self { file_identity: file_identity(&path), path, newer: Mutex::default() })
    }

    pub fn note_client_version(&self, version: &str, path: PathBuf) {
        if is_newer(version) {
            *self.newer.lock() = Some(path);
        }
    }

    pub fn successor(&self) -> Option<PathBuf> {
        let is_replaced =
            file_identity(&self.path).is_some_and(|now| Some(now) != self.file_identity);
        let newer = self.newer.lock().clone().filter(|path| path.is_file());
        newer.or_else(|| is_replaced.then(|| self.path.clone()))
    }
}

/// Whether a version, or a release's tag, comes after this kit.
pub fn is_newer(version: &str) -> bool {
    let numbers = |version: &str| -> Vec<u64> {
        version.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).take(3).collect()
    };
    numbers(version) > numbers(VERSION)
}

/// Call this at start-up: once an upgrade has replaced the file, Linux no longer gives a path that can be run.
pub(super) fn path() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find kit's own program")
}

fn file_identity(path: &Path) -> Option<(FileId, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((FileId::of(&metadata), metadata.modified().ok()?))
}
