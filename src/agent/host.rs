//! The session, as its tools see it.

use std::sync::{Arc, Weak};

use anyhow::{Context as _, Result};
use async_trait::async_trait;

use super::{Live, Session, Turn};
use crate::journal::Event;
use crate::model::Part;
use crate::tools::{Context, Elicitation, Elicited, Host, Progress};
use crate::workspace::process::Confinement;

/// The most of one tool result that a model is shown.
pub const MAX_RESULT_BYTES: usize = 49_000;

/// MCP servers and jobs hold this for long, so it must not keep the session alive.
pub struct SessionHost(pub Weak<Session>);

impl SessionHost {
    fn session(&self) -> Result<Arc<Session>> {
        self.0.upgrade().context("the session has closed")
    }
}

#[async_trait]
impl Host for SessionHost {
    fn record(&self, event: Event) -> Result<()> {
        let session = self.session()?;
        // Undoing a turn takes back its subagents' changes too.
        let owner = session.project.root().filter(|_| matches!(event, Event::FileChange(_)));
        owner.unwrap_or(session).record(event)
    }

    async fn progress(&self, call_id: &str, progress: Progress) {
        let Ok(session) = self.session() else { return };
        // A journal that fails here fails the call's result too, which is reported.
        if let Progress::Output(text) | Progress::InTerminal(text) = &progress
            && session.journal().stream_output(call_id, text).is_err()
        {
            return;
        }
        session.frontend.live(Live::Progress { call_id, progress });
        session.frontend.caught_up().await;
    }

    async fn consult(&self, instruction: &str, material: Vec<Part>) -> Result<String> {
        self.session()?.consult(instruction, material).await
    }

    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited {
        match self.session() {
            Ok(session) if !session.project.is_unattended() => {
                session.frontend.elicit(call_id, request).await
            }
            _ => Elicited::Cancelled,
        }
    }
}

impl Turn {
    pub fn tool_context(&self) -> Context {
        let project = &self.session.project;
        Context {
            call_id: String::new(),
            workspace: project.workspace.clone(),
            files: self.session.files.clone(),
            processes: project.processes.clone(),
            policy: self.setup.policy.clone(),
            network: self.setup.config.network(),
            mode: project.mode(),
            confinement: Confinement::ReadOnly,
            max_bytes: MAX_RESULT_BYTES,
            cancel: self.cancel.clone(),
            host: Arc::new(SessionHost(Arc::downgrade(&self.session))),
        }
    }
}
