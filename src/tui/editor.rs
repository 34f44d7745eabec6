//! Text with a cursor, edited by graphemes: the composer's input and every dialog's.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::keys::{Action, Key};
use super::render::layout::{self, Wrap};
use super::render::{Look, Row, Span};
use super::terminal::Frame;
use crate::base::text;

const UNDO_STEPS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Motion {
    Left,
    Right,
    WordLeft,
    WordRight,
    SpaceLeft,
    LineStart,
    LineEnd,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Move(Motion),
    Delete(Motion),
    Cut(Motion),
    Yank,
    Undo,
    Newline,
}

#[derive(Default)]
pub struct Editor {
    text: String,
    /// Always on a character boundary.
    cursor: usize,
    cut: String,
    undo: Vec<(String, usize)>,
    /// The width that it was last drawn at, by which the cursor moves between rows.
    room: usize,
    pub is_masked: bool,
}

/// Pasted text with plain line ends and no escape sequences.
pub fn sanitise(pasted: &str) -> String {
    let plain = layout::without_escapes(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
    text::printable(&plain).into_owned()
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_cursor(&self) -> &str {
        self.text.split_at(self.cursor).0
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    /// Starts afresh, keeping only what was cut.
    pub fn reset(&mut self) {
        (self.text, self.cursor, self.undo) = Default::default();
    }

    pub fn insert(&mut self, text: &str) {
        self.replace_before_cursor(0, text);
    }

    /// For fields of one line.
    pub fn paste_line(&mut self, pasted: &str) {
        self.insert(sanitise(pasted).replace('\n', " ").trim());
    }

    pub fn replace_before_cursor(&mut self, bytes: usize, text: &str) {
        let start = self.text.floor_char_boundary(self.cursor.saturating_sub(bytes));
        self.replace(start..self.cursor, text);
    }

    /// Whether the key was one that edits.
    pub fn press(&mut self, key: Key) -> bool {
        match (key.action, key.typed) {
            (Some(Action::Edit(edit)), _) => self.edit(edit),
            (Some(Action::EndOfInput), _) => self.edit(Edit::Delete(Motion::Right)),
            // A word is undone as a whole.
            (_, Some(c)) if c.is_alphanumeric() && !self.text.is_empty() => {
                self.text.insert(self.cursor, c);
                self.cursor += c.len_utf8();
            }
            (_, Some(c)) => self.insert(&text::printable(&c.to_string())),
            _ => return false,
        }
        true
    }

    fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Move(motion) => self.cursor = self.target(motion),
            Edit::Delete(motion) => self.replace(self.reach(motion), ""),
            Edit::Cut(motion) => {
                let mut range = self.reach(motion);
                if range.is_empty() && motion == Motion::LineEnd {
                    range = self.reach(Motion::Right);
                }
                if let Some(cut) = self.text.get(range.clone()).filter(|cut| !cut.is_empty()) {
                    self.cut = cut.into();
                }
                self.replace(range, "");
            }
            Edit::Yank => self.insert(&self.cut.clone()),
            Edit::Newline => self.insert("\n"),
            Edit::Undo => {
                if let Some(earlier) = self.undo.pop() {
                    (self.text, self.cursor) = earlier;
                }
            }
        }
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        if range.is_empty() && text.is_empty() {
            return;
        }
        if self.undo.len() == UNDO_STEPS {
            self.undo.remove(0);
        }
        self.undo.push((self.text.clone(), self.cursor));
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    pub fn reach(&self, motion: Motion) -> Range<usize> {
        let target = self.target(motion);
        target.min(self.cursor)..target.max(self.cursor)
    }

    fn target(&self, motion: Motion) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let is_word = |(_, piece): &(usize, &str)| piece.contains(char::is_alphanumeric);
        match motion {
            Motion::Left => self.cursor - before.graphemes(true).next_back().map_or(0, str::len),
            Motion::Right => self.cursor + after.graphemes(true).next().map_or(0, str::len),
            Motion::WordLeft => before.split_word_bound_indices().rfind(is_word).map_or(0, |w| w.0),
            Motion::WordRight => {
                let word = after.split_word_bound_indices().find(is_word);
                self.cursor + word.map_or(after.len(), |(at, word)| at + word.len())
            }
            Motion::SpaceLeft => {
                before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len()
            }
            Motion::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Motion::LineEnd => self.cursor + after.find('\n').unwrap_or(after.len()),
        }
    }

    /// Moves the cursor up or down, unless there is no row there.
    pub fn move_rows(&mut self, by: isize) -> bool {
        let (rows, (row, column)) = lay_out(&self.text, self.cursor, self.room);
        let Some(range) = row.checked_add_signed(by).and_then(|row| rows.get(row)) else {
            return false;
        };
        let text = self.text.get(range.clone()).unwrap_or_default().trim_end();
        let mut cells = 0;
        let beyond = text.grapheme_indices(true).find(|(_, grapheme)| {
            cells += layout::width(grapheme);
            cells > column
        });
        self.cursor = range.start + beyond.map_or(text.len(), |(at, _)| at);
        true
    }

    /// At most `height` rows around the cursor, after `marker`.
    pub fn frame(&mut self, marker: Span, placeholder: &str, height: usize, look: &Look) -> Frame {
        let indent = marker.width();
        self.room = look.width.saturating_sub(indent + 1);
        let dots = |text: &str| "•".repeat(text.chars().count());
        let masked = self.is_masked.then(|| (dots(&self.text), dots(self.before_cursor()).len()));
        let (text, cursor) = masked.as_ref().map_or((&self.text, self.cursor), |(t, c)| (t, *c));
        let (ranges, (row, column)) = lay_out(text, cursor, self.room);
        let first = (row + 1).saturating_sub(height.max(1));
        let shown = ranges.into_iter().skip(first).take(height.max(1));
        let mut rows: Vec<_> =
            shown.map(|r| Row::raw(text.get(r).unwrap_or_default().to_owned())).collect();
        if text.is_empty() {
            rows = vec![look.muted(placeholder).into()];
        }
        let rows = layout::prefix(&marker, &" ".repeat(indent).into(), rows);
        Frame { rows, cursor: Some((row - first, indent + column)) }
    }
}

/// The rows of `text`, and the row and column of `cursor`.
fn lay_out(text: &str, cursor: usize, room: usize) -> (Vec<Range<usize>>, (usize, usize)) {
    let rows = layout::breaks(text, room, Wrap::Words);
    let row = rows.iter().rposition(|range| range.start <= cursor).unwrap_or_default();
    let before = rows.get(row).and_then(|range| text.get(range.start..cursor));
    (rows, (row, before.map_or(0, layout::width)))
}
