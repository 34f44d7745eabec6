//! Keeps this process's sessions and subagents from changing one file at the same time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::Files;
use crate::base::KeyedLocks;

/// The holder may be waiting for an editor that has frozen. A longer wait would gain little, since
/// a change that was planned before the holder's cannot be made after it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

static LOCKS: KeyedLocks<PathBuf> = KeyedLocks::new();

/// The files whose write an editor was too slow to answer, and may still carry out.
static OVERDUE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

impl Files {
    /// To be held from the last check of a file's content until the write has been confirmed.
    pub(super) async fn lock(&self, path: &Path) -> Result<OwnedMutexGuard<()>> {
        let waited = tokio::time::timeout(LOCK_TIMEOUT, LOCKS.lock(path)).await;
        waited.ok().filter(|_| !OVERDUE.lock().contains(path)).with_context(|| {
            format!(
                "The editor, another session or a subagent is still writing {}, so nothing was changed. \
                 Wait a moment, read it again, and retry.",
                self.name(path)
            )
        })
    }
}

/// Refuses changes to `path` until `write` has ended, since a late write would overwrite them.
pub(super) fn hold_until(path: PathBuf, write: impl Future + Send + 'static) {
    OVERDUE.lock().insert(path.clone());
    tokio::spawn(async move {
        write.await;
        OVERDUE.lock().remove(&path);
    });
}
