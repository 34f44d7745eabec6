//! One connected client.

use std::sync::{Arc, OnceLock};

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::{Client, JsonRpcNotification, JsonRpcRequest};
use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use crate::engine::ClientId;
use crate::protocol::messages::ClientExtras;
use crate::protocol::persistent::{Bookmark, Position};
use crate::protocol::{self, Backlog, acp};

pub struct Peer {
    pub id: ClientId,
    pub backlog: Backlog,
    /// Each write that the client has yet to answer holds a copy.
    pub writes: Arc<()>,
    connection: OnceLock<ConnectionTo<Client>>,
    capabilities: OnceLock<Capabilities>,
    /// Its sessions will still be there if it comes back.
    pub may_return: bool,
    disconnected: CancellationToken,
}

/// What the client has said it can do.
#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    pub reads_files: bool,
    pub writes_files: bool,
    pub terminals: bool,
    /// It shows the output of commands that kit runs itself, in Zed's convention.
    pub terminal_output: bool,
    pub notices: bool,
    pub forms: bool,
    pub urls: bool,
    /// It takes `_kit/` notifications.
    pub is_kit: bool,
    /// It takes positions, and `_kit/activity`.
    pub follows: bool,
    pub raw_output: bool,
}

impl Peer {
    pub fn new(backlog: Backlog, may_return: bool) -> Self {
        Self {
            id: ClientId::unique(),
            backlog,
            writes: Arc::default(),
            may_return,
            connection: OnceLock::new(),
            capabilities: OnceLock::new(),
            disconnected: CancellationToken::new(),
        }
    }

    pub fn connect(&self, connection: ConnectionTo<Client>) {
        let _ = self.connection.set(connection);
    }

    pub fn set_capabilities(&self, offered: acp::ClientCapabilities) {
        let extras: Option<ClientExtras> = protocol::from_meta(&offered.meta).unwrap_or_default();
        let _ = self.capabilities.set(Capabilities {
            reads_files: offered.fs.read_text_file,
            writes_files: offered.fs.write_text_file,
            terminals: offered.terminal,
            terminal_output: offered
                .meta
                .is_some_and(|meta| meta.get("terminal_output") == Some(&true.into())),
            notices: offered.session.is_some_and(|session| session.notices.is_some()),
            forms: offered.elicitation.as_ref().is_some_and(|kinds| kinds.form.is_some()),
            urls: offered.elicitation.is_some_and(|kinds| kinds.url.is_some()),
            is_kit: extras.as_ref().is_some_and(|extras| !extras.relay),
            follows: extras.is_some(),
            raw_output: extras.is_some_and(|extras| extras.raw_output),
        });
    }

    pub fn can(&self) -> Capabilities {
        self.capabilities.get().copied().unwrap_or_default()
    }

    /// A failure is ignored: the end of the client's input is what shows that it has left.
    pub fn notify(&self, notification: impl JsonRpcNotification) {
        if let Some(connection) = self.connection.get() {
            let _ = connection.send_notification(notification);
        }
    }

    /// `position` is the client's once it has this update.
    pub fn update(&self, session: &acp::SessionId, update: acp::SessionUpdate, position: Position) {
        let bookmark = (self.may_return && self.can().follows)
            .then(|| protocol::to_meta(&Bookmark { position: Some(position) }));
        self.notify(acp::SessionNotification::new(session.clone(), update).meta(bookmark));
    }

    /// Dropping the future withdraws the request.
    pub async fn request<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response> {
        let sent =
            self.connection.get().context("the client is not connected")?.send_request(request);
        let reply = self
            .disconnected
            .run_until_cancelled(sent.block_task())
            .await
            .context("the client has left")?;
        reply.map_err(|error| anyhow!("the client says: {error}"))
    }

    /// For a request whose reply changes nothing.
    pub fn request_and_forget(&self, request: impl JsonRpcRequest) {
        if let Some(connection) = self.connection.get() {
            connection.send_request(request).detach();
        }
    }

    pub fn disconnect(&self) {
        self.disconnected.cancel();
    }

    pub fn is_connected(&self) -> bool {
        !self.disconnected.is_cancelled()
    }

    pub async fn disconnected(&self) {
        self.disconnected.cancelled().await;
    }
}
