//! What a session is opened with, and how that combines with what a stored session chose.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use crate::config::{Address, Config, variable_for};
use crate::journal::{Choices, Header};
use crate::mcp::ClientServer;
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

    /// Gives a stored session's address again, as the flags that first gave it. If this run says
    /// anything of models, nothing is added: its key might go to an address that it is not for.
    pub(super) fn restore_address(&mut self, stored: &Choices) {
        let Launch { flags, env, .. } = &mut self.launch;
        let is_given = |key: &str| flags.contains_key(key) || env.get(&variable_for(key)).is_some();
        if let (Some(model), Some(Address { url, wire })) = (&stored.model, &stored.address)
            && !MODEL_SETTINGS.into_iter().any(is_given)
        {
            flags.insert("model".into(), json!(model));
            flags.insert("provider-url".into(), json!(url));
            if let Some(wire) = wire {
                flags.entry("wire-api").or_insert(json!(wire));
            }
        }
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
            sandbox: stored.sandbox.filter(|_| holds("sandbox")),
            ..stored
        }
    }
}
