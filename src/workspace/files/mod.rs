//! Reading, searching and changing the user's files.
//!
//! [`Files`] is the way in, and takes paths that the policy has resolved and judged. A look at a
//! file gives a [`Version`], which takes an editor's unsaved text into account. A [`Change`] is
//! planned from one, shown, and then applied; snapshots from before and after let it be undone.

mod buffers;
mod change;
mod disk;
mod fuzzy;
mod glob;
mod ignores;
mod lock;
mod preview;
mod recovery;
mod replace;
pub mod search;
mod snapshots;
mod text;
mod undo;
mod version;
pub mod walk;
mod write;

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use self::glob::Glob;
use anyhow::Result;
use async_trait::async_trait;
pub use buffers::BufferState;
pub use change::Change;
pub use disk::{Cancellable, MAX_FILE};
use parking_lot::Mutex;
pub use preview::Preview;
pub use recovery::recover;
pub use replace::replace;
pub use snapshots::FileChange;
pub use text::Text;
pub use version::{Found, Version};

use self::snapshots::Snapshots;
use self::text::Fingerprint;
use super::Workspace;
use crate::base::text::{printable, relative};

/// An editor's buffers. A read must fail, rather than hang, if the editor does not answer.
#[async_trait]
pub trait EditorFiles: Send + Sync {
    /// An editor may offer reading alone.
    fn can_write(&self) -> bool;
    async fn read(&self, path: &Path) -> Result<String>;
    async fn write(&self, path: &Path, text: &str) -> Result<()>;
}

/// One model's view of the files: it remembers what that model has seen.
pub struct Files {
    workspace: Arc<Workspace>,
    real_cwd: OnceLock<PathBuf>,
    seen: Mutex<HashMap<PathBuf, Fingerprint>>,
    buffers: buffers::Buffers,
    snapshots: Snapshots,
    finder: Arc<fuzzy::Finder>,
}

impl Files {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self {
            real_cwd: OnceLock::new(),
            seen: Mutex::default(),
            buffers: Default::default(),
            snapshots: Snapshots::new(&workspace.storage),
            finder: Arc::default(),
            workspace,
        }
    }

    pub fn mark_seen(&self, path: &Path, text: &Text) {
        self.seen.lock().insert(path.into(), text.fingerprint());
    }

    /// Whether `text` is what the model last saw at `path`. `None` if it has seen nothing there.
    pub fn matches_seen(&self, path: &Path, text: &Text) -> Option<bool> {
        self.seen.lock().get(path).map(|seen| *seen == text.fingerprint())
    }

    /// For when what the model saw has left its context.
    pub fn forget_seen(&self) {
        self.seen.lock().clear();
    }

    /// The session's folder, with its links resolved.
    pub fn real_cwd(&self) -> &Path {
        let cwd = &self.workspace.cwd;
        self.real_cwd.get_or_init(|| cwd.canonicalize().unwrap_or_else(|_| cwd.clone()))
    }

    /// What to call a resolved path in titles and messages.
    pub fn name(&self, path: &Path) -> String {
        printable(&relative(path, self.real_cwd())).into()
    }

    /// A resolved path as an editor knows it: it may have opened the project through a link.
    pub fn editor_path(&self, path: &Path) -> PathBuf {
        let inside = path.strip_prefix(self.real_cwd());
        inside.map_or_else(|_| path.into(), |rest| self.workspace.cwd.join(rest))
    }
}

/// Does `work` on a blocking thread.
pub async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
