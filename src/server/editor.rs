//! A client's buffers and terminals, for the workspace.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::JsonRpcRequest;
use anyhow::{Context, Result};
use async_trait::async_trait;

use super::Peer;
use super::audience::Audience;
use crate::protocol::acp;
use crate::workspace::Editor;
use crate::workspace::files::EditorFiles;
use crate::workspace::process::{EditorTerminal, EditorTerminals};

impl Editor for Audience {
    fn files(&self) -> Option<Arc<dyn EditorFiles>> {
        let peer = self.peers().into_iter().rfind(|peer| peer.can().reads_files)?;
        Some(Arc::new(self.desk_of(peer)))
    }

    fn terminals(&self) -> Option<Arc<dyn EditorTerminals>> {
        let peer = self.peers().into_iter().rfind(|peer| peer.can().terminals)?;
        Some(Arc::new(self.desk_of(peer)))
    }
}

impl Audience {
    fn desk_of(&self, peer: Arc<Peer>) -> Desk {
        Desk { peer, session: self.id.clone(), has_company: self.peers().len() > 1 }
    }
}

/// One client, as one session sees it.
#[derive(Clone)]
struct Desk {
    peer: Arc<Peer>,
    session: acp::SessionId,
    has_company: bool,
}

impl Desk {
    /// An editor that has frozen is dropped, rather than hold up the session's other clients.
    async fn ask_promptly<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response> {
        let patience = if self.has_company { Duration::from_secs(10) } else { Duration::MAX };
        let reply = tokio::time::timeout(patience, self.peer.request(request)).await;
        reply.inspect_err(|_| self.peer.mark_gone()).context("the editor does not answer")?
    }
}

#[async_trait]
impl EditorFiles for Desk {
    fn can_write(&self) -> bool {
        self.peer.can().writes_files
    }

    async fn read(&self, path: &Path) -> Result<String> {
        Ok(self
            .ask_promptly(acp::ReadTextFileRequest::new(self.session.clone(), path))
            .await?
            .content)
    }

    async fn write(&self, path: &Path, text: &str) -> Result<()> {
        self.peer
            .request(acp::WriteTextFileRequest::new(self.session.clone(), path, text))
            .await
            .map(drop)
    }
}

#[async_trait]
impl EditorTerminals for Desk {
    async fn create(
        &self,
        program: &Path,
        args: Vec<String>,
        cwd: &Path,
    ) -> Result<Box<dyn EditorTerminal>> {
        let request =
            acp::CreateTerminalRequest::new(self.session.clone(), program.to_string_lossy())
                .args(args)
                .cwd(cwd.to_owned());
        let desk = self.clone();
        // In a task of its own, so that a terminal that arrives after a cancel is released too.
        let creating = tokio::spawn(async move {
            anyhow::Ok(Terminal { id: desk.ask_promptly(request).await?.terminal_id, desk })
        });
        Ok(Box::new(creating.await??))
    }
}

struct Terminal {
    desk: Desk,
    id: acp::TerminalId,
}

#[async_trait]
impl EditorTerminal for Terminal {
    fn id(&self) -> &str {
        &self.id.0
    }

    async fn wait(&self) -> Result<()> {
        self.desk
            .peer
            .request(acp::WaitForTerminalExitRequest::new(
                self.desk.session.clone(),
                self.id.clone(),
            ))
            .await
            .map(drop)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.desk.peer.request_and_forget(acp::ReleaseTerminalRequest::new(
            self.desk.session.clone(),
            self.id.clone(),
        ));
    }
}
