//! One step's request: it is made to fit, streamed into the journal, and handed to a fallback
//! model if the provider stays down.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::LiveUpdate;
use super::agent::Agent;
use super::conversation::Conversation;
use super::turn::ReplySource;
use super::window::ContextWindow;
use crate::journal::{Entries, Event, Severity};
use crate::model::{
    self, Assistant, BlockContent, Failure, FailureKind, Finish, Model, Reply, ReplyListener,
    ReplyUpdate, Request,
};

/// Each recovery at least halves what is kept, so more would leave nothing.
const MAX_OVERFLOWS: u32 = 3;

pub struct Requester<'a> {
    pub agent: &'a Agent,
    pub window: ContextWindow<'a>,
    pub fallback_models: &'a [String],
}

#[async_trait]
impl ReplySource for Requester<'_> {
    async fn respond(&self) -> Result<(Arc<Assistant>, Finish)> {
        let mut fallbacks = self.fallback_models.iter();
        let mut overflows = 0;
        loop {
            let model = self.agent.model.current().await?;
            let failure = match self.send(&model).await? {
                Ok(reply) => return self.record(reply, &model),
                Err(failure) => failure,
            };
            let can_go_on = match failure.kind {
                FailureKind::Overflow { context } => {
                    overflows += 1;
                    self.agent.conversation.void_draft()?;
                    overflows <= MAX_OVERFLOWS
                        && self.window.recover_from_overflow(&model, context).await?
                }
                FailureKind::Unavailable => {
                    self.fall_back(&model, &failure, &mut fallbacks).await?
                }
                FailureKind::Unauthorized | FailureKind::NotConnected => {
                    // The user may store a new key before the next prompt.
                    self.agent.model.invalidate();
                    false
                }
                FailureKind::Other => false,
            };
            if !can_go_on {
                return Err(failure.into());
            }
        }
    }
}

impl Requester<'_> {
    /// The outer error is kit's own, and the inner one the provider's.
    async fn send(&self, model: &Model) -> Result<Result<Reply, Failure>> {
        let conversation = &self.agent.conversation;
        let (prefix, messages) = self.window.contents(model).await?;
        let request = Request {
            system: &prefix.system,
            tools: &prefix.tools,
            messages: &messages,
            cache_key: &conversation.id,
        };
        Ok(model.complete(&request, &mut StreamRecorder(conversation)).await)
    }

    fn record(&self, reply: Reply, model: &Model) -> Result<(Arc<Assistant>, Finish)> {
        let Reply { mut message, usage, finish } = reply;
        let conversation = &self.agent.conversation;
        make_call_ids_unique(&mut message, conversation.journal().entries());
        let message = Arc::new(message);
        self.agent.project.totals.add(usage);
        conversation.record(Event::Reply { message: message.clone(), usage, void: false })?;
        conversation.show_usage(model.info.context, (usage.input > 0).then(|| usage.total()));
        Ok((message, finish))
    }

    /// Switches to the next of `fallbacks` that can be used. False if there is none.
    async fn fall_back(
        &self,
        failed: &Model,
        failure: &Failure,
        fallbacks: &mut std::slice::Iter<'_, String>,
    ) -> Result<bool> {
        let conversation = &self.agent.conversation;
        for id in fallbacks {
            match self.agent.model.resolve(Some(id), None).await {
                Ok(model) if model.info.id() == failed.info.id() => {}
                Ok(model) => {
                    conversation.void_draft()?;
                    let notice = format!("{failure}\nSwitching to {}.", model.info.id());
                    conversation.record_notice(Severity::Warning, notice)?;
                    self.agent.model.substitute(model);
                    return Ok(true);
                }
                Err(error) => conversation.warn(&format!("Cannot fall back to {id}: {error:#}")),
            }
        }
        Ok(false)
    }
}

/// Some servers number their calls afresh in each reply, but cards and wires need unique ids.
fn make_call_ids_unique(message: &mut Assistant, entries: &Entries) {
    let mut in_this_reply = HashSet::new();
    for block in &mut message.blocks {
        let BlockContent::Call(call) = &mut block.content else { continue };
        if entries.has_call(&call.id)
            || call.id.is_empty()
            || !in_this_reply.insert(call.id.clone())
        {
            call.id = model::new_call_id();
        }
    }
}

/// Stores and shows a reply as it streams.
struct StreamRecorder<'a>(&'a Conversation);

#[async_trait]
impl ReplyListener for StreamRecorder<'_> {
    async fn on_update(&mut self, update: ReplyUpdate) -> Result<()> {
        let conversation = self.0;
        match update {
            ReplyUpdate::Chunk(chunk) => {
                // A client that subscribed between these two steps would get the chunk twice.
                let mut journal = conversation.journal();
                journal.stream(chunk.clone())?;
                conversation.frontend.update(LiveUpdate::Chunk(&chunk));
            }
            ReplyUpdate::Retrying { reason, wait } => {
                let (reason, seconds) = (reason.trim_end_matches('.'), wait.as_secs_f64());
                let mut notice = format!("{reason}. Trying again in {seconds:.1} s.");
                if !conversation.journal().draft().blocks.is_empty() {
                    notice += " The unfinished reply above is dropped.";
                }
                conversation.void_draft()?;
                conversation.record_notice(Severity::Warning, notice)?;
            }
            ReplyUpdate::Notice(text) => conversation.warn(&text),
        }
        conversation.frontend.caught_up().await;
        Ok(())
    }
}
