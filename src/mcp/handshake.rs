//! Opening a connection, by whichever transport and protocol version the server speaks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::StatusCode;
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::AuthClient;

use super::client_credentials::ClientCredentials;
use super::failure::{self, Rejected};
use super::handler::{Handler, Inbox};
use super::transport::http::Http;
use super::transport::{AnyTransport, Channel, Health, sse, stdio};
use super::{ClientContext, oauth};
use crate::base::text::code_span;
use crate::config::{McpProtocol, McpServer, McpTransport};
use crate::workspace::process::Program;

/// Long enough for `npx` or `uvx` to download a server.
pub const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Dropping it closes the connection, and ends a local server.
pub type Service = RunningService<RoleClient, Handler>;

pub struct Handshake<'a> {
    pub name: &'a str,
    pub config: &'a McpServer,
    pub context: &'a ClientContext,
}

impl Handshake<'_> {
    /// `initialize` comes first, since many servers crash or stay silent at any other opening.
    pub async fn run(&self) -> Result<Service> {
        let over_sse = matches!(
            self.config.transport,
            McpTransport::Remote { protocol: Some(McpProtocol::Sse), .. }
        );
        let first = match self.attempt(over_sse, ClientLifecycleMode::Initialize).await {
            Err(error) => error,
            opened => return opened,
        };
        let may_be_sse = matches!(
            failure::http_status(&first),
            Some(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED)
        );
        let second = if first.is::<Rejected>() {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            self.attempt(over_sse, ClientLifecycleMode::Discover { preferred_versions }).await
        } else if may_be_sse && !over_sse {
            self.attempt(true, ClientLifecycleMode::Initialize).await
        } else {
            return Err(first);
        };
        second.map_err(|error| if error.is::<failure::Unauthorized>() { error } else { first })
    }

    async fn attempt(&self, over_sse: bool, lifecycle: ClientLifecycleMode) -> Result<Service> {
        let transport = match self.config.transport {
            McpTransport::Remote { .. } if over_sse => "sse",
            McpTransport::Remote { .. } => "http",
            _ => "stdio",
        };
        tracing::debug!(server = self.name, transport, "starting MCP server");
        let (health, started) = (Arc::new(Health::default()), Instant::now());
        let opening = async {
            let channel = self.channel(over_sse, &health).await?;
            let transport = AnyTransport { channel, health: health.clone() };
            let (server, host) = (self.name.into(), self.context.host.clone());
            let inbox = Inbox { server, host, health: health.clone(), ..Inbox::default() };
            let serving =
                serve_client_with_lifecycle(Handler(Arc::new(inbox)), transport, lifecycle);
            Box::pin(serving).await.map_err(|error| failure::of_handshake(error, &health))
        };
        let opened = tokio::time::timeout(START_TIMEOUT, opening).await.unwrap_or_else(|_| {
            Err(anyhow!(health.with_log(&format!("it did not answer in {START_TIMEOUT:?}"))))
        });
        let outcome = opened.as_ref().map_or_else(failure::label, |_| "ok");
        tracing::debug!(server = self.name, outcome, elapsed = ?started.elapsed(), "MCP handshake");
        opened
    }

    async fn channel(&self, over_sse: bool, health: &Arc<Health>) -> Result<Channel> {
        match &self.config.transport {
            McpTransport::Stdio { argv, env, cwd } => {
                let name = code_span(argv.first().map_or("", String::as_str));
                let program = Program { argv: argv.clone(), env: env.clone(), cwd: cwd.clone() };
                let child = (self.context.spawn)(program);
                stdio::channel(child.with_context(|| format!("cannot run {name}"))?, health.clone())
            }
            McpTransport::Remote { url, headers, .. } => {
                let network = &self.context.network;
                let grant = ClientCredentials::new(network, url, &self.config.oauth);
                let http = Http::new(network, url, headers, grant).await?;
                let client = AuthClient::new(http, oauth::resume(network, url).await?);
                if over_sse {
                    sse::channel(client, url).await
                } else {
                    Ok(Channel::streamable(client, url))
                }
            }
            McpTransport::Builtin { .. } => bail!("it is built in"),
        }
    }
}
