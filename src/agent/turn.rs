//! The loop: ask the model, run the tools, take steering, repeat.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::repetition::{Repeats, Repetition};
use super::{Session, Setup};
use crate::customize::AgentProfile;
use crate::customize::hooks::{HookEvent, Outcome};
use crate::journal::{Event, Prompt, Severity};
use crate::model::{Assistant, Finish};

/// A hook that never lets the turn end must not spend the user's money for ever.
const MAX_HOOK_CONTINUATIONS: u32 = 8;

/// A session's right to act. The caller sees to it that only one at a time changes the history.
#[derive(Clone)]
pub struct Turn {
    pub session: Arc<Session>,
    pub setup: Arc<Setup>,
    pub cancel: CancellationToken,
    pub(super) profile: Option<AgentProfile>,
    /// Why a hook wants the turn to end.
    pub(super) halt: Arc<Mutex<Option<String>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Done,
    Cancelled,
    MaxTokens,
    Refusal,
    MaxSteps,
    TokenBudget,
    Repetition,
    Blocked,
}

impl Turn {
    pub(super) fn new(session: Arc<Session>, setup: Arc<Setup>, cancel: CancellationToken) -> Self {
        Self {
            profile: session.profile().ok().flatten(),
            session,
            setup,
            cancel,
            halt: Arc::default(),
        }
    }

    /// However the turn ends, the journal is left with nothing open.
    pub async fn run(&self, prompt: Prompt) -> Result<Stop> {
        self.session.take_steering(true);
        let stop = self.until_cancelled(self.converse(prompt)).await;
        self.session.take_steering(false);
        let settled = self.session.settle().and_then(|()| self.session.read_inbox());
        let stop = stop.unwrap_or(Ok(Stop::Cancelled))?;
        settled.map(|()| stop)
    }

    /// A cancel polls `work` once more, so that a tool can hand over what it has so far.
    pub async fn until_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.cancel.cancelled() => None,
        }
    }

    pub(super) async fn fire(&self, event: HookEvent<'_>) -> Outcome {
        self.session.fire(&self.setup, Some(self), event).await
    }

    async fn converse(&self, prompt: Prompt) -> Result<Stop> {
        // The last turn could not, if the disk was full.
        self.session.settle()?;
        if let Some(reason) = self.submit(prompt).await? {
            return self.stop(Stop::Blocked, format!("A hook blocked the prompt: {reason}"));
        }
        self.setup.mcp.wait_until_ready().await;
        let (mut repetition, mut steps, mut continuations) = (Repetition::default(), 0, 0);
        loop {
            if let Some(stop) = self.limit_reached(steps)? {
                return Ok(stop);
            }
            steps += 1;
            self.session.frontend.caught_up().await;
            self.session.read_inbox()?;
            let (reply, finish) = self.ask_model().await?;

            if reply.calls().next().is_some() {
                let results = self.run_calls(&reply).await?;
                match repetition.observe(&reply, &results) {
                    Repeats::No => {}
                    Repeats::Warn(warning) => self.session.post(Event::context(warning)),
                    Repeats::Stop => {
                        return self.stop(
                            Stop::Repetition,
                            "Stopped: the model kept repeating the same calls.",
                        );
                    }
                }
            } else if finish == Finish::Length {
                return self
                    .stop(Stop::MaxTokens, "The reply was cut off at the model's output limit.");
            } else if finish == Finish::Refusal {
                return self.stop(Stop::Refusal, "The model declined to answer.");
            } else if continuations < MAX_HOOK_CONTINUATIONS
                && self.hook_wants_more(&reply, continuations > 0).await
            {
                continuations += 1;
            } else if self.session.try_finish() {
                if reply.text().trim().is_empty() {
                    self.session.warn("The model ended its turn without an answer.");
                }
                return Ok(Stop::Done);
            }
        }
    }

    fn limit_reached(&self, steps: u64) -> Result<Option<Stop>> {
        let halt = self.halt.lock().take();
        let stop = if self.cancel.is_cancelled() {
            Stop::Cancelled
        } else if let Some(reason) = halt {
            self.stop(Stop::Blocked, format!("A hook stopped the turn: {reason}"))?
        } else if let Some(limit) = reached(self.setup.config.settings.max_steps, steps) {
            self.stop(
                Stop::MaxSteps,
                format!(
                    "Stopped at the step limit of {limit} (--max-steps). Prompt again to go on."
                ),
            )?
        } else if let Some(limit) = self.spent_budget() {
            let reason = format!(
                "Stopped at the budget of {limit} tokens (--token-budget). Prompt again to go on."
            );
            self.stop(Stop::TokenBudget, reason)?
        } else {
            return Ok(None);
        };
        Ok(Some(stop))
    }

    pub(super) fn spent_budget(&self) -> Option<u64> {
        reached(
            self.setup.config.settings.token_budget,
            self.session.project.tally.lock().usage.total(),
        )
    }

    async fn hook_wants_more(&self, reply: &Assistant, continued: bool) -> bool {
        let response = &reply.text();
        let event = match &self.session.delegate {
            Some(profile) => HookEvent::SubagentStop { agent: &profile.name, continued, response },
            None => HookEvent::Stop { continued, response },
        };
        let outcome = self.fire(event).await;
        let reason = outcome.blocked.filter(|_| outcome.halt.is_none());
        reason.map(|reason| self.session.post(Event::context(reason))).is_some()
    }

    fn stop(&self, stop: Stop, reason: impl Into<String>) -> Result<Stop> {
        self.session.notice(Severity::Warning, reason).map(|()| stop)
    }
}

/// The limit, once it is reached. Zero is no limit.
fn reached(limit: Option<u64>, used: u64) -> Option<u64> {
    limit.filter(|limit| (1..=used).contains(limit))
}
