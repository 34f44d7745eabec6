//! Masks streamed text and reasoning, in which a key can lie across two events.

use std::mem::discriminant;

use super::Event;
use crate::base::Mask;

/// The end of the streamed text, for as long as it could be the start of a key.
#[derive(Default)]
pub struct HeldText(Option<Event>);

impl HeldText {
    /// Takes the next event, and returns those that are now safe to show.
    pub fn push(&mut self, event: &Event, mask: &Mask) -> Vec<Event> {
        let mut ready = Vec::from_iter(self.take());
        let (more, to_event): (_, fn(String) -> Event) = match event {
            Event::Text { text } => (text, |text| Event::Text { text }),
            Event::Reasoning { text } => (text, |text| Event::Reasoning { text }),
            other => return [ready, vec![other.clone()]].concat(),
        };
        let is_same_kind = |held: &mut Event| discriminant(held) == discriminant(event);
        let mut text = match ready.pop_if(is_same_kind) {
            Some(Event::Text { text } | Event::Reasoning { text }) => text + more,
            _ => more.clone(),
        };
        let held = mask.hold_back(&mut text);
        if !held.is_empty() {
            self.0 = Some(to_event(held));
        }
        if !text.is_empty() {
            ready.push(to_event(text));
        }
        ready
    }

    /// Gives up what is held, which the caller must show when the turn ends.
    pub fn take(&mut self) -> Option<Event> {
        self.0.take()
    }
}
