//! An agent, as its tools see it.

use std::sync::{Arc, Weak};

use anyhow::{Context as _, Result};
use async_trait::async_trait;

use super::LiveUpdate;
use super::agent::Agent;
use crate::journal::Event;
use crate::model::Part;
use crate::tools::{Elicitation, Elicited, Elicitor, Host, Progress};

/// A job can hold this for long, so it must not keep the agent alive.
pub struct ToolHost(pub Weak<Agent>);

impl ToolHost {
    fn agent(&self) -> Result<Arc<Agent>> {
        self.0.upgrade().context("the session has closed")
    }
}

#[async_trait]
impl Host for ToolHost {
    fn record(&self, event: Event) -> Result<()> {
        let agent = self.agent()?;
        match event {
            // Undoing a turn takes back its subagents' changes too.
            Event::FileChange(_) => agent.project.conversation.record(event),
            _ => agent.conversation.record(event),
        }
    }

    async fn progress(&self, call_id: &str, progress: Progress) {
        let Ok(agent) = self.agent() else { return };
        let conversation = &agent.conversation;
        // Output that cannot be stored is not shown. Storing the result will report the failure.
        if let Progress::Output(text) | Progress::InTerminal(text) = &progress
            && conversation.journal().stream_output(call_id, text).is_err()
        {
            return;
        }
        conversation.frontend.update(LiveUpdate::CallProgress { call_id, progress: &progress });
        conversation.frontend.caught_up().await;
    }

    async fn consult(&self, instruction: &str, material: Vec<Part>) -> Result<String> {
        let agent = self.agent()?;
        let config = agent.project.config();
        agent.model.consult(config.settings.utility_model.as_deref(), instruction, material).await
    }
}

#[async_trait]
impl Elicitor for ToolHost {
    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited {
        match self.agent() {
            Ok(agent) => agent.conversation.elicit(call_id, request).await,
            Err(_) => Elicited::Cancelled,
        }
    }
}
