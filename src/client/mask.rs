//! Keeps model keys out of what a front end prints or saves.

use super::Event;
use crate::base::text;

#[derive(Default)]
pub struct Mask {
    keys: Vec<String>,
    /// The end of the streamed text, while it could be the start of a key.
    held: Option<Event>,
}

impl Mask {
    pub fn new(mut keys: Vec<String>) -> Self {
        keys.retain(|key| key.len() >= text::SHORTEST_SECRET);
        Self { keys, held: None }
    }

    pub fn apply(&self, text: impl Into<String>) -> String {
        text::redact(text.into(), &self.keys)
    }

    /// The events that may be shown now, in which no key lies across two pieces of text.
    pub fn regroup(&mut self, event: &Event) -> impl Iterator<Item = Event> + use<> {
        let (before, mut event) = match (self.held.take(), event) {
            (Some(Event::Text { text }), Event::Text { text: more }) => {
                (None, Event::Text { text: text + more })
            }
            (Some(Event::Reasoning { text }), Event::Reasoning { text: more }) => {
                (None, Event::Reasoning { text: text + more })
            }
            (held, event) => (held, event.clone()),
        };
        let is_answer = matches!(event, Event::Text { .. });
        let mut is_spent = false;
        if let Event::Text { text } | Event::Reasoning { text } = &mut event {
            *text = self.apply(std::mem::take(text));
            self.held = self.start_of_key(text).map(|at| match text.split_off(at) {
                text if is_answer => Event::Text { text },
                text => Event::Reasoning { text },
            });
            is_spent = text.is_empty();
        }
        before.into_iter().chain((!is_spent).then_some(event))
    }

    /// What was still held back when the turn ended.
    pub fn rest(&mut self) -> Option<Event> {
        self.held.take()
    }

    fn start_of_key(&self, text: &str) -> Option<usize> {
        let longest = self.keys.iter().map(String::len).max()?;
        (text.len().saturating_sub(longest)..text.len()).find(|at| {
            text.get(*at..).is_some_and(|end| self.keys.iter().any(|key| key.starts_with(end)))
        })
    }
}
