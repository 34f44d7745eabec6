//! Keys, pastes, and the terminal's answer about its background, which nothing waits for.

use crossterm::event::{self, EventStream, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use futures::StreamExt;

use crate::tui::theme::Rgb;

pub const BACKGROUND_QUERY: &str = "\x1b]11;?\x1b\\";

pub enum Event {
    Key(KeyEvent),
    Paste(String),
    Resized,
    Focus(bool),
    Background(Rgb),
    Suspend,
    /// By this signal.
    Ended(i32),
}

#[derive(Default)]
pub struct Input {
    events: EventStream,
    /// crossterm reads an answer as keys: Alt+], its text, then Alt+\ or Ctrl+G.
    answer: Option<String>,
}

impl Input {
    pub async fn next(&mut self) -> Event {
        loop {
            let event = match self.events.next().await {
                Some(Ok(event::Event::Key(key))) if key.kind != KeyEventKind::Release => {
                    self.sift(key)
                }
                Some(Ok(event::Event::Paste(text))) => Some(Event::Paste(text)),
                Some(Ok(event::Event::Resize(..))) => Some(Event::Resized),
                Some(Ok(event::Event::FocusGained)) => Some(Event::Focus(true)),
                Some(Ok(event::Event::FocusLost)) => Some(Event::Focus(false)),
                Some(Ok(_)) => None,
                Some(Err(_)) | None => Some(Event::Ended(libc::SIGHUP)),
            };
            if let Some(event) = event {
                return event;
            }
        }
    }

    fn sift(&mut self, key: KeyEvent) -> Option<Event> {
        const START: &str = "11;rgb";
        match (self.answer.take(), key.modifiers, key.code) {
            (_, KeyModifiers::ALT, KeyCode::Char(']')) => self.answer = Some(String::new()),
            (Some(answer), KeyModifiers::ALT, KeyCode::Char('\\'))
            | (Some(answer), KeyModifiers::CONTROL, KeyCode::Char('g')) => {
                return parse_colour(&answer).map(Event::Background);
            }
            (Some(answer), _, KeyCode::Char(c))
                if START.chars().nth(answer.len()).is_none_or(|expected| expected == c) =>
            {
                self.answer = Some(format!("{answer}{c}"));
            }
            _ => return Some(Event::Key(key)),
        }
        None
    }
}

/// `11;rgb:1e1e/1e1e/2e2e`
fn parse_colour(answer: &str) -> Option<Rgb> {
    let channels = answer.split_once(':')?.1.split('/');
    let mut bytes = channels.map(|hex| u8::from_str_radix(hex.repeat(2).get(..2)?, 16).ok());
    Some([bytes.next()??, bytes.next()??, bytes.next()??])
}
