//! Asking for a line of text.

use crossterm::event::KeyCode;

use super::{Answer, Dialog};
use crate::tui::editor::Editor;
use crate::tui::keys::Key;
use crate::tui::render::{Look, Row, Span};
use crate::tui::terminal::Frame;

pub struct Field {
    title: String,
    editor: Editor,
    answer: Answer<String>,
}

impl Field {
    pub fn new(title: &str, text: &str, answer: Answer<String>) -> Self {
        let mut editor = Editor::default();
        editor.paste_line(text);
        Self { title: title.into(), editor, answer }
    }

    pub fn masked(mut self) -> Self {
        self.editor.is_masked = true;
        self
    }
}

impl Dialog for Field {
    fn press(&mut self, key: Key) -> bool {
        if key.code == KeyCode::Enter {
            self.answer.give(self.editor.text().trim().into());
        } else {
            self.editor.press(key);
        }
        true
    }

    fn paste(&mut self, text: &str) -> bool {
        self.editor.paste_line(text);
        true
    }

    fn frame(&mut self, _height: usize, look: &Look) -> Frame {
        let mut frame = Frame::from(super::title(&self.title, look));
        frame.rows.push(Row::default());
        frame.append(self.editor.frame(Span::styled("❯ ", look.theme.primary), "", 3, look));
        frame.append(vec![Row::default(), look.hints(&[("enter", "confirm"), ("esc", "close")])]);
        frame
    }

    fn is_over(&self) -> bool {
        self.answer.is_over()
    }
}
