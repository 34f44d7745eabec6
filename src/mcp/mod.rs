//! Clients for a session's MCP servers.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::config::Config;
use crate::customize::CommandInfo;
use crate::model::Part;
use crate::protocol::acp;
use crate::tools::{Host, Tool};
use crate::workspace::Workspace;
use crate::workspace::process::Processes;

pub struct Mcp {}

pub struct Sources<'a> {
    pub config: &'a Config,
    /// The root of a trusted project, for its `.mcp.json`.
    pub trusted_project: Option<&'a Path>,
    pub from_client: &'a [acp::McpServer],
    pub workspace: Arc<Workspace>,
    pub processes: Arc<Processes>,
    pub host: Arc<dyn Host>,
    /// Tells the user of a server or tool that failed.
    pub warn: Arc<dyn Fn(String) + Send + Sync>,
    /// Called when the servers' prompts have changed.
    pub commands_changed: Arc<dyn Fn() + Send + Sync>,
}

impl Mcp {
    /// Starts connecting, and returns at once. Dropping the result stops the servers.
    pub fn start(_sources: Sources<'_>) -> Self {
        Self {}
    }

    /// The first time, waits a few seconds for servers that are still connecting.
    pub async fn settle(&self) {}

    /// Whether the `builtin` entries of the config leave this core tool in.
    pub fn keeps_built_in(&self, _tool: &str) -> bool {
        true
    }

    /// The tools to declare to a model with this context window: the servers' own or, past a
    /// budget or while some may yet arrive, the ones that search for and call them.
    pub fn declared_tools(&self, _context_window: u64) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }

    /// Any tool by name, declared or not.
    pub fn tool(&self, _name: &str) -> Option<Arc<dyn Tool>> {
        None
    }

    /// If this is a call through tool search, the name and arguments of the tool meant, so that
    /// hooks and rules see that one.
    pub fn unwrap_call(
        &self,
        _name: &str,
        _arguments: &serde_json::Value,
    ) -> Option<(String, serde_json::Value)> {
        None
    }

    /// The servers' prompts, named `server:prompt`.
    pub fn commands(&self) -> Vec<CommandInfo> {
        Vec::new()
    }

    pub async fn prompt(&self, _command: &str, _arguments: &str) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    /// The servers' resources, as `mcp:server:uri`.
    pub fn resources(&self) -> Vec<String> {
        Vec::new()
    }

    pub async fn read_resource(&self, _mention: &str) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    /// Each server's state and tools, as Markdown.
    pub fn describe(&self) -> String {
        String::new()
    }
}
