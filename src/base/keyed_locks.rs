//! One lock for each key, so that work on one key never waits for work on another.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

/// A key's lock exists only while somebody holds it or waits for it.
pub struct KeyedLocks<K>(Mutex<BTreeMap<K, Weak<AsyncMutex<()>>>>);

impl<K: Ord> KeyedLocks<K> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub async fn lock(&self, key: impl Into<K>) -> OwnedMutexGuard<()> {
        self.lock_of(key.into()).lock_owned().await
    }

    fn lock_of(&self, key: K) -> Arc<AsyncMutex<()>> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(key, Arc::downgrade(&lock));
        lock
    }
}
