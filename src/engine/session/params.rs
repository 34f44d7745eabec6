//! What a session is opened with, and how that combines with what a stored session chose.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::config::Config;
use crate::engine::model_selection::address_to_store;
use crate::journal::{Choices, Header};
use crate::mcp::ClientServer;
use crate::model::providers::Models;
use crate::protocol::Launch;
use crate::tools::Tool;

/// Each of these settings is a way to say which model to use.
const MODEL_SETTINGS: [&str; 3] = ["model", "provider-url", "local"];

#[derive(Clone)]
pub struct SessionParams {
    pub launch: Launch,
    pub cwd: PathBuf,
    pub additional_directories: Vec<PathBuf>,
    pub mcp_servers: Vec<ClientServer>,
    pub client_tools: Vec<Arc<dyn Tool>>,
    /// The client named a model, which then overrides a stored session's.
    pub names_model: bool,
    /// For a session that only left memory, the choices that were in force then.
    pub(super) restored: Option<Choices>,
}

impl SessionParams {
    /// `requested` is what the client asked for, and `launch` that with the server's defaults.
    pub fn new(requested: &Launch, launch: Launch, cwd: PathBuf) -> Self {
        Self {
            names_model: MODEL_SETTINGS.iter().any(|key| requested.flags.contains_key(*key))
                || requested.env.get("KIT_MODEL").is_some(),
            launch,
            cwd,
            additional_directories: Vec::new(),
            mcp_servers: Vec::new(),
            client_tools: Vec::new(),
            restored: None,
        }
    }

    pub(in crate::engine) fn new_header(&self) -> Header {
        Header::new(&self.cwd, &self.additional_directories)
    }

    /// The config for a session that has `stored` choices. Unless this run says anything of models,
    /// their address is given again, as the flags that first gave it.
    pub(super) fn config_for(&mut self, stored: &Choices) -> Result<Config> {
        let mut config = Config::load(&self.launch)?;
        let (Some(model), Some(address)) = (&stored.model, &stored.address) else {
            return Ok(config);
        };
        if MODEL_SETTINGS.iter().any(|key| config.is_overridden(key)) {
            return Ok(config);
        }
        let mut launch = self.launch.clone();
        launch.flags.insert("model".into(), json!(model));
        launch.flags.insert("provider-url".into(), json!(address.url));
        launch.flags.entry("wire-api").or_insert(json!(address.wire));
        let mut restored = Config::load(&launch)?;
        let now = address_to_store(&restored, &Models::new(Arc::new(restored.clone())), model);
        let url = &address.url;
        if now.is_some_and(|now| now.key_digest == address.key_digest) {
            restored.warn(format!("Using {url}, as this session did before."));
            self.launch = launch;
            return Ok(restored);
        }
        config.warn(format!(
            "This session used {url} with another key. To go on there, give --provider-url again."
        ));
        Ok(config)
    }

    /// A session's own choices hold, unless a flag or a variable overrides them.
    pub(in crate::engine) fn choices_in_force(&self, stored: &Choices, config: &Config) -> Choices {
        if let Some(choices) = &self.restored {
            return choices.clone();
        }
        let stored = stored.clone();
        let holds = |key| !config.is_overridden(key);
        Choices {
            model: stored.model.filter(|_| !self.names_model),
            thinking_level: stored.thinking_level.filter(|_| holds("thinking-level")),
            approval: stored.approval.filter(|_| holds("approval")),
            plan_mode: stored.plan_mode && holds("approval"),
            sandbox: stored.sandbox.filter(|_| holds("sandbox")),
            ..stored
        }
    }
}
