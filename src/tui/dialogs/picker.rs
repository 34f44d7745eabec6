//! Choosing one of many, by typing or with the arrows.

use std::sync::mpsc::Receiver;

use crossterm::event::KeyCode;

use super::{Answer, Dialog};
use crate::tui::editor::Editor;
use crate::tui::keys::Key;
use crate::tui::list::{Item, List};
use crate::tui::render::{Look, Row};
use crate::tui::terminal::Frame;

/// A shorter list shows no search field until something is typed.
const LONG_LIST: usize = 8;

pub struct Picker {
    title: String,
    query: Editor,
    list: List,
    is_long: bool,
    on_move: Option<Box<dyn Fn(usize) + Send>>,
    /// Items that are still to come.
    more: Option<Receiver<Vec<Item>>>,
    answer: Answer<usize>,
}

impl Picker {
    /// The answer is an index into `items`.
    pub fn new(title: &str, items: Vec<Item>, selected: usize, answer: Answer<usize>) -> Self {
        let is_long = items.len() >= LONG_LIST;
        let list = List::new(items, selected);
        Self {
            title: title.into(),
            query: Editor::default(),
            list,
            is_long,
            on_move: None,
            more: None,
            answer,
        }
    }

    pub fn searching(mut self, query: &str) -> Self {
        if !query.is_empty() {
            self.paste(query);
        }
        self
    }

    pub fn growing(self, more: Receiver<Vec<Item>>) -> Self {
        Self { more: Some(more), ..self }
    }

    pub fn on_move(self, callback: impl Fn(usize) + Send + 'static) -> Self {
        Self { on_move: Some(Box::new(callback)), ..self }
    }
}

impl Dialog for Picker {
    fn press(&mut self, key: Key) -> bool {
        if matches!(key.code, KeyCode::Enter | KeyCode::Tab) {
            if let Some((index, _)) = self.list.selected() {
                self.answer.give(index);
            }
            return true;
        }
        if !self.list.press(key) && self.query.press(key) {
            self.list.filter(self.query.text(), true);
        }
        if let Some((callback, (index, _))) = self.on_move.as_ref().zip(self.list.selected()) {
            callback(index);
        }
        true
    }

    fn paste(&mut self, text: &str) -> bool {
        self.query.paste_line(text);
        self.list.filter(self.query.text(), true);
        true
    }

    fn frame(&mut self, height: usize, look: &Look) -> Frame {
        for items in self.more.iter().flat_map(Receiver::try_iter) {
            self.list.extend(items, self.query.text());
        }
        let mut frame = Frame::from(super::title(&self.title, look));
        if self.is_long || !self.query.text().is_empty() {
            frame.append(self.query.frame("".into(), "Type to search", 1, look));
        }
        frame.rows.push(Row::default());
        frame.append(self.list.rows(height.saturating_sub(frame.rows.len() + 3), look));
        if self.list.selected().is_none() {
            frame.rows.push(look.muted("  Nothing matches").into());
        }
        frame.append(vec![
            Row::default(),
            look.hints(&[("↑↓", "move"), ("enter", "choose"), ("esc", "close")]),
        ]);
        frame
    }

    fn is_over(&self) -> bool {
        self.answer.is_over()
    }
}
