//! The loop: ask the model, run its calls, take steering, and repeat until there is a reason to stop.
//!
//! It reaches the model, the tools and the hooks through three small traits, so it can be read and
//! tested without them. `engine/runner.rs` puts the real ones in.

mod repetition;
#[cfg(test)]
mod tests;
mod totals;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use repetition::{Repeats, Repetition};
use tokio_util::sync::CancellationToken;
pub use totals::{TokenBudget, Totals, TurnTotals};

use super::conversation::Conversation;
use crate::journal::Severity;
use crate::model::{Assistant, Finish, ToolResult};

/// A hook that never lets the turn end must not spend the user's money for ever.
const MAX_HOOK_CONTINUATIONS: u32 = 8;

#[async_trait]
pub trait ReplySource: Sync {
    /// Gets the model's next reply to the conversation, and records it.
    async fn respond(&self) -> Result<(Arc<Assistant>, Finish)>;
}

#[async_trait]
pub trait CallRunner: Sync {
    /// Runs each call of a reply, and records its result.
    async fn run_calls(&self, reply: &Assistant) -> Result<Vec<Arc<ToolResult>>>;
}

#[async_trait]
pub trait TurnHooks: Sync {
    /// Why the turn must end, if a hook has said so since the last look.
    fn take_halt(&self) -> Option<String>;

    /// Why the model must go on after `answer`. `continued` says that it has been made to before.
    async fn reason_to_continue(&self, answer: &str, continued: bool) -> Option<String>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    Done,
    Cancelled,
    MaxTokens,
    Refusal,
    MaxSteps,
    TokenBudget,
    Repetition,
    Blocked,
}

pub struct Turn<'a> {
    pub conversation: &'a Conversation,
    pub model: &'a dyn ReplySource,
    pub gate: &'a dyn CallRunner,
    pub hooks: &'a dyn TurnHooks,
    pub cancel: &'a CancellationToken,
    /// Zero is no limit.
    pub max_steps: u64,
    pub budget: TokenBudget<'a>,
}

/// What the loop remembers from one step to the next.
#[derive(Default)]
struct Progress {
    steps: u64,
    hook_continuations: u32,
    repetition: Repetition,
}

impl Turn<'_> {
    /// The prompt is already in the conversation.
    pub async fn run(&self) -> Result<StopReason> {
        let mut progress = Progress::default();
        loop {
            if let Some(reason) = self.check_limits(progress.steps)? {
                return Ok(reason);
            }
            progress.steps += 1;
            if let Some(reason) = self.step(&mut progress).await? {
                return Ok(reason);
            }
        }
    }

    #[tracing::instrument(level = "debug", skip_all, fields(number = progress.steps))]
    async fn step(&self, progress: &mut Progress) -> Result<Option<StopReason>> {
        self.conversation.frontend.caught_up().await;
        self.conversation.record_inbox()?;
        let (reply, finish) = self.model.respond().await?;
        if reply.calls().next().is_some() {
            let results = self.gate.run_calls(&reply).await?;
            return self.after_calls(progress.repetition.observe(&reply, &results));
        }
        match finish {
            Finish::Complete => Ok(self.after_answer(&reply.text(), progress).await),
            Finish::Length => self
                .stop(StopReason::MaxTokens, "The reply was cut off at the model's output limit."),
            Finish::Refusal => self.stop(StopReason::Refusal, "The model declined to answer."),
        }
    }

    fn after_calls(&self, repeats: Repeats) -> Result<Option<StopReason>> {
        match repeats {
            Repeats::No => {}
            Repeats::Warn(warning) => self.conversation.inbox.post(warning),
            Repeats::Stop => {
                let notice = "Stopped: the model kept repeating the same calls.";
                return self.stop(StopReason::Repetition, notice);
            }
        }
        Ok(None)
    }

    /// An answer ends the turn, unless a hook or a steering message has more for the model.
    async fn after_answer(&self, answer: &str, progress: &mut Progress) -> Option<StopReason> {
        let continuations = progress.hook_continuations;
        if continuations < MAX_HOOK_CONTINUATIONS
            && let Some(reason) = self.hooks.reason_to_continue(answer, continuations > 0).await
        {
            self.conversation.inbox.post(reason);
            progress.hook_continuations += 1;
            return None;
        }
        if !self.conversation.inbox.close_unless_steered() {
            return None;
        }
        if answer.trim().is_empty() {
            self.conversation.warn("The model ended its turn without an answer.");
        }
        Some(StopReason::Done)
    }

    fn check_limits(&self, steps: u64) -> Result<Option<StopReason>> {
        let stop_at = |reason, limit: String| {
            self.stop(reason, &format!("Stopped at the {limit}. Prompt again to go on."))
        };
        if self.cancel.is_cancelled() {
            Ok(Some(StopReason::Cancelled))
        } else if let Some(reason) = self.hooks.take_halt() {
            self.stop(StopReason::Blocked, &format!("A hook stopped the turn: {reason}"))
        } else if (1..=steps).contains(&self.max_steps) {
            stop_at(StopReason::MaxSteps, format!("step limit of {} (--max-steps)", self.max_steps))
        } else if self.budget.is_spent() {
            let limit = format!("budget of {} tokens (--token-budget)", self.budget.limit);
            stop_at(StopReason::TokenBudget, limit)
        } else {
            Ok(None)
        }
    }

    fn stop(&self, reason: StopReason, notice: &str) -> Result<Option<StopReason>> {
        self.conversation.record_notice(Severity::Warning, notice)?;
        Ok(Some(reason))
    }
}
