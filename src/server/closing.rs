//! Letting go of sessions: when a client leaves, closes or deletes one, or the server stops.

use std::sync::Arc;

use anyhow::Result;

use super::{Hosted, Peer, Server};
use crate::journal::{Store, UnknownSession};
use crate::protocol::acp;

impl Server {
    /// A session that is already gone counts as deleted.
    pub(super) async fn delete_session(
        &self,
        id: &acp::SessionId,
    ) -> Result<acp::DeleteSessionResponse> {
        let mut store = Store::of_user(&self.launch.env);
        if let Ok(hosted) = self.hosted(id) {
            store = hosted.session.project.store.clone().unwrap_or(store);
            self.close(&hosted).await;
        }
        match store.delete(&id.0) {
            Err(error) if !error.is::<UnknownSession>() => Err(error),
            _ => Ok(acp::DeleteSessionResponse::new()),
        }
    }

    /// Takes a client out of a session. The last one to leave closes it.
    pub(super) async fn release(&self, hosted: &Arc<Hosted>, peer: &Arc<Peer>) {
        if hosted.audience.peers().iter().all(|other| Arc::ptr_eq(other, peer)) {
            self.close(hosted).await;
        }
        hosted.audience.detach(peer);
    }

    /// The client has gone without closing its sessions.
    pub(super) async fn leave(&self, peer: &Arc<Peer>) {
        peer.mark_gone();
        let mut sessions = self.all_hosted();
        if self.is_lasting {
            // Editors open sessions ahead of need, which nobody would come back to.
            sessions.retain(|it| {
                it.audience.detach(peer) && it.is_blank() && it.stored_journal().is_none()
            });
        }
        futures::future::join_all(sessions.iter().map(|hosted| self.release(hosted, peer))).await;
    }

    /// Ends every turn and process, for a server that is told to stop.
    pub async fn close_all(&self) {
        futures::future::join_all(self.all_hosted().iter().map(|hosted| self.close(hosted))).await;
    }

    pub(super) async fn close(&self, hosted: &Hosted) {
        let was_open = self.shared.sessions.lock().remove(&hosted.session.id).is_some();
        if was_open {
            hosted.close().await;
        }
    }
}
