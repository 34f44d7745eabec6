//! What users and projects add: instructions, skills, templates, agents and hooks.

pub mod hooks;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::config::Config;
use crate::tools::Tool;

pub struct Customizations {
    pub hooks: hooks::Hooks,
    /// `general` and `explore`, then the user's and the project's.
    pub agents: Vec<AgentProfile>,
    /// Each file that could not be loaded, with its cause.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct AgentProfile {
    pub name: String,
    pub description: String,
    pub prompt: String,
    pub model: Option<String>,
    /// kit's names for the only tools that it may use.
    pub tools: Option<Vec<String>>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct CommandInfo {
    pub name: String,
    pub description: String,
    pub hint: Option<String>,
    /// `prompt`, `skill`, `mcp` or `ext`.
    pub badge: &'static str,
}

/// The prompt that a command stands for.
pub struct Expansion {
    pub text: String,
    /// It holds a skill, which compaction must keep.
    pub pinned: bool,
}

impl Customizations {
    /// Reads the disk. A broken file becomes a warning, and the rest load; only a file that the
    /// user asked for by name is an error. `taken` are the built-in commands' names.
    pub fn load(
        _config: &Config,
        _cwd: &Path,
        _trusted_project: Option<&Path>,
        _taken: &[&str],
    ) -> Result<Self> {
        Ok(Self { hooks: hooks::Hooks {}, agents: Vec::new(), warnings: Vec::new() })
    }

    /// What joins the system prompt: the instruction files, read afresh, and the skill catalogue.
    pub fn system_sections(&self) -> Vec<String> {
        Vec::new()
    }

    /// The instructions of each folder below the session's, down to the resolved `path`, outermost
    /// first. The caller leaves out the ones that the model already has.
    pub fn instructions_for(&self, _path: &Path) -> Vec<String> {
        Vec::new()
    }

    /// `activate_skill`, if the model can see any skill.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }

    /// Templates, then skills, less the ones whose name is taken.
    pub fn commands(&self) -> Vec<CommandInfo> {
        Vec::new()
    }

    /// `None` if there is no such command.
    pub fn expand(&self, _command: &str, _arguments: &str) -> Option<Result<Expansion>> {
        None
    }
}
