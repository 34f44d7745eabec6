//! The choices of a permission request. What they concern is printed above, whole, where the
//! terminal can scroll it.

use crossterm::event::KeyCode;
use ratatui::style::Style;

use super::{Answer, Dialog};
use crate::protocol::acp::{PermissionOption, PermissionOptionId, PermissionOptionKind as Kind};
use crate::tui::editor::Editor;
use crate::tui::keys::{Action, Key};
use crate::tui::render::layout::{self, Wrap};
use crate::tui::render::{self, Look, Row, Span};
use crate::tui::terminal::Frame;

pub struct Permission {
    options: Vec<(char, PermissionOption)>,
    selected: usize,
    /// How tall the request is in the transcript.
    request_rows: usize,
    takes_note: bool,
    note: Option<Editor>,
    answer: Answer<(PermissionOptionId, Option<String>)>,
}

impl Permission {
    pub fn new(
        offered: Vec<PermissionOption>,
        request_rows: usize,
        takes_note: bool,
        answer: Answer<(PermissionOptionId, Option<String>)>,
    ) -> Self {
        let mut options: Vec<(char, _)> = Vec::new();
        for (number, option) in (1..).zip(offered) {
            let letter = match option.kind {
                Kind::AllowOnce => Some('y'),
                Kind::AllowAlways => Some('a'),
                Kind::RejectOnce => Some('n'),
                _ => None,
            };
            let unused = letter.filter(|letter| options.iter().all(|(used, _)| used != letter));
            options.push((unused.or(char::from_digit(number, 10)).unwrap_or(' '), option));
        }
        let selected = options.iter().position(|(letter, _)| *letter == 'y').unwrap_or_default();
        Self { options, selected, request_rows, takes_note, note: None, answer }
    }

    fn choose(&mut self, index: usize) {
        let note = self.note.as_ref().map(|note| note.text().trim()).filter(|n| !n.is_empty());
        if let Some((_, option)) = self.options.get(index) {
            self.answer.give((option.option_id.clone(), note.map(String::from)));
        }
    }

    fn index_of(&self, letter: char) -> Option<usize> {
        self.options.iter().position(|(key, _)| *key != ' ' && key.eq_ignore_ascii_case(&letter))
    }
}

impl Dialog for Permission {
    fn press(&mut self, key: Key) -> bool {
        let count = self.options.len().max(1);
        match (key.action, key.code, &mut self.note) {
            (Some(Action::Up), ..) => self.selected = (self.selected + count - 1) % count,
            (Some(Action::Down), ..) => self.selected = (self.selected + 1) % count,
            (_, KeyCode::Enter, _) => self.choose(self.selected),
            (_, KeyCode::Tab, Some(_)) => self.note = None,
            (_, KeyCode::Tab, None) if self.takes_note => {
                // A note to the model is most often a reason to refuse.
                self.selected = self.index_of('n').unwrap_or(self.selected);
                self.note = Some(Editor::default());
            }
            (_, _, Some(note)) => _ = note.press(key),
            _ => match key.typed.and_then(|letter| self.index_of(letter)) {
                Some(index) => self.choose(index),
                None => return false,
            },
        }
        true
    }

    fn paste(&mut self, text: &str) -> bool {
        let Some(note) = &mut self.note else { return false };
        note.paste_line(text);
        true
    }

    fn frame(&mut self, height: usize, look: &Look) -> Frame {
        let theme = &look.theme;
        let mut frame = Frame::default();
        if self.request_rows + self.options.len() + 4 > height {
            let rows = self.request_rows;
            let warning = format!("The request takes {rows} rows: scroll up to read it all.");
            let warning = Span::styled(warning, theme.warning);
            frame.append(layout::wrap(vec![warning], look.width, Wrap::Words));
        }
        for (index, (letter, option)) in self.options.iter().enumerate() {
            let (pointer, style) = if index == self.selected {
                ('❯', Style::new().bold())
            } else {
                (' ', Style::new())
            };
            // A rule such as `cargo test *` is text, unless the agent marked it as code.
            let name = if option.name.contains('`') {
                render::inline(&option.name, theme)
            } else {
                vec![option.name.clone().into()]
            };
            let name = name.into_iter().map(|span| span.patch_style(style)).collect();
            let marker = Span::styled(format!("{pointer} {letter}  "), theme.warning.bold());
            frame.append(layout::hang(marker, name, look.width, Wrap::Words));
        }
        frame.rows.push(Row::default());
        let mut hints = vec![("enter", "choose"), ("esc", "reject")];
        if let Some(note) = &mut self.note {
            frame.append(note.frame(look.muted("Tell the model: "), "", 3, look));
            frame.rows.push(Row::default());
            hints.insert(0, ("↑↓", "move"));
        } else if self.takes_note {
            hints.insert(1, ("tab", "add a word to the model"));
        }
        frame.rows.push(look.hints(&hints));
        frame
    }

    fn is_over(&self) -> bool {
        self.answer.is_over()
    }
}
