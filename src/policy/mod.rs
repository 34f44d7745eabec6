//! What may run: modes, rules, shell analysis and project trust.

pub mod trust;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::config::{Approval, Sandbox, Settings};
use crate::workspace::Workspace;
use crate::workspace::process::Confinement;

/// What a call wants to do. Paths come from [`resolve`].
#[derive(Clone, Debug)]
pub enum Access {
    /// It touches only the session itself, as the plan does.
    Session,
    /// A file, or a folder to list or search.
    Read(PathBuf),
    Edit(PathBuf),
    Shell(String),
    Fetch(url::Url),
    /// The agent's name.
    Subagent(String),
    /// An MCP or extension tool, which rules know by its name alone.
    External,
}

#[derive(Debug)]
pub enum Verdict {
    Run(Confinement),
    /// `rules` are what "always" would record; with none, it is not offered.
    Ask {
        reason: String,
        rules: Vec<String>,
    },
    /// The reason is for the model and the user, and names what would lift it.
    /// `needs_approval` is false for a deny rule, which no answer could lift.
    Refuse {
        reason: String,
        needs_approval: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    pub approval: Approval,
    pub sandbox: Sandbox,
}

/// The rules of one session and its subagents.
pub struct Policy {}

impl Policy {
    /// A malformed rule is an error that names it.
    pub fn new(_workspace: Arc<Workspace>, _settings: &Settings) -> Result<Self> {
        Ok(Self {})
    }

    pub fn judge(&self, _mode: Mode, _tool: &str, _access: &Access) -> Verdict {
        Verdict::Run(Confinement::None)
    }

    /// Records the rules of an "always" answer, for this project, in the user's own files.
    pub fn remember(&self, _rules: &[String]) -> Result<()> {
        Ok(())
    }

    /// Whether listings, searches and mentions must leave out this resolved path.
    /// It is called for every file of a search, so it touches no disk.
    pub fn hides(&self, _path: &Path) -> bool {
        false
    }
}

/// Where `path` really leads from the session's folder, through `~`, `..` and every link,
/// whether or not it exists.
pub fn resolve(workspace: &Workspace, path: impl AsRef<Path>) -> Result<PathBuf> {
    Ok(workspace.env.absolute(path, &workspace.cwd))
}
