//! Runs an agent's turns: it builds the loop's parts, takes the prompt in, and leaves the journal
//! with nothing open however the turn ends.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::agent::Agent;
use super::gate::Gate;
use super::request::Requester;
use super::setup::Setup;
use super::turn::{TokenBudget, Turn};
use super::window::{ContextWindow, PrefixBuilder};
use super::{ClientId, LiveUpdate, StopReason, title};
use crate::journal::{Event, Prompt, Property, Severity};
use crate::policy::trust::Inspection;

/// An agent with one loaded setup, and the means to cancel what it does with it.
pub struct Runner {
    pub agent: Arc<Agent>,
    pub setup: Arc<Setup>,
    pub gate: Arc<Gate>,
    pub cancel: CancellationToken,
}

impl Runner {
    pub fn new(agent: Arc<Agent>, setup: Arc<Setup>, cancel: CancellationToken) -> Self {
        let gate = Gate::new(agent.clone(), setup.clone(), cancel.clone());
        Self { agent, setup, gate, cancel }
    }

    /// Waits for the project's setup. It asks nothing, so it may lack an untrusted project's files.
    pub async fn load(agent: &Arc<Agent>, cancel: CancellationToken) -> Result<Self> {
        Ok(Self::new(agent.clone(), agent.project.setup().await?, cancel))
    }

    /// Reads the settings, and all that users add, afresh.
    pub async fn reload(&mut self, trusted: Option<Inspection>) -> Result<()> {
        let setup = self.agent.project.reload(trusted).await?;
        *self = Self::new(self.agent.clone(), setup, self.cancel.clone());
        self.agent.model.invalidate();
        self.agent.conversation.frontend.update(LiveUpdate::OptionsChanged);
        self.agent.conversation.frontend.update(LiveUpdate::CommandsChanged);
        Ok(())
    }

    pub fn window(&self) -> ContextWindow<'_> {
        ContextWindow {
            agent: &self.agent,
            prefix: PrefixBuilder {
                agent: &self.agent,
                setup: &self.setup,
                tools: &self.gate.tools,
            },
            hooks: &self.gate.hooks,
            budget: self.budget(),
        }
    }

    /// Runs one turn. `author` is the client that sent the prompt.
    #[tracing::instrument(name = "turn", level = "debug", skip_all, fields(id = self.agent.conversation.id))]
    pub async fn run(&self, prompt: Prompt, author: Option<ClientId>) -> Result<StopReason> {
        let conversation = &self.agent.conversation;
        conversation.inbox.open_to_steering();
        let ended = self.until_cancelled(self.submit_and_loop(prompt, author)).await;
        conversation.inbox.close_to_steering();
        let recorded = conversation.record_unfinished().and_then(|()| conversation.record_inbox());
        let reason = ended.unwrap_or(Ok(StopReason::Cancelled))?;
        tracing::debug!(?reason, "the turn ended");
        recorded.map(|()| reason)
    }

    /// A cancel polls `work` once more, so that a tool can hand over what it has so far.
    pub async fn until_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.cancel.cancelled() => None,
        }
    }

    async fn submit_and_loop(
        &self,
        mut prompt: Prompt,
        author: Option<ClientId>,
    ) -> Result<StopReason> {
        let conversation = &self.agent.conversation;
        // A full disk may have kept the previous turn from recording its end.
        conversation.record_unfinished()?;
        // With no model, the prompt must stay out of the history: the user will send it again.
        let model = self.agent.model.current().await?;
        if let Some(reason) = self.gate.hooks.check_prompt(&mut prompt).await {
            let notice = format!("A hook blocked the prompt: {reason}");
            conversation.record_notice(Severity::Warning, notice)?;
            return Ok(StopReason::Blocked);
        }
        let first_prompt = conversation.title().is_none().then(|| prompt.as_typed());
        conversation.record_from(Event::Prompt(prompt), author)?;
        self.agent.model.record_unless_fallback(&model)?;
        if let Some(text) = first_prompt {
            if let Some(profile) = self.agent.profile(&self.setup)? {
                conversation.set(Property::Agent(profile.name))?;
            }
            title::set_from_prompt(&self.agent, text)?;
        }
        self.setup.mcp.wait_until_ready().await;

        let settings = &self.setup.config.settings;
        let turn = Turn {
            conversation,
            model: &Requester {
                agent: &self.agent,
                window: self.window(),
                fallback_models: &settings.fallback_models,
            },
            gate: &*self.gate,
            hooks: &*self.gate.hooks,
            cancel: &self.cancel,
            max_steps: settings.max_steps.unwrap_or(0),
            budget: self.budget(),
        };
        turn.run().await
    }

    fn budget(&self) -> TokenBudget<'_> {
        let limit = self.setup.config.settings.token_budget.unwrap_or(0);
        TokenBudget { limit, totals: &self.agent.project.totals }
    }
}
