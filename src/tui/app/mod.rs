//! The UI's state, and its handlers: `keyboard` takes what the user does, `agent` what the agent
//! sends, `tasks` what running work reports, `commands` what is submitted, and `daemon` the moves
//! between a daemon's sessions. `view` draws.

mod agent;
mod commands;
mod daemon;
mod keyboard;
mod tasks;
mod view;

use std::time::{Duration, Instant};

use super::composer::{Composer, Draft, History};
use super::conversation::Conversation;
use super::dialogs::Dialogs;
use super::keys::Keymap;
use super::render::Look;
use super::terminal::Terminal;
use super::theme::{Palette, Rgb};
use super::transcript::{Entry, Severity, Transcript};
use super::ui::Ui;
use crate::base::{Environment, text};
use crate::client::Inbox;
use crate::config::Settings;

/// A user who has not touched a key for this long may be looking elsewhere.
const AWAY_AFTER: Duration = Duration::from_secs(10);

pub struct App {
    pub terminal: Terminal,
    pub conversation: Conversation,
    pub inbox: Option<Inbox>,
    transcript: Transcript,
    composer: Composer,
    dialogs: Dialogs,
    keymap: Keymap,
    palette: Palette,
    /// The terminal's background, once it has told it.
    background: Option<Rgb>,
    look: Look,
    env: Environment,
    ui: Ui,
    /// Stands in for the status line until the next key.
    status_message: Option<String>,
    /// The next message goes into the running turn.
    is_steering: bool,
    /// When the last key was pressed. `None` if the terminal has lost the focus since.
    last_active: Option<Instant>,
    /// Dropping it closes the offer to set up a model, as when kit finds a local server after all.
    model_offer: Option<tokio_util::sync::DropGuard>,
    /// The user is leaving a session that is to go on.
    pub is_detaching: bool,
    /// Set when it is time to leave: the exit code, or what went wrong.
    pub exit: Option<anyhow::Result<u8>>,
}

impl App {
    pub fn new(
        terminal: Terminal,
        conversation: Conversation,
        settings: &Settings,
        env: Environment,
        cwd: std::path::PathBuf,
        ui: Ui,
    ) -> Self {
        let mut keymap = Keymap::default();
        let mut problems = keymap.rebind(&settings.keys);
        let mut palette = Palette::default();
        match settings.theme.as_ref().map(|theme| Palette::load(theme, &env)) {
            Some(Ok(loaded)) => palette = loaded,
            Some(Err(problem)) => problems.push(problem),
            None => {}
        }
        for problem in problems {
            ui.notify(Severity::Warning, format!("{problem:#}"));
        }
        let history = History::new(env.data_dir().join("history.jsonl"), !settings.no_session);
        let mut app = Self {
            look: terminal.look(&palette, None),
            terminal,
            conversation,
            transcript: Transcript::new(cwd),
            composer: Composer::new(history),
            dialogs: Dialogs::default(),
            keymap,
            palette,
            background: None,
            env,
            ui,
            status_message: None,
            is_steering: false,
            last_active: Some(Instant::now()),
            model_offer: None,
            inbox: None,
            is_detaching: false,
            exit: None,
        };
        app.print_heading(concat!("kit ", env!("CARGO_PKG_VERSION")));
        app
    }

    /// Prints what is still live, and keeps what was never sent in the history.
    pub fn finish(&mut self) {
        self.end_turn();
        let mut rows = self.transcript.take_finished(&self.look);
        rows.push(Default::default());
        let _ = self.terminal.draw(rows, Default::default());
        self.composer.take();
        if let Some(store) = self.composer.history.save() {
            let _ = store();
        }
    }

    fn print(&mut self, entry: Entry) {
        self.transcript.add(entry, &self.look);
    }

    fn notify(&mut self, severity: Severity, text: impl Into<String>) {
        self.print(Entry::Notice(severity, text.into()));
    }

    fn end_turn(&mut self) {
        self.transcript.end_turn(&self.look);
    }

    /// Returns `unsent` to the composer, along with the queued messages, which were to follow it.
    fn restore_drafts(&mut self, unsent: Option<Draft>) {
        self.composer.restore(unsent.into_iter().chain(self.conversation.queue.drain(..)));
    }

    fn print_heading(&mut self, name: &str) {
        let (cwd, home) = (&self.transcript.cwd, self.env.home());
        let from_home = text::relative(cwd, &home);
        let detail = if cwd.starts_with(&home) && *cwd != home {
            format!("~/{from_home}")
        } else {
            cwd.display().to_string()
        };
        self.print(Entry::Heading { name: name.into(), detail });
    }

    /// Tells the dialogs whether a question would interrupt typing, as only one in a turn can.
    fn sync_draft_state(&mut self) {
        self.dialogs.has_draft = self.conversation.turn.is_some() && !self.composer.is_empty();
    }

    fn restyle(&mut self) {
        self.look = self.terminal.look(&self.palette, self.background);
    }

    fn ring_if_away(&mut self) {
        if self.last_active.is_none_or(|last_active| last_active.elapsed() > AWAY_AFTER) {
            self.terminal.ring();
        }
    }
}
