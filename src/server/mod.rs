//! The ACP server: the only way into the engine, on whatever pipe a client comes by.

mod audience;
mod auth;
mod client_tools;
mod closing;
mod commands;
mod editor;
mod extensions;
mod hosted;
mod lasting;
mod listing;
mod methods;
mod opening;
mod options;
mod peer;
mod prompt;
mod questions;
mod replay;
mod updates;

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Client, on_receive_notification, on_receive_request};
pub use commands::reserved as reserved_commands;
use hosted::Hosted;
use lasting::Resting;
use parking_lot::Mutex;
use peer::Peer;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::base::text;
use crate::journal::UnknownSession;
use crate::protocol::persistent::Introduce;
use crate::protocol::{self, Launch, Pipe, acp};

/// Each connection may have its own, and all of them share the sessions.
#[derive(Clone)]
pub struct Server {
    /// What a session starts from when its client says nothing else.
    launch: Launch,
    /// Sessions go on when their clients leave.
    is_lasting: bool,
    /// The client is on another machine, whose files, terminals and environment are of no use here.
    is_for_remote: bool,
    /// Cancels every turn that this connection has begun or queued.
    revoked: CancellationToken,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    sessions: Mutex<HashMap<String, Arc<Hosted>>>,
    resting: Mutex<HashMap<String, Resting>>,
    numbers_given: AtomicU32,
    /// Two clients that open one stored session must end up sharing it.
    opening: tokio::sync::Mutex<()>,
}

impl Server {
    /// A server whose sessions close with their last client.
    pub fn new(launch: Launch) -> Arc<Self> {
        Self::starting(launch, false)
    }

    /// A server whose sessions outlive their clients.
    pub fn lasting(launch: Launch) -> Arc<Self> {
        Self::starting(launch, true)
    }

    fn starting(launch: Launch, is_lasting: bool) -> Arc<Self> {
        Arc::new(Self {
            launch,
            is_lasting,
            is_for_remote: false,
            revoked: CancellationToken::new(),
            shared: Arc::default(),
        })
    }

    /// The same sessions, for a client on another machine.
    pub fn for_remote(&self, revoked: CancellationToken) -> Arc<Self> {
        Arc::new(Self { is_for_remote: true, revoked, ..self.clone() })
    }

    fn launch_for(&self, client: Launch) -> Launch {
        if self.is_for_remote { protocol::remote::filter_launch(&client) } else { client }
            .or(&self.launch)
    }

    fn hosted(&self, id: &acp::SessionId) -> Result<Arc<Hosted>, UnknownSession> {
        self.shared
            .sessions
            .lock()
            .get(&*id.0)
            .cloned()
            .ok_or_else(|| UnknownSession(text::one_line(&id.0, 80)))
    }

    fn all_hosted(&self) -> Vec<Arc<Hosted>> {
        self.shared.sessions.lock().values().cloned().collect()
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
        if self.is_lasting {
            backlog.hang_up_on_stall();
        }
        let peer = Arc::new(Peer::new(backlog, self.is_lasting));
        let introduced = OnceLock::new();
        let requests = TaskTracker::new();
        let served = Agent
            .v1()
            .on_receive_request(
                async |request: acp::ClientRequest,
                       responder: Responder,
                       connection: ConnectionTo<Client>| {
                    peer.connect(connection);
                    // Awaiting here would hold up every other message, the client's replies too.
                    let server = introduced.get().unwrap_or(&self);
                    let reply = server.answer(request, &peer, responder.cancellation());
                    requests.spawn(async move { responder.respond_with_result(reply.await) });
                    Ok(())
                },
                on_receive_request!(),
            )
            .on_receive_notification(
                async |Introduce { launch }, _| {
                    let launch = self.launch_for(launch);
                    let _ = introduced.set(Arc::new(Self { launch, ..Self::clone(&self) }));
                    Ok(())
                },
                on_receive_notification!(),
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
                tokio::select! {
                    () = connection.incoming_closed() => {}
                    () = peer.gone() => {}
                }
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
