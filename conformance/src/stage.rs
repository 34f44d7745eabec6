//! Where an agent runs: a scratch home and project, and the address of a model.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::Agent;
use crate::agent::{fill, fill_json};

/// A model server.
#[derive(Clone)]
pub struct Endpoint {
    /// With or without its `/v1`.
    pub url: String,
    /// The profile's own, if none.
    pub model: Option<String>,
    pub key: String,
}

impl Endpoint {
    pub(crate) fn scripted(address: SocketAddr) -> Self {
        Self { url: format!("http://{address}"), model: None, key: "scripted-key".into() }
    }
}

pub struct Stage {
    pub project: PathBuf,
    pub home: PathBuf,
    pub(crate) agent: Agent,
    endpoint: Endpoint,
    scratch: Option<TempDir>,
}

impl Stage {
    /// In a temporary folder, which lasts as long as the stage.
    pub fn new(agent: &Agent, endpoint: Endpoint) -> Result<Self> {
        let scratch = TempDir::with_prefix("conformance-")?;
        let mut stage = Self::at(scratch.path(), agent, endpoint)?;
        stage.scratch = Some(scratch);
        Ok(stage)
    }

    /// In `home` and `project` under this folder, which are made if need be and never emptied.
    pub fn at(root: &Path, agent: &Agent, endpoint: Endpoint) -> Result<Self> {
        let make = |name| {
            let folder = root.join(name);
            let made = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
            made.with_context(|| format!("cannot make {}", folder.display()))
        };
        let (project, home) = (make("project")?, make("home")?);
        let stage = Self { project, home, agent: agent.clone(), endpoint, scratch: None };
        for (name, content) in &agent.profile.files {
            let content = stage.with_values(|values| fill_json(content, values));
            let text = content.as_str().map_or_else(|| content.to_string(), Into::into);
            write(&stage.home.join(name), text)?;
        }
        Ok(stage)
    }

    /// Of our environment it gets only `PATH`, so that no real key or setting reaches it.
    pub fn command(&self) -> Command {
        let profile = &self.agent.profile;
        let mut words = profile.command.iter().map(|word| self.fill(word));
        let mut command = Command::new(words.next().unwrap_or_default());
        command
            .args(words)
            .current_dir(&self.home)
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", &self.home)
            .envs(profile.env.iter().map(|(name, value)| (name, self.fill(value))));
        command
    }

    fn fill(&self, text: &str) -> String {
        self.with_values(|values| fill(text, values))
    }

    fn with_values<T>(&self, apply: impl FnOnce(&[(&str, &str)]) -> T) -> T {
        let Endpoint { url, model, key } = &self.endpoint;
        let model = model.as_ref().or(self.agent.profile.model.as_ref());
        apply(&[
            ("url", url.trim_end_matches('/').trim_end_matches("/v1")),
            ("model", model.map_or("custom", String::as_str)),
            ("key", key),
            ("project", &self.project.to_string_lossy()),
        ])
    }
}

/// Writes a file, and the folders above it.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))
}
