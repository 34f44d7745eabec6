//! What a session started here would have, for the subcommands that start none.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};

use crate::base::Environment;
use crate::config::{self, Config};
use crate::model::providers::Models;
use crate::policy::project_of;
use crate::policy::trust::Trust;
use crate::protocol::Launch;
use crate::workspace::{NoEditor, Workspace};

pub const UNTRUSTED: &str = " is unused until you trust this project: see `kit trust`";

pub struct Project {
    pub root: PathBuf,
    pub trust: Trust,
    /// The config without the project's. A broken one stops only those who need it.
    user: Result<Arc<Config>>,
}

impl Project {
    /// Asks nothing.
    pub fn here(launch: &Launch) -> Result<Self> {
        let user = Config::load(launch).map(Arc::new);
        let settings = user.as_ref().map(|config| config.settings.clone()).unwrap_or_default();
        let trust = Trust::resolve(&launch.dir, &launch.env, &settings)?;
        Ok(Self { root: project_of(&launch.dir, &launch.env), trust, user })
    }

    pub fn is_trusted(&self) -> bool {
        self.trust.trusted_root().is_some()
    }

    /// The user's settings, and the project's if it is trusted.
    pub fn config(&self) -> Result<Arc<Config>> {
        let user = self.user.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        user.clone().with_project(self.trust.trusted_root())
    }

    /// The home folder is no project.
    pub fn own_root(&self, env: &Environment) -> Option<&Path> {
        (self.root != env.home()).then_some(&self.root)
    }

    /// A warning, if it has a config file that does not count.
    pub fn unread_config(&self, env: &Environment) -> Option<String> {
        let path = config::project_file(&self.root, env)?;
        matches!(self.trust, Trust::Missing(_)).then(|| format!("{}{UNTRUSTED}", path.display()))
    }
}

/// Like [`Project::config`], but does not inspect a project that has no config file.
pub fn config(launch: &Launch) -> Result<Arc<Config>> {
    match config::project_file(&project_of(&launch.dir, &launch.env), &launch.env) {
        Some(_) => Project::here(launch)?.config(),
        None => Config::load(launch).map(Arc::new),
    }
}

/// The models that the user's own settings and keys reach.
pub fn user_models(launch: &Launch) -> Result<Models> {
    Ok(Models::new(Arc::new(Config::load(launch)?)))
}

pub fn workspace(launch: &Launch, storage: PathBuf) -> Arc<Workspace> {
    let (cwd, env, editor) = (launch.dir.clone(), launch.env.clone(), Arc::new(NoEditor));
    Arc::new(Workspace { cwd, additional_directories: Vec::new(), env, storage, editor })
}
