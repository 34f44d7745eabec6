//! The file that the daemon was started from, and whether a newer kit has come since.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Program {
    path: PathBuf,
    stamp: Option<(u64, i64)>,
    /// A later version that a client has shown, installed somewhere else.
    newer: Mutex<Option<PathBuf>>,
}

impl Program {
    pub fn running() -> Result<Self> {
        let path = path()?;
        Ok(Self { stamp: stamp(&path), path, newer: Mutex::default() })
    }

    pub fn meet(&self, version: &str, path: PathBuf) {
        let numbers = |version: &str| -> Vec<u64> {
            version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
        };
        if numbers(version) > numbers(VERSION) {
            *self.newer.lock() = Some(path);
        }
    }

    pub fn successor(&self) -> Option<PathBuf> {
        let is_replaced = stamp(&self.path).is_some_and(|now| Some(now) != self.stamp);
        let newer = self.newer.lock().clone().filter(|path| path.is_file());
        newer.or_else(|| is_replaced.then(|| self.path.clone()))
    }
}

/// Ask early: once an upgrade has replaced the file, Linux no longer gives a path that can be run.
pub fn path() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find kit's own program")
}

fn stamp(path: &Path) -> Option<(u64, i64)> {
    path.metadata().ok().map(|file| (file.ino(), file.mtime()))
}
