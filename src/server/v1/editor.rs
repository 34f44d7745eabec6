//! A client's buffers and terminals, for the workspace.

use std::path::Path;
use std::sync::Arc;

use agent_client_protocol::JsonRpcRequest;
use anyhow::{Context, Result};
use async_trait::async_trait;

use super::Peer;
use crate::protocol::acp;
use crate::workspace::EDITOR_TIME_LIMIT;
use crate::workspace::files::EditorFiles;
use crate::workspace::process::{EditorTerminal, EditorTerminals};

#[derive(Clone)]
pub struct EditorClient {
    pub peer: Arc<Peer>,
    pub session: acp::SessionId,
}

impl EditorClient {
    /// A frozen editor must not hold up the turn.
    async fn request_promptly<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response> {
        let reply = tokio::time::timeout(EDITOR_TIME_LIMIT, self.peer.request(request)).await;
        // The daemon goes on without it, so that each later call does not wait as long again. But an
        // editor that may still carry out a write stays, so that its answer can be awaited.
        let is_writing = Arc::strong_count(&self.peer.writes) > 1;
        if reply.is_err() && self.peer.may_return && !is_writing {
            self.peer.disconnect();
        }
        reply.context("the editor does not answer")?
    }
}

#[async_trait]
impl EditorFiles for EditorClient {
    fn can_write(&self) -> bool {
        self.peer.can().writes_files
    }

    async fn read(&self, path: &Path) -> Result<String> {
        let request = acp::ReadTextFileRequest::new(self.session.clone(), path);
        Ok(self.request_promptly(request).await?.content)
    }

    /// The caller limits the wait, since it must go on listening for a late answer.
    async fn write(&self, path: &Path, text: &str) -> Result<()> {
        let request = acp::WriteTextFileRequest::new(self.session.clone(), path, text);
        let _writing = self.peer.writes.clone();
        self.peer.request(request).await.map(drop)
    }
}

#[async_trait]
impl EditorTerminals for EditorClient {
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
        let editor = self.clone();
        // In a task of its own, so that a terminal that arrives after a cancel is released too.
        let creating = tokio::spawn(async move {
            anyhow::Ok(Terminal { id: editor.request_promptly(request).await?.terminal_id, editor })
        });
        Ok(Box::new(creating.await??))
    }
}

struct Terminal {
    editor: EditorClient,
    id: acp::TerminalId,
}

#[async_trait]
impl EditorTerminal for Terminal {
    fn id(&self) -> &str {
        &self.id.0
    }

    async fn wait(&self) -> Result<()> {
        let EditorClient { peer, session } = &self.editor;
        peer.request(acp::WaitForTerminalExitRequest::new(session.clone(), self.id.clone()))
            .await?;
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let EditorClient { peer, session } = &self.editor;
        peer.request_and_forget(acp::ReleaseTerminalRequest::new(session.clone(), self.id.clone()));
    }
}
