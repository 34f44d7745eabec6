//! The ACP server: the only way into the engine, on whatever pipe a client comes by.
//!
//! It is a [`Registry`] of sessions, which knows no protocol version, and an edge in `v1` that
//! translates between ACP and the engine.

mod registry;
mod v1;

#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use registry::Registry;
use tokio_util::sync::CancellationToken;

use crate::protocol::{Launch, Pipe};

#[derive(Clone)]
pub struct Server {
    sessions: Arc<Registry>,
    /// What a session starts from when its client says nothing else.
    launch: Launch,
    /// Present if the clients are on another machine, whose files, terminals and environment are of
    /// no use here. Cancelling it ends every prompt that they have sent.
    remote: Option<CancellationToken>,
}

impl Server {
    /// A server whose sessions close with their last client.
    pub fn new(launch: Launch) -> Arc<Self> {
        Self::with(launch, false)
    }

    /// A server whose sessions outlive their clients.
    pub fn persistent(launch: Launch) -> Arc<Self> {
        Self::with(launch, true)
    }

    fn with(launch: Launch, is_persistent: bool) -> Arc<Self> {
        Arc::new(Self { sessions: Arc::new(Registry::new(is_persistent)), launch, remote: None })
    }

    /// The same sessions, for a client on another machine whose access can be `revoked`.
    pub fn for_remote(&self, revoked: CancellationToken) -> Arc<Self> {
        Arc::new(Self { remote: Some(revoked), ..self.clone() })
    }

    pub fn sessions(&self) -> &Registry {
        &self.sessions
    }

    /// The client's end of a pipe to this server.
    pub fn connect(self: &Arc<Self>) -> Pipe {
        let (near, far) = Pipe::pair();
        tokio::spawn(self.clone().serve(far));
        near
    }

    /// Serves one client until it hangs up, and then lets go of its sessions.
    pub async fn serve(self: Arc<Self>, pipe: Pipe) {
        v1::serve(self, pipe).await;
    }

    /// Ends every turn and process, for a server that is told to stop.
    pub async fn close_all(&self) {
        self.sessions.close_all().await;
    }
}
