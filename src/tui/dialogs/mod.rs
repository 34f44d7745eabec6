//! Dialogs take the keyboard one at a time, in the order in which they were opened.

mod field;
mod permission;
mod picker;
mod viewer;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crossterm::event::KeyCode;
pub use field::Field;
pub use permission::Permission;
pub use picker::Picker;
use ratatui::style::Style;
use tokio::sync::oneshot;
pub use viewer::{Page, Viewer};

use super::keys::{Action, Key};
use super::render::layout::{self, Wrap};
use super::render::{Look, Row, Span};
use super::terminal::Frame;

/// A question ignores keys until it has been on the screen this long.
const TIME_TO_NOTICE: Duration = Duration::from_millis(350);
/// It also ignores them until typing has paused this long, so that no stray key answers it.
const PAUSE_IN_TYPING: Duration = Duration::from_millis(900);

pub trait Dialog: Send + 'static {
    /// Whether the key meant anything here.
    fn press(&mut self, key: Key) -> bool;
    fn paste(&mut self, _text: &str) -> bool {
        false
    }
    fn frame(&mut self, height: usize, look: &Look) -> Frame;
    fn is_over(&self) -> bool;
}

/// Where a dialog's result goes. Dropping it unanswered means that the dialog was dismissed.
pub struct Answer<T>(Option<oneshot::Sender<T>>);

impl<T> Answer<T> {
    pub fn channel() -> (Self, oneshot::Receiver<T>) {
        let (sender, receiver) = oneshot::channel();
        (Self(Some(sender)), receiver)
    }

    fn give(&mut self, value: T) {
        if let Some(sender) = self.0.take() {
            let _ = sender.send(value);
        }
    }

    /// It was given, or nobody waits for it any more.
    fn is_over(&self) -> bool {
        self.0.as_ref().is_none_or(oneshot::Sender::is_closed)
    }
}

pub struct OpenDialog {
    pub dialog: Box<dyn Dialog>,
    /// The agent opened it, so the user may be in the middle of typing something else.
    pub is_question: bool,
}

#[derive(Default)]
pub struct Dialogs {
    waiting: VecDeque<OpenDialog>,
    /// When the first of them was first drawn.
    shown: Option<Instant>,
    /// When a key last went to the composer.
    typed: Option<Instant>,
    /// The composer holds something, which the user may go on with at any moment.
    pub has_draft: bool,
    /// The user has turned from the draft to the question.
    has_focus: bool,
}

impl Dialogs {
    pub fn open(&mut self, entry: OpenDialog) {
        if self.is_asking() && !entry.is_question {
            self.reset_front();
            return self.waiting.push_front(entry);
        }
        self.waiting.push_back(entry);
    }

    pub fn is_open(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_asking(&self) -> bool {
        self.waiting.front().is_some_and(|entry| entry.is_question)
    }

    /// When the question on the screen will start to take answers, if it does not yet.
    pub fn ignores_keys_until(&self) -> Option<Instant> {
        let noticed = self.shown.unwrap_or_else(Instant::now) + TIME_TO_NOTICE;
        let until = self.typed.map_or(noticed, |typed| noticed.max(typed + PAUSE_IN_TYPING));
        (self.is_asking() && until > Instant::now()).then_some(until)
    }

    /// Whether keys go to the draft, until the user turns to the question.
    pub fn yields_to_draft(&self) -> bool {
        self.is_asking() && self.has_draft && !self.has_focus
    }

    /// Whether a dialog took the key; if none did, it is the composer's.
    pub fn press(&mut self, key: Key) -> bool {
        self.prune();
        let dismisses = key.code == KeyCode::Esc || key.action == Some(Action::Interrupt);
        if dismisses && self.ignores_keys_until().is_none() {
            self.reset_front();
            return self.waiting.pop_front().is_some();
        }
        if self.yields_to_draft() && matches!(key.code, KeyCode::Up | KeyCode::Down | KeyCode::Tab)
        {
            self.has_focus = true;
            self.typed = None;
            return true;
        }
        self.offer(|dialog| dialog.press(key))
    }

    pub fn paste(&mut self, text: &str) -> bool {
        self.offer(|dialog| dialog.paste(text))
    }

    pub fn ignores_keys(&self) -> bool {
        self.yields_to_draft() || self.ignores_keys_until().is_some()
    }

    fn offer(&mut self, input: impl FnOnce(&mut dyn Dialog) -> bool) -> bool {
        let ignores_keys = self.ignores_keys();
        let entry = self.waiting.front_mut().filter(|_| !ignores_keys);
        let is_taken = entry.is_some_and(|entry| input(&mut *entry.dialog) || !entry.is_question);
        if !is_taken {
            self.typed = Some(Instant::now());
            self.has_focus = false;
        }
        self.prune();
        is_taken
    }

    /// Another dialog is coming to the front, and the user has yet to notice it.
    fn reset_front(&mut self) {
        self.shown = None;
        self.has_focus = false;
    }

    /// Closes the dialogs that were answered or withdrawn.
    pub fn prune(&mut self) {
        if self.waiting.front().is_some_and(|entry| entry.dialog.is_over()) {
            self.reset_front();
        }
        self.waiting.retain(|entry| !entry.dialog.is_over());
    }

    pub fn frame(&mut self, height: usize, look: &Look) -> Option<Frame> {
        let ignores_keys = self.ignores_keys();
        let entry = self.waiting.front_mut()?;
        self.shown.get_or_insert_with(Instant::now);
        let inside = Look { width: look.width.saturating_sub(3), ..*look };
        let mut frame = entry.dialog.frame(height.saturating_sub(2), &inside);
        if ignores_keys {
            for span in frame.rows.iter_mut().flat_map(|row| &mut row.spans) {
                span.style = look.theme.muted;
            }
        }
        let bar = if entry.is_question { look.theme.warning } else { look.theme.primary };
        Some(frame.in_panel(bar, look))
    }
}

/// A dialog's first rows: the first line of `text` in bold, and its others plain.
fn title(text: &str, look: &Look) -> Vec<Row> {
    let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    let spans = vec![Span::styled(first.to_owned(), Style::new().bold()), rest.to_owned().into()];
    layout::wrap(spans, look.width, Wrap::Words)
}
