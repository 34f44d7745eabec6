//! A session's files and processes, reached through its editor or directly.
//!
//! Tools act through this layer once the policy has allowed a call. It knows nothing of models or
//! the journal.

pub mod files;
mod git;
pub mod process;
pub mod protected;
mod sandbox;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::base::Environment;

/// How long kit waits for an editor to read or write a buffer, or to open a terminal.
pub const EDITOR_TIME_LIMIT: Duration = Duration::from_secs(10);

pub struct Workspace {
    pub cwd: PathBuf,
    pub additional_directories: Vec<PathBuf>,
    pub env: Environment,
    /// The session's own folder, for snapshots and long output. Whoever needs it creates it.
    pub storage: PathBuf,
    pub editor: Arc<dyn Editor>,
}

/// What the session's clients offer just now. They come and go, so ask each time.
pub trait Editor: Send + Sync {
    fn files(&self) -> Option<Arc<dyn files::EditorFiles>>;
    fn terminals(&self) -> Option<Arc<dyn process::EditorTerminals>>;
}

/// For work outside any session.
pub struct NoEditor;

impl Editor for NoEditor {
    fn files(&self) -> Option<Arc<dyn files::EditorFiles>> {
        None
    }

    fn terminals(&self) -> Option<Arc<dyn process::EditorTerminals>> {
        None
    }
}
