//! Where the user writes: the text, its attachments, completion and history.

mod completion;
mod history;
pub mod images;

use std::ops::Range;

use anyhow::Result;
use completion::Menu;
pub use completion::Query;
pub use history::History;
use images::Image;
use ratatui::style::Style;

use super::editor::{self, Edit, Editor, Motion};
use super::keys::{Action, Key};
use super::list::Item;
use super::render::Look;
use super::terminal::Frame;
use super::transcript::Entry;
use crate::base::text;

/// A larger paste stands in the input as a label, and is sent whole.
const INLINE_LINES: usize = 20;
const INLINE_BYTES: usize = 4000;
const MAX_ROWS: usize = 12;

/// A message that has yet to be sent.
#[derive(Clone, Default)]
pub struct Draft {
    pub text: String,
    pub images: Vec<Image>,
}

impl From<String> for Draft {
    fn from(text: String) -> Self {
        Self { text, images: Vec::new() }
    }
}

impl From<Draft> for Entry {
    fn from(draft: Draft) -> Self {
        Self::Prompt(draft.text + &" [image]".repeat(draft.images.len()))
    }
}

#[derive(Default)]
pub struct Composer {
    editor: Editor,
    /// Each large paste's label and text.
    pastes: Vec<(String, String)>,
    images: Vec<Image>,
    pub menu: Menu,
    pub history: History,
}

impl Composer {
    pub fn new(history: History) -> Self {
        Self { history, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.editor.text().is_empty() && self.images.is_empty()
    }

    /// With every paste in place of its label.
    pub fn text(&self) -> String {
        let expand = |text: String, (label, pasted): &(String, String)| text.replace(label, pasted);
        self.pastes.iter().rev().fold(self.editor.text().into(), expand)
    }

    pub fn set_text(&mut self, text: &str) {
        let shown = self.folded(editor::sanitise(text));
        self.editor.set(&shown);
        self.menu.dismiss(self.editor.before_cursor());
    }

    pub fn paste(&mut self, text: &str) {
        let shown = self.folded(editor::sanitise(text));
        self.editor.insert(&shown);
    }

    pub fn attach(&mut self, image: Image) {
        self.images.push(image);
    }

    /// Takes back messages that were not sent, ahead of what has been typed since.
    pub fn restore(&mut self, drafts: impl IntoIterator<Item = Draft>) {
        let mut texts = Vec::new();
        for draft in drafts {
            texts.push(draft.text);
            self.images.extend(draft.images);
        }
        if !texts.is_empty() {
            texts.push(self.text());
            self.set_text(texts.join("\n\n").trim());
        }
    }

    /// Empties the composer, in a way that undo can take back.
    pub fn clear(&mut self) {
        self.editor.set("");
        self.images.clear();
        self.history.add("");
    }

    /// Empties the composer into the history, and returns what there was to send.
    pub fn take(&mut self) -> Option<Draft> {
        let draft =
            Draft { text: self.text().trim().into(), images: std::mem::take(&mut self.images) };
        self.editor.reset();
        self.pastes.clear();
        self.history.add(&draft.text);
        (!draft.text.is_empty() || !draft.images.is_empty()).then_some(draft)
    }

    /// Whether the completion menu used the key up.
    pub fn press_in_menu(&mut self, key: Key) -> bool {
        self.menu.press(key, &mut self.editor)
    }

    /// Whether the key ended the line after a backslash, which works in every terminal.
    pub fn continue_line(&mut self) -> bool {
        let continues = self.editor.before_cursor().ends_with('\\');
        if continues {
            self.editor.replace_before_cursor(1, "\n");
        }
        continues
    }

    pub fn press(&mut self, key: Key) -> Result<()> {
        let before = self.editor.before_cursor();
        match (key.action, self.erased_with_labels(key)) {
            (_, Some(range)) => self.editor.replace(range, ""),
            (Some(Action::Edit(Edit::Delete(Motion::Left))), _) if before.is_empty() => {
                _ = self.images.pop()
            }
            (Some(direction @ (Action::Up | Action::Down)), _) => {
                let by = if direction == Action::Up { -1 } else { 1 };
                if !self.editor.move_rows(by)
                    && let Some(text) = self.history.step(by, self.text())?
                {
                    self.set_text(&text);
                }
            }
            _ => _ = self.editor.press(key),
        }
        Ok(())
    }

    /// What the key must erase if it would cut into a paste's label, half of which means nothing.
    fn erased_with_labels(&self, key: Key) -> Option<Range<usize>> {
        let motion = match key.action? {
            Action::Edit(Edit::Delete(motion) | Edit::Cut(motion)) => motion,
            Action::EndOfInput => Motion::Right,
            _ => return None,
        };
        let reach = self.editor.reach(motion);
        let labels =
            self.pastes.iter().flat_map(|(label, _)| self.editor.text().match_indices(label));
        let touched = labels.map(|(at, label)| at..at + label.len());
        let touched = touched.filter(|label| label.start < reach.end && reach.start < label.end);
        let whole =
            touched.fold(reach.clone(), |all, it| all.start.min(it.start)..all.end.max(it.end));
        (whole != reach).then_some(whole)
    }

    /// The completions to look for now, which must then be offered.
    pub fn query(&mut self, can_search: bool) -> Option<Query> {
        self.menu.follow(self.editor.before_cursor(), can_search)
    }

    pub fn offer(&mut self, answered: &Query, items: Vec<Item>) {
        self.menu.offer(answered, items, &mut self.editor);
    }

    pub fn frame(&mut self, placeholder: &str, bar: Style, height: usize, look: &Look) -> Frame {
        let inside = Look { width: look.width.saturating_sub(2), ..*look };
        let mut frame = Frame::from(images::rows(&self.images, &inside));
        frame.append(self.editor.frame("".into(), placeholder, height.min(MAX_ROWS), &inside));
        let is_command = self.editor.text().starts_with('!');
        frame.in_panel(if is_command { look.theme.warning } else { bar }, look)
    }

    fn folded(&mut self, text: String) -> String {
        let lines = text.lines().count();
        if lines <= INLINE_LINES && text.len() <= INLINE_BYTES {
            return text;
        }
        let label = format!("[paste {}: {}]", self.pastes.len() + 1, text::count(lines, "line"));
        self.pastes.push((label.clone(), text));
        label
    }
}
