//! One step's request: it is made to fit, streamed into the journal, and handed to a fallback
//! model if the provider stays down.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::history::View;
use super::{Live, Session, Turn};
use crate::journal::{Event, Severity};
use crate::model::{
    self, Assistant, BlockContent, Failure, FailureKind, Finish, Model, Reply, ReplyListener,
    ReplyUpdate, Request,
};

/// Each one at least halves what is kept, so more would leave nothing.
const MAX_OVERFLOWS: u32 = 3;

impl Turn {
    pub(super) async fn ask_model(&self) -> Result<(Arc<Assistant>, Finish)> {
        let mut fallbacks = self.setup.config.settings.fallback_models.iter();
        let mut overflows = 0;
        loop {
            let model = self.session.model().await?;
            let failure = match self.send(&model).await? {
                Ok(reply) => return self.accept(reply, &model),
                Err(failure) => failure,
            };
            let can_go_on = match failure.kind {
                FailureKind::Overflow { context } => {
                    overflows += 1;
                    self.session.keep_draft(true)?;
                    overflows <= MAX_OVERFLOWS
                        && self.recover_from_overflow(&model, context).await?
                }
                FailureKind::Unavailable => {
                    self.fall_back(&model, &failure, &mut fallbacks).await?
                }
                FailureKind::Unauthorized | FailureKind::NotConnected => {
                    // The user may store a new key before the next prompt.
                    self.session.forget_model();
                    false
                }
                FailureKind::Other => false,
            };
            if !can_go_on {
                return Err(failure.into());
            }
        }
    }

    async fn send(&self, model: &Model) -> Result<Result<Reply, Failure>> {
        let mut prefix = self.prefix(model)?;
        if self.make_room(model).await? {
            prefix = self.prefix(model)?;
        }
        self.announce_mode()?;
        let messages = View::of(self.session.journal().entries()).messages();
        let request = Request {
            system: &prefix.system,
            tools: &prefix.tools,
            messages: &messages,
            cache_key: &self.session.id,
        };
        tracing::debug!(model = model.info.id(), messages = messages.len(), "asking the model");
        Ok(model.complete(&request, &mut Relay(&self.session)).await)
    }

    fn accept(
        &self,
        Reply { mut message, usage, finish }: Reply,
        model: &Model,
    ) -> Result<(Arc<Assistant>, Finish)> {
        self.make_ids_unique(&mut message);
        let message = Arc::new(message);
        self.session.project.tally.lock().usage += usage;
        self.session.record(Event::Reply { message: message.clone(), usage, void: false })?;
        self.session
            .show_usage(model.info.context, Some(usage.total()).filter(|_| usage.input > 0));
        Ok((message, finish))
    }

    /// Some servers number their calls afresh in each reply; cards and wires need unique ids.
    fn make_ids_unique(&self, message: &mut Assistant) {
        let journal = self.session.journal();
        let mut in_this_reply = HashSet::new();
        for block in &mut message.blocks {
            let BlockContent::Call(call) = &mut block.content else { continue };
            if journal.entries().has_call(&call.id)
                || call.id.is_empty()
                || !in_this_reply.insert(call.id.clone())
            {
                call.id = model::new_call_id();
            }
        }
    }

    async fn fall_back(
        &self,
        failed: &Model,
        failure: &Failure,
        fallbacks: &mut std::slice::Iter<'_, String>,
    ) -> Result<bool> {
        for id in fallbacks {
            match self.session.resolve(Some(id), None).await {
                Ok(model) if model.info.id() == failed.info.id() => {}
                Ok(model) => {
                    self.session.keep_draft(true)?;
                    self.session.notice(
                        Severity::Warning,
                        format!("{failure}\nSwitching to {}.", model.info.id()),
                    )?;
                    self.session.substitute(model);
                    return Ok(true);
                }
                Err(error) => self.session.warn(&format!("Cannot fall back to {id}: {error:#}")),
            }
        }
        Ok(false)
    }
}

impl Session {
    /// Without the provider's `count`, shows an estimate.
    pub fn show_usage(&self, window: u64, count: Option<u64>) {
        let journal = self.journal();
        let used = count.unwrap_or_else(|| View::of(journal.entries()).context_use().total);
        self.frontend.live(Live::Usage { used, window, cost: journal.entries().usage().cost });
    }
}

struct Relay<'a>(&'a Session);

#[async_trait]
impl ReplyListener for Relay<'_> {
    async fn on_update(&mut self, progress: ReplyUpdate) -> Result<()> {
        let session = self.0;
        match progress {
            ReplyUpdate::Chunk(chunk) => {
                let mut journal = session.journal();
                journal.stream(chunk.clone())?;
                session.frontend.live(Live::Chunk(&chunk));
            }
            ReplyUpdate::Retrying { reason, wait } => {
                let is_partial = !session.journal().draft().blocks.is_empty();
                let dropped =
                    if is_partial { " The unfinished reply above is dropped." } else { "" };
                session.keep_draft(true)?;
                let (reason, seconds) = (reason.trim_end_matches('.'), wait.as_secs_f64());
                session.notice(
                    Severity::Warning,
                    format!("{reason}. Trying again in {seconds:.1} s.{dropped}"),
                )?;
            }
            ReplyUpdate::Notice(text) => session.warn(&text),
        }
        session.frontend.caught_up().await;
        Ok(())
    }
}
