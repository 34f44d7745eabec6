//! Whether a repository's own configuration may take effect.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::Environment;

/// The configuration that a project supplies.
pub struct Offer {
    pub root: PathBuf,
    /// The user has trusted exactly this content.
    pub trusted: bool,
    /// What would run, redirect or load, as Markdown.
    pub summary: String,
}

/// `None` if the project that holds `cwd` supplies nothing that needs trust.
pub fn inspect(_cwd: &Path, _env: &Environment) -> Result<Option<Offer>> {
    Ok(None)
}

impl Offer {
    pub fn trust_always(&self, _env: &Environment) -> Result<()> {
        Ok(())
    }
}
