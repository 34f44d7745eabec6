//! `mcpServers` entries. Each is read by itself, so that a broken one stops no other.

mod written;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;
use written::{Origin, restricts_core_tools};
pub(super) use written::{WrittenServer, may_be_builtin};

use super::variables::Syntax;
use super::{Config, Document};
use crate::base::Environment;

pub struct McpEntry {
    pub name: String,
    /// The file or variable that defines it.
    pub source: String,
    pub server: Result<McpServer>,
    /// Unknown keys.
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct McpServer {
    pub transport: McpTransport,
    pub allowed_tools: Option<Vec<String>>,
    pub excluded_tools: Vec<String>,
    /// For one call.
    pub timeout: Option<Duration>,
    pub oauth: McpOauth,
}

#[derive(Clone)]
pub enum McpTransport {
    Stdio {
        argv: Vec<String>,
        env: Vec<(String, String)>,
        cwd: Option<PathBuf>,
    },
    /// With no `protocol`, the server may speak either.
    Remote {
        url: Url,
        headers: Vec<(String, String)>,
        protocol: Option<McpProtocol>,
    },
    /// Selects a group of core tools.
    Builtin {
        name: String,
        allowed_directories: Vec<PathBuf>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum McpProtocol {
    Http,
    Sse,
}

/// For a server that registers no clients by itself, or that no person signs in to.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct McpOauth {
    /// The client that you registered
    pub client_id: Option<String>,
    /// Its secret, if it has one
    pub client_secret: Option<String>,
    /// The scopes to ask for
    pub scopes: Vec<String>,
    /// The loopback port in its redirect address
    pub callback_port: Option<u16>,
    /// How to get a token [default: authorization_code]
    pub grant: McpGrant,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum McpGrant {
    /// You sign in through the browser
    #[default]
    AuthorizationCode,
    /// kit gets one by itself, with the client's id and secret
    ClientCredentials,
}

impl McpEntry {
    pub fn is_builtin(&self) -> bool {
        self.server.as_ref().is_ok_and(|it| matches!(it.transport, McpTransport::Builtin { .. }))
    }
}

impl Config {
    /// The servers that are switched on. Of two with one name, the higher layer's counts.
    pub fn mcp_servers(&self) -> Vec<McpEntry> {
        let read = |(name, value): (&String, &Value)| {
            let layer = self.layer_defining("mcpServers", name)?;
            let origin = Origin {
                source: layer.source.name("mcpServers"),
                base: &layer.base,
                env: &self.env,
                syntax: Syntax::Kit,
                describe: &|problem| layer.describe(problem),
            };
            origin.entry("mcpServers", name, value.clone())
        };
        // A built-in entry only takes tools away, which `bare` must not undo.
        let entries = self
            .settings
            .mcp_servers
            .iter()
            .filter(|(_, raw)| !self.settings.bare || restricts_core_tools(raw));
        entries.filter_map(read).collect()
    }

    /// An entry that restricts the core tools cannot just be left out when it is broken.
    pub fn check_restrictions(&self) -> Result<()> {
        if !self.settings.mcp_servers.values().any(restricts_core_tools) {
            return Ok(());
        }
        let restricts = |entry: &McpEntry| {
            self.settings.mcp_servers.get(&entry.name).is_some_and(restricts_core_tools)
        };
        self.mcp_servers()
            .into_iter()
            .filter(restricts)
            .try_for_each(|entry| entry.server.map(drop))
    }
}

/// The servers of a `.mcp.json`; none if there is no such file.
pub fn read_mcp_json(path: &Path, env: &Environment) -> Result<Vec<McpEntry>> {
    let Some(document) = Document::read(path)? else { return Ok(Vec::new()) };
    let listed = ["mcpServers", "servers"].map(|key| Some((key, document.value.get(key)?)));
    let (key, servers) = listed.into_iter().flatten().next().unwrap_or(("", &document.value));
    if !servers.is_object() && !servers.is_null() {
        bail!("{}: expected servers by name, under `mcpServers`", path.display());
    }
    let origin = Origin {
        source: path.display().to_string(),
        base: path.parent().unwrap_or(path),
        env,
        syntax: Syntax::McpJson,
        describe: &|problem| document.describe(problem),
    };
    let entries = servers.as_object().into_iter().flatten().filter(|(name, _)| *name != "$schema");
    Ok(entries.filter_map(|(name, value)| origin.entry(key, name, value.clone())).collect())
}
