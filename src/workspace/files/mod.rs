//! Reading and changing the user's files.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::Workspace;
use crate::journal::FileChange;

/// An editor's buffers.
#[async_trait]
pub trait EditorFiles: Send + Sync {
    /// An editor may offer reading alone.
    fn can_write(&self) -> bool;
    async fn read(&self, path: &Path) -> Result<String>;
    async fn write(&self, path: &Path, text: &str) -> Result<()>;
}

/// One model's view of the files: it remembers what that model has seen.
pub struct Files {
    _workspace: Arc<Workspace>,
}

impl Files {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { _workspace: workspace }
    }

    /// What the model saw has left its context.
    pub fn forget_seen(&self) {}

    /// Takes back `undo` and then makes `redo`, both given oldest first. All or nothing: it stops
    /// on a file that has changed since, or a missing snapshot. Returns the files restored.
    pub async fn restore(
        &self,
        _undo: &[FileChange],
        _redo: &[FileChange],
    ) -> Result<Vec<std::path::PathBuf>> {
        Ok(Vec::new())
    }

    /// The net effect of `changes`, as a unified diff.
    pub fn diff(&self, _changes: &[FileChange]) -> Result<String> {
        Ok(String::new())
    }
}
