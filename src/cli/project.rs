//! What a session started here would have, for the subcommands that start none.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::base::Environment;
use crate::config::{self, Config};
use crate::model::providers::Models;
use crate::policy::{project_of, trust};
use crate::protocol::Launch;
use crate::workspace::{NoEditor, Workspace};

pub const UNTRUSTED: &str = " is unused until you trust this project: see `kit trust`";

pub struct Project {
    pub root: PathBuf,
    pub is_trusted: bool,
    /// It supplies something that needs trust, and has none.
    pub awaits_trust: bool,
}

impl Project {
    /// Asks nothing.
    pub fn here(launch: &Launch) -> Result<Self> {
        let Some(offer) = trust::inspect(&launch.dir, &launch.env)? else {
            let root = project_of(&launch.dir, &launch.env);
            return Ok(Self { root, is_trusted: false, awaits_trust: false });
        };
        let is_trusted = offer.trusted || Config::load(launch, None)?.settings.trust_project;
        Ok(Self { root: offer.root, is_trusted, awaits_trust: !is_trusted })
    }

    pub fn trusted(&self) -> Option<&Path> {
        self.is_trusted.then_some(&self.root)
    }

    /// The home folder is no project.
    pub fn own_root(&self, env: &Environment) -> Option<&Path> {
        (self.root != env.home()).then_some(&self.root)
    }

    /// A warning, if it has a config file that does not count.
    pub fn unread_config(&self, env: &Environment) -> Option<String> {
        let path = config::project_file(&self.root, env).filter(|_| !self.is_trusted)?;
        Some(format!("{}{UNTRUSTED}", path.display()))
    }
}

/// The user's settings, and the project's if it is trusted.
pub fn config(launch: &Launch) -> Result<Config> {
    match config::project_file(&project_of(&launch.dir, &launch.env), &launch.env) {
        Some(_) => Config::load(launch, Project::here(launch)?.trusted()),
        None => Config::load(launch, None),
    }
}

pub fn workspace(launch: &Launch, storage: PathBuf) -> Arc<Workspace> {
    let (cwd, env, editor) = (launch.dir.clone(), launch.env.clone(), Arc::new(NoEditor));
    Arc::new(Workspace { cwd, additional_directories: Vec::new(), env, storage, editor })
}

/// What a child process gets.
pub fn environment_without_keys(config: Config) -> Environment {
    Models::new(Arc::new(config)).child_environment()
}

/// The model keys, which must reach no output.
pub fn keys(config: Config) -> Vec<String> {
    Models::new(Arc::new(config)).secrets().values
}
