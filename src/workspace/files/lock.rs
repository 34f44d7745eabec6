//! Keeps this process's sessions and subagents from changing one file at the same time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use super::Files;

/// The holder may be waiting for an editor that has frozen. A longer wait would gain little, since
/// a change that was planned before the holder's cannot be made after it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

static LOCKS: Mutex<BTreeMap<PathBuf, Weak<AsyncMutex<()>>>> = Mutex::new(BTreeMap::new());

/// The files whose write an editor was too slow to answer, and may still carry out.
static OVERDUE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

impl Files {
    /// To be held from the last check of a file's content until the write has been confirmed.
    pub(super) async fn lock(&self, path: &Path) -> Result<OwnedMutexGuard<()>> {
        let waited = tokio::time::timeout(LOCK_TIMEOUT, lock_of(path).lock_owned()).await;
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

fn lock_of(path: &Path) -> Arc<AsyncMutex<()>> {
    let mut locks = LOCKS.lock();
    locks.retain(|_, lock| lock.strong_count() > 0);
    let lock = locks.get(path).and_then(Weak::upgrade).unwrap_or_default();
    locks.insert(path.into(), Arc::downgrade(&lock));
    lock
}
