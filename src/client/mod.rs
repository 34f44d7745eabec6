//! The ACP client that every front end uses. It knows nothing of the engine.

pub mod console;
pub mod daemons;
mod mask;
pub mod mentions;
mod record;
pub mod relay;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, Error, JsonRpcNotification, JsonRpcRequest, on_receive_notification,
    on_receive_request,
};
use anyhow::{Context, Result};
pub use mask::HeldText;
pub use record::{Ending, Event, Record};
use tokio::sync::{mpsc, oneshot};

use crate::base::files::ensure_utf8_folder;
use crate::protocol::messages::{CallTool, ClientExtras, ToolOutput};
use crate::protocol::{self, Launch, Pipe, acp};

/// What the agent sends unasked, in order. The stream ends when the agent is gone.
#[allow(clippy::large_enum_variant, reason = "the large variant is nearly every message")]
pub enum Incoming {
    Update(acp::SessionNotification),
    Permission(acp::RequestPermissionRequest, Responder<acp::RequestPermissionResponse>),
    Elicitation(acp::CreateElicitationRequest, Responder<acp::CreateElicitationResponse>),
    /// A `_kit/` notification, or another that has no variant here.
    Other(agent_client_protocol::UntypedMessage),
}

/// Everything sent before a reply is in here by the time that the reply arrives.
pub type Inbox = mpsc::UnboundedReceiver<Incoming>;

/// Starts one of the tools that the client declared, without waiting for it.
pub type RunTool = Box<dyn Fn(CallTool, Responder<ToolOutput>) + Send + Sync>;

/// Which session a front end starts in.
#[derive(Clone, Debug)]
pub enum Start {
    New,
    /// The latest one in the folder.
    Continue,
    Resume(String),
}

#[derive(Clone)]
pub struct Connection {
    peer: ConnectionTo<Agent>,
    /// What the agent said of itself.
    pub info: Arc<acp::InitializeResponse>,
    /// The connection closes with the last clone.
    _open: mpsc::Sender<()>,
}

pub struct Opened {
    pub id: acp::SessionId,
    pub modes: Option<acp::SessionModeState>,
    pub options: Vec<acp::SessionConfigOption>,
}

impl Connection {
    /// Connects and initializes.
    pub async fn open(pipe: Pipe, capabilities: acp::ClientCapabilities) -> Result<(Self, Inbox)> {
        Self::open_with(pipe, capabilities, None).await
    }

    async fn open_with(
        pipe: Pipe,
        capabilities: acp::ClientCapabilities,
        run_tool: Option<RunTool>,
    ) -> Result<(Self, Inbox)> {
        let (incoming, inbox) = mpsc::unbounded_channel();
        let (connected, peer) = oneshot::channel();
        let (open, all_dropped) = mpsc::channel(1);
        tokio::spawn(run_connection(pipe, run_tool, incoming, connected, all_dropped));
        let peer = peer.await.context("the agent hung up")?;
        let hello = acp::InitializeRequest::new(ProtocolVersion::V1)
            .client_capabilities(capabilities)
            .client_info(acp::Implementation::new("kit", env!("CARGO_PKG_VERSION")));
        let info = peer.send_request(hello).block_task().await.map_err(AgentError)?;
        Ok((Self { peer, info: info.into(), _open: open }, inbox))
    }

    /// Connects as a client that has no screen, and keeps a [`Record`] of each turn.
    pub async fn open_headless(pipe: Pipe, run_tool: Option<RunTool>) -> Result<(Self, Inbox)> {
        let capabilities = acp::ClientCapabilities::new()
            .session(acp::ClientSessionCapabilities::new().notices(acp::NoticeCapabilities::new()))
            .meta(protocol::to_meta(&ClientExtras { raw_output: true, relay: false }));
        Self::open_with(pipe, capabilities, run_tool).await
    }

    pub fn cancel(&self, session: &acp::SessionId) {
        self.notify(acp::CancelNotification::new(session.clone()));
    }

    /// Sends the request at once; the future only waits for the reply.
    pub fn request<R: JsonRpcRequest>(
        &self,
        request: R,
    ) -> impl Future<Output = Result<R::Response, AgentError>> + use<R> {
        let sent = self.peer.send_request(request);
        async move { sent.block_task().await.map_err(AgentError) }
    }

    /// A failure to send is ignored, since a lost connection shows as the end of the inbox.
    pub fn notify(&self, notification: impl JsonRpcNotification) {
        let _ = self.peer.send_notification(notification);
    }

    /// Opens a session. With `replay`, a stored one's history arrives in the inbox first.
    pub async fn start(
        &self,
        start: Start,
        cwd: &Path,
        launch: Option<&Launch>,
        replay: bool,
    ) -> Result<Opened> {
        ensure_utf8_folder(cwd)?;
        let meta = launch.map(protocol::to_meta);
        let (id, modes, options) = match self.stored_id(start, cwd).await? {
            None => {
                let new = self.request(acp::NewSessionRequest::new(cwd).meta(meta)).await?;
                (new.session_id, new.modes, new.config_options)
            }
            Some(id) if replay => {
                let loaded =
                    self.request(acp::LoadSessionRequest::new(id.clone(), cwd).meta(meta)).await?;
                (id, loaded.modes, loaded.config_options)
            }
            Some(id) => {
                let resumed = self
                    .request(acp::ResumeSessionRequest::new(id.clone(), cwd).meta(meta))
                    .await?;
                (id, resumed.modes, resumed.config_options)
            }
        };
        Ok(Opened { id, modes, options: options.unwrap_or_default() })
    }

    async fn stored_id(&self, start: Start, cwd: &Path) -> Result<Option<acp::SessionId>> {
        Ok(match start {
            Start::New => None,
            Start::Resume(id) => Some(id.into()),
            Start::Continue => {
                let listed =
                    self.request(acp::ListSessionsRequest::new().cwd(cwd.to_owned())).await?;
                let latest = listed.sessions.into_iter().next();
                let folder = cwd.display();
                let none = format!(
                    "there is no session to continue in {folder}; leave out --continue to start one"
                );
                Some(latest.context(none)?.session_id)
            }
        })
    }
}

/// The agent's error reply. kit keeps a message of several lines under `detail`.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.data.as_ref().and_then(|data| data["detail"].as_str()).unwrap_or(&.0.message))]
pub struct AgentError(pub Error);

impl AgentError {
    /// Whether the connection ended before the agent could answer.
    pub fn is_lost_connection(&self) -> bool {
        agent_client_protocol::is_incoming_transport_closed(&self.0)
            || agent_client_protocol::is_connection_terminated(&self.0)
            || self.0.data.as_ref().is_some_and(|data| data == relay::LINK_LOST_DATA)
    }

    pub fn needs_sign_in(&self) -> bool {
        self.0.code == agent_client_protocol::ErrorCode::AUTH_REQUIRED
    }
}

async fn run_connection(
    pipe: Pipe,
    run_tool: Option<RunTool>,
    incoming: mpsc::UnboundedSender<Incoming>,
    connected: oneshot::Sender<ConnectionTo<Agent>>,
    mut all_dropped: mpsc::Receiver<()>,
) -> Result<(), Error> {
    // A front end that has stopped listening is on its way out.
    let deliver = |message| incoming.send(message).or(Ok(()));
    let (transport, ..) = protocol::transport(pipe);
    Client
        .v1()
        .on_receive_notification(
            async |update, _| deliver(Incoming::Update(update)),
            on_receive_notification!(),
        )
        .on_receive_notification(
            async |other, _| deliver(Incoming::Other(other)),
            on_receive_notification!(),
        )
        .on_receive_request(
            async |ask, reply, _| deliver(Incoming::Permission(ask, reply)),
            on_receive_request!(),
        )
        .on_receive_request(
            async |ask, reply, _| deliver(Incoming::Elicitation(ask, reply)),
            on_receive_request!(),
        )
        .on_receive_request(
            async |call, reply, _| {
                if let Some(run_tool) = &run_tool {
                    run_tool(call, reply);
                }
                Ok(())
            },
            on_receive_request!(),
        )
        .connect_with(transport, async |peer: ConnectionTo<Agent>| {
            let _ = connected.send(peer.clone());
            tokio::select! {
                () = peer.incoming_closed() => {}
                _ = all_dropped.recv() => {}
            }
            Ok(())
        })
        .await
}
