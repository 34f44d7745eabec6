//! The live area, from top to bottom: what is streaming, what kit waits for, then a dialog or the
//! composer, and the status line.

use std::io;
use std::time::Instant;

use super::App;
use crate::tui::keys::Action;
use crate::tui::render::{Row, Span};
use crate::tui::status;
use crate::tui::terminal::Frame;

impl App {
    pub fn draw(&mut self) -> io::Result<()> {
        self.dialogs.prune();
        self.sync_draft_state();
        let finished = self.transcript.take_finished(&self.look);
        let height = self.terminal.height();
        let controls = self.controls(height);
        let elapsed = self.conversation.turn.as_ref().map(|turn| turn.started.elapsed());
        let spinner = status::spinner(elapsed.unwrap_or_default(), &self.look);
        let room = height.saturating_sub(controls.rows.len());
        // Under a question, its subject is the last thing printed, and nothing may come between.
        let room = if self.dialogs.is_asking() { 0 } else { room };
        let mut frame = Frame::from(self.transcript.live(room, &spinner, &self.look));
        frame.append(controls);
        self.terminal.draw(finished, frame)
    }

    /// When the screen will next change by itself; never, while nothing is going on.
    pub fn next_change(&self) -> Option<Instant> {
        let spins = self.conversation.running_turn().is_some() && !self.dialogs.is_asking();
        self.dialogs.ignores_keys_until().or(spins.then(|| Instant::now() + status::SPINNER_STEP))
    }

    fn controls(&mut self, height: usize) -> Frame {
        let look = self.look;
        let mut frame = Frame::from(vec![Row::default()]);
        let mut waiting: Vec<_> = self.activity().into_iter().collect();
        waiting.extend(status::queued(&self.conversation.queue, &look));
        if !self.dialogs.is_open() {
            waiting.extend(status::widget(&self.conversation.session, height / 4));
        }
        if !waiting.is_empty() {
            frame.append(waiting);
            frame.rows.push(Row::default());
        }
        let room = height.saturating_sub(frame.rows.len() + 1);
        let dialog = self.dialogs.frame(room, &look);
        let is_typing = self.dialogs.is_asking() && !self.composer.is_empty();
        frame.append(dialog.unwrap_or_default());
        let mut menu = Vec::new();
        if !self.dialogs.is_open() {
            let placeholder = self.placeholder();
            frame.append(self.composer.frame(placeholder, look.theme.primary, room / 2, &look));
            menu = self.composer.menu.rows(height.saturating_sub(frame.rows.len() + 1), &look);
        } else if is_typing {
            let mut composer = self.composer.frame("", look.theme.muted, 2, &look);
            if !self.dialogs.ignores_keys() {
                composer.cursor = None;
            }
            frame.append(composer);
        }
        frame.append(if menu.is_empty() { vec![self.footer()] } else { menu });
        frame
    }

    fn activity(&self) -> Option<Row> {
        if self.conversation.ready().is_none() && !self.conversation.queue.is_empty() {
            return Some(self.look.muted("○ Waiting for the agent").into());
        }
        let turn = self.conversation.running_turn().filter(|_| !self.dialogs.is_asking())?;
        let what = match self.transcript.activity() {
            _ if turn.is_cancelled => "Cancelling",
            Some(activity) => activity,
            None if turn.is_command() => "Working",
            None => "Waiting for the model",
        };
        let cancel_key = self.keymap.keys(Action::Cancel).next().filter(|_| !turn.is_cancelled);
        Some(status::activity(what, turn.started.elapsed(), cancel_key, &self.look))
    }

    fn placeholder(&self) -> &'static str {
        let is_kit = self.conversation.is_kit() || self.conversation.is_local_kit;
        match (&self.conversation.turn, is_kit) {
            (Some(_), _) if self.is_steering => "Steer the running turn",
            (Some(_), _) => "Type to queue a message",
            (None, true) => "Ask anything   / commands   @ files   ! shell",
            (None, false) => "Ask anything   / commands   @ files",
        }
    }

    fn footer(&self) -> Row {
        let mut chord = self.keymap.continuations();
        chord.retain(|(_, name)| *name != "cancel" || self.conversation.turn.is_some());
        let mut row = match &self.status_message {
            _ if !chord.is_empty() => self.look.hints(&chord),
            _ if self.dialogs.yields_to_draft() => {
                self.look.hints(&[("↑↓ tab", "turn to the question; other keys go to your draft")])
            }
            Some(status_message) => {
                Span::styled(status_message.clone(), self.look.theme.secondary).into()
            }
            None if self.conversation.is_reconnecting => {
                self.look.muted("reconnecting…   ctrl+c leaves").into()
            }
            None if self.conversation.ready().is_none() => self.look.muted("starting…").into(),
            None => return status::line(&self.conversation.session, &self.look),
        };
        row.spans.insert(0, "  ".into());
        row
    }
}
