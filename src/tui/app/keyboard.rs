//! Handles what the user does at the terminal: keys, pastes and changes of focus.

use std::time::Instant;

use anyhow::{Result, ensure};
use crossterm::event::KeyCode;
use tokio::sync::watch;

use super::App;
use crate::tui::composer::Query;
use crate::tui::composer::images::{self, Image, Protocol};
use crate::tui::keys::{Action, Key};
use crate::tui::setting::SettingKind;
use crate::tui::terminal::TerminalEvent;
use crate::tui::transcript::Entry;
use crate::tui::ui::Message;
use crate::tui::{commands, desktop, flows};

impl App {
    pub async fn on_terminal(&mut self, event: TerminalEvent) {
        let mut result = Ok(());
        self.sync_draft_state();
        match event {
            TerminalEvent::Key(event) => {
                self.status_message = None;
                self.last_active = Some(Instant::now());
                let key = self.keymap.press(event);
                result = self.on_key(key).await;
            }
            TerminalEvent::Paste(text) => self.on_paste(&text),
            TerminalEvent::Focus(has_focus) => self.last_active = has_focus.then(Instant::now),
            TerminalEvent::Background(colour) => self.background = Some(colour),
            TerminalEvent::Suspend => self.terminal.suspend(),
            TerminalEvent::Ended(signal) => self.exit = Some(Ok(128 + signal as u8)),
            TerminalEvent::Resized => {}
        }
        if let Err(error) = result {
            self.ui.report(&error);
        }
        self.restyle();
        self.complete();
    }

    async fn on_key(&mut self, key: Key) -> Result<()> {
        // Navigation works under any dialog, since a daemon asks again when the user returns.
        match key.action {
            Some(Action::Navigate(navigation)) => return self.navigate(navigation),
            _ if self.keymap.is_in_navigation_chord() => return Ok(()),
            _ => {}
        }
        let was_asking = self.dialogs.is_asking();
        if key.action != Some(Action::Suspend) && self.dialogs.press(key) {
            // Under a question, the keys that cancel the turn still do.
            match key.action {
                Some(Action::Interrupt | Action::Cancel) if was_asking => self.cancel(),
                _ if was_asking && key.code == KeyCode::Esc => {}
                _ => self.keymap.end_chord(),
            }
            return Ok(());
        }
        if self.composer.press_in_menu(key) {
            self.keymap.end_chord();
            return Ok(());
        }
        match key.action {
            Some(Action::Submit) if self.composer.continue_line() => {}
            Some(Action::Submit) => self.submit_input(),
            Some(Action::Steer) => {
                ensure!(
                    self.conversation.is_kit(),
                    "this agent cannot be steered; queue the message instead"
                );
                self.is_steering = !(self.is_steering && self.composer.is_empty());
                self.submit_input();
            }
            Some(Action::Cancel) => self.cancel(),
            Some(Action::Interrupt) => self.interrupt(),
            Some(Action::EndOfInput) if self.composer.is_empty() => self.exit = Some(Ok(0)),
            Some(Action::Up) if self.composer.is_empty() && !self.conversation.queue.is_empty() => {
                self.composer.restore(self.conversation.queue.pop_back())
            }
            Some(Action::ExternalEditor) => {
                let edited =
                    desktop::edit(&self.composer.text(), &self.env, &mut self.terminal).await?;
                self.composer.set_text(&edited);
            }
            Some(Action::SearchHistory) => {
                let prompts = self.composer.history.prompts()?.to_vec();
                self.ui.spawn(|ui| flows::choices::earlier_prompt(ui, prompts));
            }
            Some(Action::Messages) => self.browse_messages()?,
            Some(Action::Subagents) => {
                ensure!(self.conversation.is_kit(), "this agent does not show its subagents");
                self.in_session(|ui, handle| {
                    flows::subagents::inspect_picked(ui, handle, self.look)
                })?;
            }
            Some(Action::CycleThinking) => self.cycle(SettingKind::Thinking),
            Some(Action::CycleMode) => self.cycle(SettingKind::Mode),
            Some(Action::PasteImage) => {
                ensure!(self.takes_images(), "this agent takes no images");
                self.attach(|protocol| Image::from_pixels(&desktop::clipboard_image()?, protocol));
            }
            Some(Action::Extension(index)) => {
                if let Some(shortcut) = self.conversation.session.panel.shortcuts.get(index) {
                    self.submit(shortcut.command.clone().into());
                }
            }
            Some(Action::Suspend) => self.terminal.suspend(),
            Some(Action::Clear) => self.terminal.clear(),
            _ => self.composer.press(key)?,
        }
        Ok(())
    }

    fn on_paste(&mut self, text: &str) {
        if self.dialogs.paste(text) {
            return;
        }
        // After `!` or `/`, a path is an argument.
        let is_prose = !self.composer.text().starts_with(['!', '/']);
        match images::pasted_path(text, &self.transcript.cwd, &self.env) {
            Some(path) if is_prose && self.takes_images() => {
                self.attach(move |protocol| Image::read(&path, protocol))
            }
            _ => self.composer.paste(text),
        }
    }

    /// Keeps the completion menu in step with the text.
    pub(super) fn complete(&mut self) {
        let handle = self.conversation.ready();
        match (self.composer.query(handle.is_some()), handle.cloned()) {
            (Some(query @ Query::Command(_)), _) => {
                let items = commands::items(&self.conversation.session, self.conversation.is_kit());
                self.composer.offer(&query, items);
            }
            (Some(Query::Mention(query)), Some(handle)) => {
                self.ui.spawn(|ui| flows::paths::mentions(ui, handle, query));
            }
            _ => {}
        }
    }

    fn cancel(&mut self) {
        self.is_steering = false;
        self.conversation.cancel();
        self.transcript.cancel();
        self.restore_drafts(None);
    }

    fn interrupt(&mut self) {
        if !self.composer.is_empty() {
            self.composer.clear();
        } else if self.conversation.running_turn().is_some_and(|turn| !turn.is_cancelled) {
            self.cancel();
        } else {
            self.exit = Some(Ok(0));
        }
    }

    fn cycle(&mut self, kind: SettingKind) {
        match self.handle().and_then(|handle| Ok((handle, self.setting(kind)?))) {
            Ok((handle, setting)) => self.ui.spawn(|ui| flows::choices::cycle(ui, handle, setting)),
            Err(error) => self.status_message = Some(error.to_string()),
        }
    }

    fn browse_messages(&self) -> Result<()> {
        let messages = self.transcript.entries().filter(|e| !matches!(***e, Entry::Heading { .. }));
        let pages: Vec<_> = messages.map(|entry| vec![entry.clone()]).collect();
        ensure!(!pages.is_empty(), "there are no messages yet");
        self.ui.spawn(async move |ui| {
            ui.view("Message", watch::channel(pages).1).await;
            Ok(())
        });
        Ok(())
    }

    fn takes_images(&self) -> bool {
        let agent = self.conversation.agent.as_ref();
        agent.is_none_or(|agent| agent.info.agent_capabilities.prompt_capabilities.image)
    }

    fn attach(&self, load: impl FnOnce(Protocol) -> Result<Image> + Send + 'static) {
        let protocol = Protocol::of(&self.env);
        self.ui.spawn(async move |ui| {
            ui.send(Message::Attach(tokio::task::spawn_blocking(move || load(protocol)).await??));
            Ok(())
        });
    }
}
