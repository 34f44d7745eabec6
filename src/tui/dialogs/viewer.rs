//! Reading entries unfolded: earlier messages one by one, or all that a subagent has done.

use std::sync::Arc;

use crossterm::event::KeyCode;
use ratatui::style::Style;
use tokio::sync::watch;

use super::{Answer, Dialog};
use crate::tui::keys::{Action, Key};
use crate::tui::render::{Look, Row, Span};
use crate::tui::terminal::Frame;
use crate::tui::transcript::Entry;

pub type Page = Vec<Arc<Entry>>;

pub struct Viewer {
    title: String,
    pages: watch::Receiver<Vec<Page>>,
    page: usize,
    rendered: Option<(Look, Vec<Row>)>,
    /// The first row shown; `usize::MAX` follows the end as it grows.
    top: usize,
    /// As last drawn: the rows that fit, and the highest `top` that fills them.
    window: (usize, usize),
    /// The text to copy.
    answer: Answer<String>,
}

impl Viewer {
    /// Opens on the last page.
    pub fn new(title: &str, pages: watch::Receiver<Vec<Page>>, answer: Answer<String>) -> Self {
        let page = pages.borrow().len().saturating_sub(1);
        let top = if page == 0 { usize::MAX } else { 0 };
        Self { title: title.into(), pages, page, rendered: None, top, window: (1, 0), answer }
    }

    fn entries(&self) -> Page {
        self.pages.borrow().get(self.page).cloned().unwrap_or_default()
    }

    /// Turns the page, or scrolls if there is only one.
    fn step(&mut self, by: isize) {
        let count = self.pages.borrow().len();
        if count <= 1 {
            return self.scroll(by);
        }
        self.page = self.page.saturating_add_signed(by).min(count - 1);
        self.rendered = None;
        self.top = 0;
    }

    fn scroll(&mut self, by: isize) {
        let top = self.top.min(self.window.1).saturating_add_signed(by);
        self.top = if top >= self.window.1 { usize::MAX } else { top };
    }
}

impl Dialog for Viewer {
    fn press(&mut self, key: Key) -> bool {
        match (key.action, key.code) {
            (Some(Action::Up), _) | (_, KeyCode::Char('k')) => self.step(-1),
            (Some(Action::Down), _) | (_, KeyCode::Char('j')) => self.step(1),
            (_, KeyCode::PageUp | KeyCode::Char('b')) => self.scroll(-self.window.0.cast_signed()),
            (_, KeyCode::PageDown | KeyCode::Char(' ')) => self.scroll(self.window.0.cast_signed()),
            (_, KeyCode::Char('y')) => {
                let texts: Vec<_> = self.entries().iter().map(|entry| entry.text()).collect();
                self.answer.give(texts.join("\n\n"));
            }
            _ => {}
        }
        true
    }

    fn frame(&mut self, height: usize, look: &Look) -> Frame {
        let is_stale = self.pages.borrow_and_update().has_changed();
        let rows = match self.rendered.take().filter(|(drawn, _)| drawn == look && !is_stale) {
            Some((_, rows)) => rows,
            None => {
                let entries: Vec<_> = self.entries().iter().map(|entry| entry.rows(look)).collect();
                entries.join(&Row::default())
            }
        };
        let fits = height.saturating_sub(4).clamp(1, 24);
        self.window = (fits, rows.len().saturating_sub(fits));
        let top = self.top.min(self.window.1);

        let mut title = Row::from(Span::styled(self.title.clone(), Style::new().bold()));
        let mut hints = vec![("↑↓", "move"), ("y", "copy"), ("esc", "close")];
        if let count @ 2.. = self.pages.borrow().len() {
            title.push_span(look.muted(format!("  {} of {count}", self.page + 1)));
        }
        if rows.len() > fits {
            let range = format!("  rows {}–{} of {}", top + 1, top + fits, rows.len());
            title.push_span(look.muted(range));
            hints.insert(1, ("pgup pgdn", "scroll"));
        }
        let mut shown = vec![title, Row::default()];
        shown.extend(rows.iter().skip(top).take(fits).cloned());
        shown.extend([Row::default(), look.hints(&hints)]);
        self.rendered = Some((*look, rows));
        shown.into()
    }

    fn is_over(&self) -> bool {
        self.answer.is_over()
    }
}
