//! The ACP server: the only way into the engine, on whatever pipe a client comes by.

mod audience;
mod auth;
mod client_tools;
mod commands;
mod editor;
mod extensions;
mod hosted;
mod methods;
mod options;
mod peer;
mod prompt;
mod sessions;
mod updates;

use std::collections::HashMap;
use std::sync::Arc;

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Client, on_receive_notification, on_receive_request};
pub use commands::reserved as reserved_commands;
use hosted::Hosted;
use parking_lot::Mutex;
use peer::Peer;
use tokio_util::task::TaskTracker;

use crate::protocol::{self, Launch, Pipe, acp};

pub struct Server {
    /// What a session starts from when its client says nothing else.
    launch: Launch,
    sessions: Mutex<HashMap<String, Arc<Hosted>>>,
    /// Two clients that open one stored session must end up sharing it.
    opening: tokio::sync::Mutex<()>,
}

impl Server {
    pub fn new(launch: Launch) -> Arc<Self> {
        Arc::new(Self {
            launch,
            sessions: Mutex::default(),
            opening: tokio::sync::Mutex::default(),
        })
    }

    /// The client's end of a pipe to this server.
    pub fn connect(self: &Arc<Self>) -> Pipe {
        let (near, far) = Pipe::pair();
        tokio::spawn(self.clone().serve(far));
        near
    }

    /// Serves one client until it hangs up, and then lets go of its sessions.
    pub async fn serve(self: Arc<Self>, pipe: Pipe) {
        let (transport, backlog, writing) = protocol::transport(pipe);
        let peer = Arc::new(Peer::new(backlog));
        let requests = TaskTracker::new();
        let served = Agent
            .v1()
            .on_receive_request(
                async |request: acp::ClientRequest,
                       responder: Responder,
                       connection: ConnectionTo<Client>| {
                    peer.connect(connection);
                    // Awaiting here would hold up every other message, the client's replies too.
                    let reply = self.answer(request, &peer, responder.cancellation());
                    requests.spawn(async move { responder.respond_with_result(reply.await) });
                    Ok(())
                },
                on_receive_request!(),
            )
            .on_receive_notification(
                async |notification: acp::ClientNotification, _| {
                    if let acp::ClientNotification::CancelNotification(cancel) = notification {
                        self.hosted(&cancel.session_id)
                            .ok()
                            .inspect(|hosted| hosted.queue.cancel_all());
                    }
                    Ok(())
                },
                on_receive_notification!(),
            )
            .connect_with(transport, async |connection: ConnectionTo<Client>| {
                connection.incoming_closed().await;
                self.leave(&peer).await;
                // A client that closed only its end of the pipe still gets its replies.
                requests.close();
                requests.wait().await;
                Ok(())
            })
            .await;
        tracing::debug!(?served, "a client left");
        self.leave(&peer).await;
        let _ = writing.await;
    }
}
