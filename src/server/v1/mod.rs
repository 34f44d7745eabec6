//! Version 1 of ACP. This edge only translates: requests into calls on a session, and a session's
//! events and questions into messages. Routing starts in `methods.rs`.

mod auth;
mod client_tools;
mod content;
mod editor;
mod kit_methods;
mod listing;
mod methods;
mod opening;
mod options;
mod peer;
mod prompt;
mod replay;
mod subscriber;
mod updates;

use std::sync::{Arc, OnceLock};

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Client, on_receive_notification, on_receive_request};
use peer::Peer;
use tokio_util::task::TaskTracker;

use super::{Registry, Server};
use crate::engine::Session;
use crate::journal::UnknownSession;
use crate::protocol::persistent::Introduce;
use crate::protocol::{self, Launch, Pipe, acp};

/// One client, and the server that it is talking to.
struct Connection {
    server: Arc<Server>,
    peer: Arc<Peer>,
    /// How the client says it was started, which then stands in for the server's own launch.
    introduced: OnceLock<Launch>,
}

impl Connection {
    fn sessions(&self) -> &Registry {
        &self.server.sessions
    }

    fn session(&self, id: &acp::SessionId) -> Result<Arc<Session>, UnknownSession> {
        self.sessions().get(&id.0)
    }

    fn is_remote(&self) -> bool {
        self.server.remote.is_some()
    }

    fn launch(&self) -> &Launch {
        self.introduced.get().unwrap_or(&self.server.launch)
    }

    /// What the client has `requested`, as far as it may, with defaults for the rest.
    fn launch_for(&self, requested: &Launch) -> Launch {
        let allowed = if self.is_remote() {
            protocol::remote::filter_launch(requested)
        } else {
            requested.clone()
        };
        allowed.or(self.launch())
    }

    async fn leave(&self) {
        self.peer.disconnect();
        self.sessions().leave(self.peer.id).await;
    }
}

pub async fn serve(server: Arc<Server>, pipe: Pipe) {
    let (transport, backlog, writing) = protocol::transport(pipe);
    let is_persistent = server.sessions.is_persistent;
    if is_persistent {
        backlog.hang_up_on_stall();
    }
    let peer = Arc::new(Peer::new(backlog, is_persistent));
    let connection = Arc::new(Connection { server, peer, introduced: OnceLock::new() });
    let requests = TaskTracker::new();
    let served = Agent
        .v1()
        .on_receive_request(
            async |request: acp::ClientRequest, responder: Responder, to: ConnectionTo<Client>| {
                connection.peer.connect(to);
                // Awaiting here would hold up every other message, the client's replies too.
                let reply = methods::answer(&connection, request, responder.cancellation());
                requests.spawn(async move { responder.respond_with_result(reply.await) });
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |Introduce { launch }, _| {
                let _ = connection.introduced.set(connection.launch_for(&launch));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_notification(
            async |notification: acp::ClientNotification, _| {
                if let acp::ClientNotification::CancelNotification(cancel) = notification
                    && let Ok(session) = connection.session(&cancel.session_id)
                {
                    session.cancel();
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(transport, async |to: ConnectionTo<Client>| {
            tokio::select! {
                () = to.incoming_closed() => {}
                () = connection.peer.disconnected() => {}
            }
            connection.leave().await;
            // A client that closed only its end of the pipe still gets its replies.
            requests.close();
            requests.wait().await;
            Ok(())
        })
        .await;
    tracing::debug!(failed = served.is_err(), "a client left");
    // A failure skips the clean-up above, and a request may have opened a session since.
    connection.leave().await;
    let _ = writing.await;
}
