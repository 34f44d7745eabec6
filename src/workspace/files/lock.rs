//! Keeps this process's sessions and subagents from changing one file at the same time.

use std::collections::BTreeMap;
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

impl Files {
    /// To be held from the last check of a file's content until the write has been confirmed.
    pub(super) async fn lock(&self, path: &Path) -> Result<OwnedMutexGuard<()>> {
        let waited = tokio::time::timeout(LOCK_TIMEOUT, lock_of(path).lock_owned()).await;
        waited.ok().with_context(|| {
            format!(
                "Another session or subagent is still writing {}, so nothing was changed. \
                 Wait a moment, read it again, and retry.",
                self.name(path)
            )
        })
    }
}

fn lock_of(path: &Path) -> Arc<AsyncMutex<()>> {
    let mut locks = LOCKS.lock();
    locks.retain(|_, lock| lock.strong_count() > 0);
    let lock = locks.get(path).and_then(Weak::upgrade).unwrap_or_default();
    locks.insert(path.into(), Arc::downgrade(&lock));
    lock
}
