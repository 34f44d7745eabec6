//! Clients for a session's MCP servers.
//!
//! [`Mcp`] offers their tools, prompts and resources to the session. Each `Server` has a task that
//! keeps it connected: a `Handshake` opens a `Connection` over one of the transports.

mod built_in;
mod client_credentials;
mod connection;
mod content;
pub mod edit;
mod failure;
mod handler;
mod handshake;
pub mod login;
mod names;
mod oauth;
mod prompts;
mod report;
mod search;
mod server;
mod sources;
mod tool;
mod transport;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
pub use report::Report;
use serde_json::{Value, json};
pub use sources::{ClientServer, PROJECT_FILE, entries};
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::search::{CallTool, SearchTools};
use self::server::{Phase, Server};
use self::tool::ServerTool;
use crate::base::http::Network;
use crate::base::text::code_span;
use crate::config::{McpEntry, McpServer, McpTransport};
use crate::customize::CommandInfo;
use crate::model::{Part, ToolSpec};
use crate::tool_registry::{CALL_TOOL, SEARCH_TOOLS};
use crate::tools::{Elicitor, Tool};
use crate::workspace::process::{Child, Program};

/// How long a first prompt or a search waits for servers that are still connecting.
const CONNECT_WAIT: Duration = Duration::from_secs(5);
/// Starting a process blocks the thread, so servers wait until `session/new` has been answered.
const START_DELAY: Duration = Duration::from_millis(5);
const MAX_DECLARED_TOOLS: usize = 64;
const MAX_DECLARED_TOKENS: u64 = 10_000;
const BYTES_PER_TOKEN: u64 = 4;
/// The most text that a prompt or resource adds to a message.
const MAX_ATTACHED_BYTES: usize = 50_000;

pub struct Mcp {
    servers: Vec<Arc<Server>>,
    /// The entries that could not be understood, and why.
    broken: Vec<(String, String)>,
    /// The `builtin` entries, and the core tools that each selects.
    built_in: Vec<(String, Vec<&'static str>)>,
    storage: PathBuf,
    started: Instant,
    supervisors: JoinSet<()>,
}

/// What servers need of the session or command that uses them.
pub struct ClientContext {
    pub spawn: Box<dyn Fn(Program) -> Result<Child> + Send + Sync>,
    pub network: Network,
    /// Puts a server's questions to the user. Without a host they are all dismissed.
    pub host: Option<Arc<dyn Elicitor>>,
    /// Tells the user of a server or tool that failed.
    pub warn: Arc<dyn Fn(String) + Send + Sync>,
    /// Called when the servers' prompts have changed.
    pub commands_changed: Arc<dyn Fn() + Send + Sync>,
}

impl Mcp {
    /// Starts connecting, and returns at once. Dropping the result stops the servers.
    /// A prompt or resource that is too long to attach is kept in a file under `storage`.
    pub fn start(entries: Vec<McpEntry>, context: ClientContext, storage: PathBuf) -> Self {
        let context = Arc::new(context);
        let mut mcp = Self {
            servers: Vec::new(),
            broken: Vec::new(),
            built_in: Vec::new(),
            storage,
            started: Instant::now(),
            supervisors: JoinSet::new(),
        };
        for McpEntry { name, server, .. } in entries {
            match server {
                Ok(config) => mcp.add(name, config, &context),
                Err(cause) => {
                    let shown = code_span(&name);
                    (context.warn)(format!("Left out the MCP server {shown}: {cause:#}"));
                    mcp.broken.push((name, format!("{cause:#}")));
                }
            }
        }
        mcp
    }

    fn add(&mut self, name: String, config: McpServer, context: &Arc<ClientContext>) {
        if let McpTransport::Builtin { name: group, .. } = &config.transport {
            for tool in config.excluded_tools.iter().filter(|it| !built_in::has_tool(group, it)) {
                (context.warn)(unknown_exclusion(&name, tool));
            }
            return self.built_in.push((name, built_in::selected_tools(group, &config)));
        }
        let server = Arc::new(Server::new(name, config, context.clone()));
        self.servers.push(server.clone());
        self.supervisors.spawn(async move {
            tokio::time::sleep(START_DELAY).await;
            server.supervise().await
        });
    }

    /// Call it before each prompt. In a session's first seconds it waits for servers that are
    /// still connecting; later it has those that failed try again, in the background.
    pub async fn wait_until_ready(&self) {
        let deadline = self.started + CONNECT_WAIT;
        if Instant::now() < deadline {
            wait_for(&self.servers, deadline).await;
        } else {
            self.servers.iter().for_each(|server| server.retry_if_failed());
        }
    }

    /// Waits until every server is ready or has failed.
    pub async fn wait_for_all(&self) {
        for server in &self.servers {
            server.wait_while_busy().await;
        }
    }

    /// Whether the `builtin` entries of the config leave this core tool in.
    pub fn keeps_built_in(&self, tool: &str) -> bool {
        self.built_in.is_empty()
            || !built_in::is_selectable(tool)
            || self.built_in.iter().any(|(_, selected)| selected.contains(&tool))
    }

    /// The tools to declare to a model with this context window: the servers' own or, past a
    /// budget or while some may yet arrive, the ones that search for and call them.
    pub fn declared_tools(&self, context_window: u64) -> Vec<Arc<dyn Tool>> {
        let own: Vec<_> = self.servers.iter().flat_map(tools_of).collect();
        let budget = (context_window / 10).min(MAX_DECLARED_TOKENS) * BYTES_PER_TOKEN;
        let instructions = self.servers.iter().map(|server| server.status().instructions.len());
        let bytes = own.iter().map(|tool| tool.definition.bytes).chain(instructions);
        let fits = own.len() <= MAX_DECLARED_TOOLS && bytes.sum::<usize>() as u64 <= budget;
        let is_final = self.servers.iter().all(|server| {
            matches!(&server.status().phase, Phase::Ready(open) if !open.may_change("tools"))
        });
        let mut declared: Vec<Arc<dyn Tool>> = Vec::new();
        if fits {
            declared.extend(own.into_iter().map(|tool| Arc::new(tool) as _));
        }
        if !fits || !is_final {
            declared.extend([SEARCH_TOOLS, CALL_TOOL].iter().filter_map(|it| self.tool(it)));
        }
        declared
    }

    /// For the system prompt: what the servers of the `declared` tools say about using them. The
    /// other servers' instructions come with the results of a search.
    pub fn instructions(&self, declared: &[ToolSpec]) -> Vec<String> {
        let names = || declared.iter().map(|tool| tool.name.as_str());
        self.servers.iter().filter_map(|server| server.instructions_for(names())).collect()
    }

    /// Finds a tool by name, whether or not it was declared to the model.
    pub fn tool(&self, name: &str) -> Option<Arc<dyn Tool>> {
        match name {
            _ if self.servers.is_empty() => None,
            SEARCH_TOOLS => Some(Arc::new(SearchTools(self.servers.clone()))),
            CALL_TOOL => Some(Arc::new(CallTool)),
            _ => self.server_tool(name).map(|tool| Arc::new(tool) as _),
        }
    }

    /// If this is a call through tool search, the name and arguments of the tool meant, so that
    /// hooks and rules see that one.
    pub fn unwrap_call(&self, name: &str, arguments: &Value) -> Option<(String, Value)> {
        let (meant, arguments) = (name == CALL_TOOL).then(|| CallTool::unwrap(arguments))??;
        self.server_tool(meant).map(|_| (meant.into(), arguments))
    }

    /// The servers' prompts, named `server:prompt`.
    pub fn commands(&self) -> Vec<CommandInfo> {
        let commands_of = |server: &Arc<Server>| -> Vec<_> {
            server.status().prompts.iter().map(|prompt| prompt.command(&server.name)).collect()
        };
        self.servers.iter().flat_map(commands_of).collect()
    }

    pub async fn prompt(&self, command: &str, arguments: &str) -> Result<Vec<Part>> {
        let (server, name) = self.split_address(command)?;
        let found =
            server.status().prompts.iter().find(|it| names::word(&it.name) == name).cloned();
        let prompt = found.with_context(|| format!("There is no prompt /{command}. See /help."))?;
        let params = json!({"name": prompt.name, "arguments": prompt.bind(arguments)?});
        let result = server.request("prompts/get", params, None).await?;
        content::to_parts(prompts::blocks(result), MAX_ATTACHED_BYTES, &self.storage).await
    }

    /// The servers' resources, as `mcp:server:uri`.
    pub fn resources(&self) -> Vec<String> {
        let mentions_of = |server: &Arc<Server>| -> Vec<_> {
            let name = &server.name;
            server.status().resources.iter().map(|uri| format!("mcp:{name}:{uri}")).collect()
        };
        self.servers.iter().flat_map(mentions_of).collect()
    }

    pub async fn read_resource(&self, mention: &str) -> Result<Vec<Part>> {
        let (server, uri) = self.split_address(mention.strip_prefix("mcp:").unwrap_or(mention))?;
        let mut result = server.request("resources/read", json!({"uri": uri}), None).await?;
        let contents = content::take_list(&mut result, "contents");
        content::to_parts(contents, MAX_ATTACHED_BYTES, &self.storage).await
    }

    fn server_tool(&self, name: &str) -> Option<ServerTool> {
        self.servers.iter().find_map(|server| {
            let definition = server.status().tool(name)?.clone();
            Some(ServerTool { server: server.clone(), definition })
        })
    }

    /// Splits `server:rest` into that server and the rest.
    fn split_address<'a>(&self, address: &'a str) -> Result<(&Server, &'a str)> {
        let (name, rest) = address.split_once(':').unwrap_or((address, ""));
        let server = self.servers.iter().find(|server| server.name == name);
        let unknown = || format!("There is no MCP server {}. See /servers.", code_span(name));
        Ok((server.with_context(unknown)?, rest))
    }
}

fn tools_of(server: &Arc<Server>) -> impl Iterator<Item = ServerTool> {
    let definitions = server.status().tools.clone();
    definitions.into_iter().map(|definition| ServerTool { server: server.clone(), definition })
}

fn unknown_exclusion(server: &str, tool: &str) -> String {
    format!("The MCP server {} has no tool {} to exclude.", code_span(server), code_span(tool))
}

async fn wait_for(servers: &[Arc<Server>], deadline: Instant) {
    for server in servers {
        let _ = tokio::time::timeout_at(deadline, server.wait_while_busy()).await;
    }
}
