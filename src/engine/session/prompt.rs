//! A prompt's way in: it waits its turn, the project is loaded, and it is run as a
//! `!command`, a slash command or a turn. A finished plan is then offered to be carried out.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use async_trait::async_trait;

use super::Session;
use super::queue::Ticket;
use crate::engine::attachments::AttachmentReader;
use crate::engine::commands::{self, CommandContext, CommandResult, Timing};
use crate::engine::frontend::Frontend;
use crate::engine::runner::Runner;
use crate::engine::turn::TurnTotals;
use crate::engine::{ClientId, Input, LiveUpdate, StopReason, plan, trust};
use crate::journal::{Prompt, Severity};

/// The client that sent a prompt.
#[async_trait]
pub trait Sender: Send + Sync {
    fn client(&self) -> ClientId;

    /// Returns if and when the client takes the prompt back.
    async fn withdrawn(&self);

    /// Keeps open a session that a command has made, and that is not stored.
    fn keep_open(&self, session: Arc<Session>);

    /// Moves the client to a session that a command has made. False if it cannot be moved.
    fn switch_to(&self, session_id: &str) -> bool;
}

pub struct PromptOutcome {
    pub reason: StopReason,
    pub totals: TurnTotals,
    pub model: Option<String>,
}

pub(super) struct PromptTask {
    pub session: Arc<Session>,
    pub ticket: Ticket,
    pub sender: Box<dyn Sender>,
}

impl PromptTask {
    pub async fn run(self, input: Input) -> Result<PromptOutcome> {
        let mut work = Box::pin(self.wait_and_handle(input));
        let ended = tokio::select! {
            biased;
            ended = &mut work => ended,
            () = self.sender.withdrawn() => {
                self.ticket.cancel.cancel();
                work.await
            }
        };
        match ended {
            Ok((reason, totals)) => {
                Ok(PromptOutcome { reason, totals, model: self.session.agent.model.id() })
            }
            Err(error) => {
                self.tell_others_of(&error);
                Err(error)
            }
        }
    }

    async fn wait_and_handle(&self, input: Input) -> Result<(StopReason, TurnTotals)> {
        let Session { agent, subscribers, queue, .. } = &*self.session;
        if commands::timing(&input) == Timing::Immediate {
            let runner = Runner::load(agent, self.ticket.cancel.clone()).await?;
            return Ok((self.handle(runner, input).await?, TurnTotals::default()));
        }
        let Some(_running) = queue.wait(&self.ticket).await else {
            return Ok((StopReason::Cancelled, TurnTotals::default()));
        };
        subscribers.set_working(true);
        let reason = async { self.handle(self.prepare().await?, input).await }.await;
        subscribers.set_working(false);
        let totals = agent.project.totals.take();
        Ok((
            if self.ticket.cancel.is_cancelled() { StopReason::Cancelled } else { reason? },
            totals,
        ))
    }

    /// Loads the project, asking for the user's trust if need be.
    async fn prepare(&self) -> Result<Runner> {
        let Session { agent, subscribers, has_been_prompted, .. } = &*self.session;
        let mut runner = Runner::load(agent, self.ticket.cancel.clone()).await?;
        // An editor may have dropped the list that it was sent just after the session opened.
        if !has_been_prompted.swap(true, Ordering::Relaxed) && !agent.project.is_unattended() {
            subscribers.update(LiveUpdate::CommandsChanged);
        }
        trust::ask_if_needed(&mut runner).await?;
        Ok(runner)
    }

    async fn handle(&self, runner: Runner, input: Input) -> Result<StopReason> {
        let mut context =
            CommandContext { runner, sender: &*self.sender, queue: &self.session.queue };
        if let Some(command) = input.shell_command() {
            commands::run_shell(&context, command).await?;
            return Ok(StopReason::Done);
        }
        let prompt = match commands::timing(&input) {
            Timing::Uninterruptible => to_prompt(&mut context, input).await?,
            _ => {
                let work = self.ticket.cancel.run_until_cancelled(to_prompt(&mut context, input));
                work.await.transpose()?.flatten()
            }
        };
        let Some(prompt) = prompt else { return Ok(StopReason::Done) };

        let (runner, author) = (&context.runner, Some(self.sender.client()));
        let reason = runner.run(prompt, author).await?;
        if reason == StopReason::Done && plan::is_accepted(runner).await? {
            return runner.run(Prompt::text("Carry out the plan."), author).await;
        }
        Ok(reason)
    }

    /// The sender gets the error as its reply. If it has gone, whoever comes later must be told.
    fn tell_others_of(&self, error: &anyhow::Error) {
        let (failure, sender) = (format!("The turn failed: {error:#}"), self.sender.client());
        if self.session.clients().contains(&sender) {
            self.session.subscribers.warn(&failure, |client| client != sender);
        } else {
            let _ = self.session.agent.conversation.record_notice(Severity::Warning, failure);
        }
    }
}

/// Runs the slash command that the input begins with, if any, and reads the attachments. `None` if
/// the command leaves nothing to send to the model.
async fn to_prompt(context: &mut CommandContext<'_>, input: Input) -> Result<Option<Prompt>> {
    let typed = input.leading_text();
    let (expansion, pinned) = match commands::dispatch(context, typed).await? {
        None => (None, false),
        Some(CommandResult::Prompt { parts, pinned }) => (Some(parts), pinned),
        Some(CommandResult::Answer(answer)) => return context.record(typed, answer).map(|()| None),
        Some(CommandResult::Recorded) => return Ok(None),
    };
    let prompt = AttachmentReader::new(&context.runner).read(input, expansion).await?;
    Ok(Some(Prompt { pinned, ..prompt }))
}
