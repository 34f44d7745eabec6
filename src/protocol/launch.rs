//! How a client was started.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::Environment;

/// `_meta.kit` on `session/new`, `load`, `resume` and `fork`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launch {
    /// The settings given as flags, under their config keys.
    pub flags: Map<String, Value>,
    /// Empty to use the server's.
    pub env: Environment,
    /// The folder that relative paths in `flags` and `env` start from.
    pub dir: PathBuf,
    /// Nobody can answer: a question is a refusal, and an untrusted project is skipped.
    pub unattended: bool,
    /// Tools that the client runs itself, when it gets `_kit/call_tool`.
    pub tools: Vec<ClientTool>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ClientTool {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

impl Launch {
    /// Fills what a client left unsaid from the server's own launch. A client that brings its own
    /// environment gets neither the server's nor its flags, which may hold keys.
    pub fn or(mut self, server: &Self) -> Self {
        if self.env.is_empty() {
            self.env = server.env.clone();
            self.flags = server.flags.clone().into_iter().chain(self.flags).collect();
        }
        if self.dir.as_os_str().is_empty() {
            self.dir = server.dir.clone();
        }
        self
    }
}
