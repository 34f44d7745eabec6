//! The context window: what the model is sent, and how room is made in it. Old tool output goes
//! first, and then a summary replaces the older steps. The journal keeps everything.

mod prefix;
mod summary;
pub mod view;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
pub use prefix::PrefixBuilder;
use summary::OlderSteps;
use view::{BYTES_PER_TOKEN, ContextUse, View};

use super::agent::Agent;
use super::hooks::HookRunner;
use super::turn::TokenBudget;
use crate::config::Approval;
use crate::customize::hooks::HookEvent;
use crate::journal::{Entries, EntryId, Event, Prefix, Severity};
use crate::model::{Message, Model, Part};

pub struct ContextWindow<'a> {
    pub agent: &'a Agent,
    pub prefix: PrefixBuilder<'a>,
    pub hooks: &'a HookRunner,
    pub budget: TokenBudget<'a>,
}

impl ContextWindow<'_> {
    /// What to send in the next request, with room left for the reply.
    pub async fn contents(&self, model: &Model) -> Result<(Arc<Prefix>, Vec<Message>)> {
        let mut prefix = self.prefix.current(model)?;
        if self.make_room(model).await? {
            prefix = self.prefix.current(model)?;
        }
        self.announce_plan_mode()?;
        Ok((prefix, View::of(self.agent.conversation.journal().entries()).messages()))
    }

    pub fn usage(&self) -> ContextUse {
        View::of(self.agent.conversation.journal().entries()).context_use()
    }

    /// Summarises the whole conversation, as the user has asked. False if there is none.
    pub async fn compact(&self, focus: &str) -> Result<bool> {
        self.summarise(&*self.agent.model.current().await?, 0, Some(focus)).await
    }

    /// The provider has refused a request as too long, and may have `named` the true window.
    /// False if there is nothing left to give up.
    pub async fn recover_from_overflow(&self, model: &Model, named: Option<u64>) -> Result<bool> {
        let used = self.usage().total;
        let mut smaller = model.clone();
        smaller.info.context = named.unwrap_or(used.max(4_096)).min(model.info.context);
        if named.is_some_and(|window| window < model.info.context) {
            self.agent.model.substitute(Arc::new(smaller.clone()));
        }
        let room = smaller.info.context.min(used);
        Ok(self.prune(room, room / 2)? || self.summarise(&smaller, room / 8, None).await?)
    }

    /// Compacts if the next reply might not fit, and says whether it did.
    async fn make_room(&self, model: &Model) -> Result<bool> {
        let window = model.info.context;
        let limit = window - (window / 5).min(32_000);
        if self.usage().total <= limit {
            return Ok(false);
        }
        Ok(self.prune(window, limit * 2 / 3)? || self.summarise(model, window / 6, None).await?)
    }

    /// Drops the output of all but the latest calls, if that alone gets down to `target` tokens.
    fn prune(&self, window: u64, target: u64) -> Result<bool> {
        let conversation = &self.agent.conversation;
        let Some(before) = prune_point(conversation.journal().entries(), window, target) else {
            return Ok(false);
        };
        tracing::debug!(before, "dropping old tool output");
        conversation.record(Event::Pruned { before })?;
        self.agent.files.forget_seen();
        conversation.record_notice(Severity::Info, "Dropped old tool output to make room.")?;
        Ok(true)
    }

    /// Keeps about `keep` tokens of the latest steps as they are. `focus` is given if the user asked.
    #[tracing::instrument(level = "debug", skip_all)]
    async fn summarise(&self, model: &Model, keep: u64, focus: Option<&str>) -> Result<bool> {
        let (conversation, window) = (&self.agent.conversation, model.info.context);
        let was = self.usage().total;
        let Some(older) = OlderSteps::of(conversation.journal().entries(), keep, window) else {
            return Ok(false);
        };
        // When the prompt and instructions alone fill the window, a summary would gain nothing.
        if focus.is_none() && older.replaced_bytes < was.min(window) * BYTES_PER_TOKEN / 8 {
            return Ok(false);
        }
        let outcome = self.hooks.fire(HookEvent::PreCompact { focus }).await;
        if let Some(reason) = outcome.halt.or(outcome.blocked) {
            bail!("a hook blocked compaction: {reason}");
        }
        conversation.inform("Summarising the conversation to make room…");
        let notes = older.summarise(&self.agent.model, model, focus.unwrap_or(""), self.budget);
        let notes = notes.await.context(
            "cannot compact, so the history is as it was (try /compact, another /model, or /new)",
        )?;

        conversation.record(older.replace_with(&notes))?;
        self.agent.files.forget_seen();
        self.prefix.renew(model)?;
        let now = self.usage().total;
        let notice = format!("Compacted the conversation from about {was} tokens to {now}.");
        conversation.record_notice(Severity::Info, notice)?;
        conversation.show_usage(window, None);
        Ok(true)
    }

    /// The model hears of plan mode in a message, so that the prefix can stay as it is.
    fn announce_plan_mode(&self) -> Result<()> {
        let conversation = &self.agent.conversation;
        let is_on = self.agent.project.mode().approval == Approval::Plan;
        // The two differ when a summary has replaced the note.
        let is_told = View::of(conversation.journal().entries()).is_told_to_plan();
        if is_on == is_told && is_on == conversation.journal().entries().choices().plan_mode {
            return Ok(());
        }
        let note = match (is_on, &self.agent.subagent) {
            (true, None) => {
                "Plan mode is on: explore, change nothing, and end with a plan for the user to approve."
            }
            (true, Some(_)) => "Plan mode is on: do your task, but change nothing.",
            (false, _) => "Plan mode is off: you may make changes now.",
        };
        let parts = [Part::Text(note.into())].into();
        conversation.record(Event::Context { parts, pinned: false, plan_mode: Some(is_on) })
    }
}

/// About how many bytes of text fit in this many tokens.
pub fn bytes_in(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(BYTES_PER_TOKEN)).unwrap_or(usize::MAX)
}

/// The entry before which tool output could go, if that would get down to `target` tokens.
fn prune_point(entries: &Entries, window: u64, target: u64) -> Option<EntryId> {
    let mut view = View::of(entries);
    let was = view.context_use();
    let latest_reply = view.entries.iter().rfind(|it| matches!(it.event, Event::Reply { .. }));
    view.pruned_before = summary::recent_from(&view, window / 5)
        .unwrap_or(EntryId::MAX)
        .min(latest_reply.map_or(0, |entry| entry.id));
    let saved = was.tool_output.saturating_sub(view.context_use().tool_output);
    (saved > 0 && was.total.saturating_sub(saved) <= target).then_some(view.pruned_before)
}
