//! One server, and the task that keeps it connected and its lists fresh.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use html_escape::encode_double_quoted_attribute;
use parking_lot::Mutex;
use reqwest::StatusCode;
use serde_json::Value;
use tokio::sync::watch;

use super::connection::Connection;
use super::failure::{self, Unauthorized};
use super::handshake::Handshake;
use super::prompts::Prompt;
use super::tool::Definition;
use super::{ClientContext, oauth};
use crate::base::text::{self, code_span};
use crate::config::{McpServer, McpTransport};
use crate::tools::Context;

/// How long a request may go without an answer or progress, unless the entry has a `timeout`.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
/// Keeps a server that announces changes without end from keeping kit busy.
const REFRESH_PAUSE: Duration = Duration::from_millis(50);
const MAX_TOOLS_OR_PROMPTS: usize = 10_000;
const MAX_RESOURCES: usize = 1000;
const MAX_INSTRUCTIONS: usize = 2048;

pub struct Server {
    pub name: String,
    pub config: McpServer,
    status: watch::Sender<Status>,
    context: Arc<ClientContext>,
    warned: Mutex<HashSet<String>>,
}

/// The lists outlast a failure, so that a call to a known tool can start the server again.
#[derive(Default)]
pub struct Status {
    pub phase: Phase,
    /// Sorted by name.
    pub tools: Vec<Arc<Definition>>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<String>,
    pub instructions: String,
}

impl Status {
    pub fn tool(&self, name: &str) -> Option<&Arc<Definition>> {
        self.tools.get(self.tools.binary_search_by(|it| it.spec.name.as_str().cmp(name)).ok()?)
    }
}

#[derive(Clone, Default)]
pub enum Phase {
    /// Connecting, or reading lists that have changed.
    #[default]
    Busy,
    Ready(Connection),
    Failed(String),
}

impl Server {
    pub fn new(name: String, config: McpServer, context: Arc<ClientContext>) -> Self {
        Self { name, config, status: Default::default(), context, warned: Mutex::default() }
    }

    pub fn status(&self) -> watch::Ref<'_, Status> {
        self.status.borrow()
    }

    /// Its instructions, tagged for the model, if it has some and one of `tools` is its own.
    pub fn instructions_for<'a>(&self, mut tools: impl Iterator<Item = &'a str>) -> Option<String> {
        let status = self.status();
        if status.instructions.is_empty() || !tools.any(|name| status.tool(name).is_some()) {
            return None;
        }
        let name = encode_double_quoted_attribute(&self.name);
        // If the server could close the tag, what follows would pass for the user's words.
        let text = status.instructions.replace("</mcp_server", "&lt;/mcp_server");
        Some(format!("<mcp_server name=\"{name}\">\n{text}\n</mcp_server>"))
    }

    /// Waits until the server is ready or has failed.
    pub async fn wait_while_busy(&self) {
        let _ = self.status.subscribe().wait_for(|it| !matches!(it.phase, Phase::Busy)).await;
    }

    /// Has a server that failed try again.
    pub fn retry_if_failed(&self) {
        self.status.send_if_modified(|status| {
            let has_failed = matches!(status.phase, Phase::Failed(_));
            if has_failed {
                status.phase = Phase::Busy;
            }
            has_failed
        });
    }

    /// Connects first if need be. A request is never repeated, since it may have had its effect.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        call: Option<&Context>,
    ) -> Result<Value> {
        let connection = self.connection().await?;
        let idle_timeout = self.config.timeout.unwrap_or(IDLE_TIMEOUT);
        connection.request(method, params, idle_timeout, call).await.map_err(|error| {
            let cause = self.explain(&error);
            // Some servers answer 400 to a session that they have forgotten.
            let is_forgotten = failure::http_status(&error) == Some(StatusCode::BAD_REQUEST);
            if is_forgotten || error.is::<Unauthorized>() {
                connection.inbox.health.end(cause.clone());
            }
            anyhow!(self.failure_message(&cause))
        })
    }

    async fn connection(&self) -> Result<Connection> {
        let mut changes = self.status.subscribe();
        let mut has_waited = false;
        loop {
            let phase = changes.borrow_and_update().phase.clone();
            match phase {
                Phase::Ready(open) if !open.inbox.health.ended.is_cancelled() => return Ok(open),
                Phase::Ready(_) => {}
                Phase::Failed(cause) if has_waited => {
                    return Err(anyhow!(self.failure_message(&cause)));
                }
                Phase::Failed(_) | Phase::Busy => {
                    self.retry_if_failed();
                    has_waited = true;
                }
            }
            changes.changed().await?;
        }
    }

    /// Connects, and does so again whenever a retry is asked for. It runs until it is dropped.
    pub async fn supervise(&self) {
        let mut changes = self.status.subscribe();
        while changes.wait_for(|status| matches!(status.phase, Phase::Busy)).await.is_ok() {
            let Err(error) = self.serve().await;
            tracing::debug!(server = self.name, "MCP server is down");
            let cause = self.explain(&error);
            self.warn(self.failure_message(&cause));
            self.status.send_modify(|status| status.phase = Phase::Failed(cause));
        }
    }

    async fn serve(&self) -> Result<Infallible> {
        let handshake =
            Handshake { name: &self.name, config: &self.config, context: &self.context };
        let service = handshake.run().await?;
        let instructions = service.peer().peer_info().and_then(|info| info.instructions.clone());
        let instructions =
            text::elide(instructions.unwrap_or_default().trim(), MAX_INSTRUCTIONS).into();
        self.status.send_modify(|status| status.instructions = instructions);
        let connection = Connection::new(&service);
        let health = &connection.inbox.health;
        let lists =
            async { tokio::join!(connection.subscribe(), self.follow_resources(&connection)).1 };
        tokio::select! {
            biased;
            () = health.ended.cancelled() => Err(anyhow!(health.cause())),
            failed = self.follow_tools_and_prompts(&connection) => failed,
            never = lists => Ok(never),
        }
    }

    async fn follow_tools_and_prompts(&self, connection: &Connection) -> Result<Infallible> {
        loop {
            let (tools, prompts) = tokio::join!(
                connection.list("tools", MAX_TOOLS_OR_PROMPTS),
                connection.list("prompts", MAX_TOOLS_OR_PROMPTS),
            );
            let tools = self.usable_tools(tools?);
            let prompts = self.warn_if_failed("prompts", prompts);
            let prompts: Vec<_> = prompts.iter().filter_map(Prompt::parse).collect();
            let has_new_prompts = self.status().prompts != prompts;
            self.status.send_modify(|status| {
                status.tools = tools;
                status.prompts = prompts;
                status.phase = Phase::Ready(connection.clone());
            });
            if has_new_prompts {
                (self.context.commands_changed)();
            }
            // Waiting requests must see `Ready`, even if the next change has already been announced.
            tokio::task::yield_now().await;
            connection.inbox.tools_or_prompts_changed.notified().await;
            self.status.send_modify(|status| status.phase = Phase::Busy);
            tokio::time::sleep(REFRESH_PAUSE).await;
        }
    }

    /// Some servers take long over this list, so nothing waits for it.
    async fn follow_resources(&self, connection: &Connection) -> Infallible {
        loop {
            let listed =
                self.warn_if_failed("resources", connection.list("resources", MAX_RESOURCES).await);
            let uris = listed.iter().filter_map(|resource| resource["uri"].as_str());
            let uris = uris.take(MAX_RESOURCES).map(String::from).collect();
            self.status.send_modify(|status| status.resources = uris);
            connection.inbox.resources_changed.notified().await;
            tokio::time::sleep(REFRESH_PAUSE).await;
        }
    }

    /// The tools that pass the entry's filters and that a provider would accept, in a fixed order.
    fn usable_tools(&self, listed: Vec<Value>) -> Vec<Arc<Definition>> {
        let prefix = format!("mcp__{}__", self.name);
        let names =
            |tool: &Value, name: &str| tool["name"] == name.strip_prefix(&prefix).unwrap_or(name);
        let excluded = self.config.excluded_tools.iter();
        for unknown in excluded.filter(|name| !listed.iter().any(|tool| names(tool, name))) {
            self.warn(super::unknown_exclusion(&self.name, unknown));
        }
        let is_wanted = |tool: &Value| {
            let is_named = |list: &Vec<String>| list.iter().any(|name| names(tool, name));
            self.config.allowed_tools.as_ref().is_none_or(is_named)
                && !is_named(&self.config.excluded_tools)
        };
        let mut tools = Vec::new();
        for tool in listed.into_iter().filter(is_wanted) {
            let name = text::one_line(tool["name"].as_str().unwrap_or("(unnamed)"), 100);
            match Definition::parse(&self.name, tool) {
                Ok(definition) => tools.push(Arc::new(definition)),
                Err(cause) => self.warn(format!(
                    "Left out the tool {} of the MCP server {}: {cause}",
                    code_span(&name),
                    code_span(&self.name)
                )),
            }
        }
        tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        tools.dedup_by(|a, b| a.spec.name == b.spec.name);
        tools
    }

    fn warn_if_failed(&self, kind: &str, listed: Result<Vec<Value>>) -> Vec<Value> {
        listed.unwrap_or_else(|cause| {
            let name = code_span(&self.name);
            self.warn(format!("The MCP server {name} cannot list its {kind}: {cause:#}"));
            Vec::new()
        })
    }

    fn explain(&self, error: &anyhow::Error) -> String {
        match (error.downcast_ref::<Unauthorized>(), &self.config.transport) {
            (Some(refusal), McpTransport::Remote { url, .. }) => {
                oauth::remember_wanted_scopes(&self.context.network.env, url, &refusal.challenge);
                format!("{error}; run {}", code_span(&format!("kit mcp login {}", self.name)))
            }
            _ => text::printable(&format!("{error:#}")).into(),
        }
    }

    fn failure_message(&self, cause: &str) -> String {
        format!("The MCP server {} failed: {cause}", code_span(&self.name))
    }

    /// Tells the user once, however often the server reconnects.
    fn warn(&self, warning: String) {
        if self.warned.lock().insert(warning.clone()) {
            (self.context.warn)(warning);
        }
    }
}
