//! Where a submitted message goes: to a command here, to the agent, or into the queue.

use anyhow::{Context, Result};

use super::App;
use crate::client::Start;
use crate::tui::commands::{self, Command};
use crate::tui::composer::Draft;
use crate::tui::conversation::Target;
use crate::tui::flows::{accounts, branches, choices, sessions, subagents};
use crate::tui::keys::Navigation;
use crate::tui::render::markdown;
use crate::tui::session::SessionHandle;
use crate::tui::setting::{Setting, SettingKind};
use crate::tui::transcript::Entry;
use crate::tui::ui::{Message, Ui};

impl App {
    pub(super) fn submit_input(&mut self) {
        let Some(draft) = self.composer.take() else { return };
        if std::mem::take(&mut self.is_steering) && self.conversation.running_turn().is_some() {
            self.conversation.steer(draft);
        } else {
            self.submit(draft);
        }
        if let Some(store) = self.composer.history.save() {
            self.ui.spawn(async move |_| tokio::task::spawn_blocking(store).await?);
        }
    }

    pub(super) fn submit(&mut self, draft: Draft) {
        let conversation = &mut self.conversation;
        let agent_command =
            commands::split(&draft.text).and_then(|(name, _)| conversation.session.command(name));
        let must_wait =
            conversation.turn.is_some() && !agent_command.is_some_and(|c| c.origin.immediate);
        let command = commands::parse(&draft.text, conversation.is_kit());
        let leaves = matches!(command, Some((Command::Quit | Command::Detach, _)));
        match command {
            _ if conversation.ready().is_none() && !leaves => conversation.queue.push_back(draft),
            Some((command, argument)) => {
                if let Err(error) = self.run(command, argument.into()) {
                    self.ui.report(&error);
                }
                for image in draft.images {
                    self.composer.attach(image);
                }
            }
            None if must_wait => conversation.queue.push_back(draft),
            None => {
                conversation.send(draft.clone());
                self.print(draft.into());
            }
        }
    }

    /// Submits what has waited for the session to open, or for the turn to end.
    pub(super) fn submit_queued(&mut self) {
        while self.conversation.ready().is_some()
            && self.conversation.turn.is_none()
            && let Some(draft) = self.conversation.queue.pop_front()
        {
            self.submit(draft);
        }
    }

    fn run(&mut self, command: Command, argument: String) -> Result<()> {
        let look = self.look;
        match command {
            Command::Choose(SettingKind::Model) if self.lacks_model() => self.offer_model(),
            Command::Choose(kind) => {
                let setting = self.setting(kind)?;
                self.in_session(|ui, handle| choices::setting(ui, handle, setting, argument))?;
            }
            Command::Theme => {
                self.ui.spawn(|ui| choices::theme(ui, self.env.clone(), self.palette, argument))
            }
            Command::Connect => {
                self.in_session(|ui, handle| accounts::connect(ui, handle, argument))?
            }
            Command::New => self.open(Target::new(Start::New, self.handle()?.cwd)),
            Command::Resume => {
                self.in_session(|ui, handle| sessions::resume(ui, handle, argument))?
            }
            Command::Tree => self.in_session(branches::tree)?,
            Command::Fork => self.in_session(branches::fork)?,
            Command::Subagents => {
                self.in_session(|ui, handle| subagents::inspect_latest(ui, handle, look))?
            }
            Command::KillSubagent => self.in_session(subagents::kill)?,
            Command::ClearQueue => self.conversation.queue.clear(),
            Command::Copy => {
                let reply =
                    self.transcript.entries().rfind(|entry| matches!(***entry, Entry::Reply(_)));
                self.ui.send(Message::Copy(reply.context("there is no reply to copy yet")?.text()));
            }
            Command::Shortcuts => {
                let keys = self.keymap.describe(&self.conversation.session.panel.shortcuts);
                self.print(Entry::Reply(markdown::table_of(["Keys", "Effect", "Name"], keys)));
            }
            Command::Help => {
                let items = commands::items(&self.conversation.session, self.conversation.is_kit());
                let records = items.into_iter().map(|item| [item.label, item.detail]).collect();
                self.print(Entry::Reply(markdown::table_of(["Command", "Effect"], records)));
            }
            Command::Detach => self.navigate(Navigation::Detach)?,
            Command::Quit => self.exit = Some(Ok(0)),
        }
        Ok(())
    }

    /// Starts a task that works with the open session.
    pub(super) fn in_session<F>(&self, task: impl FnOnce(Ui, SessionHandle) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let handle = self.handle()?;
        self.ui.spawn(|ui| task(ui, handle));
        Ok(())
    }

    pub(super) fn handle(&self) -> Result<SessionHandle> {
        self.conversation.ready().cloned().context("the session is still opening")
    }

    pub(super) fn setting(&self, kind: SettingKind) -> Result<Setting> {
        self.conversation.session.setting(kind).cloned().context(match kind {
            SettingKind::Model => "this agent offers no choice of model",
            SettingKind::Mode => "this agent has no modes",
            SettingKind::Thinking => "this model has no thinking levels",
            SettingKind::Sandbox => "this agent has no sandbox to choose",
        })
    }

    pub(super) fn lacks_model(&self) -> bool {
        let model = self.conversation.session.setting(SettingKind::Model);
        self.conversation.is_kit() && model.is_none_or(|model| model.choices.is_empty())
    }
}
