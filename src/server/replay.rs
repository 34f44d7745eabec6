//! Brings a client up to date, from wherever it last was.

use super::updates::{self, Translator};
use crate::journal::{Entries, Event, keys};
use crate::model::{Assistant, BlockContent};
use crate::protocol::acp::SessionUpdate;
use crate::protocol::persistent::Position;

impl Position {
    pub(super) fn pass_event(&mut self, event: &Event) {
        self.entry = self.entry.saturating_add(1);
        if matches!(event, Event::Reply { .. }) {
            self.streamed = 0;
        }
    }

    pub(super) fn pass_chunk(&mut self, chunk: &BlockContent) {
        if let BlockContent::Text(text) | BlockContent::Thought(text) = chunk {
            self.streamed += text.len();
        }
    }
}

/// Sends what the current branch and the `streaming` reply hold beyond `seen`, each update with the
/// position just after it.
pub fn replay(
    entries: &Entries,
    streaming: &Assistant,
    seen: Position,
    translator: &mut Translator,
    mut send: impl FnMut(SessionUpdate, Position),
) {
    let mut at = seen;
    for entry in entries.branch() {
        if entry.id < seen.entry {
            // Later updates depend on earlier events.
            translator.event(&entry.event, entry.id, false);
            continue;
        }
        at.entry = entry.id;
        if let Event::Reply { message, .. } = &entry.event {
            rest_of(message, &mut at, &mut send);
        }
        at.pass_event(&entry.event);
        if !matches!(entry.event, Event::Set { .. }) {
            let updates = translator.event(&entry.event, entry.id, true);
            updates.into_iter().for_each(|update| send(update, at));
        }
    }
    rest_of(streaming, &mut at, &mut send);
    if let Some(title) = entries.text(keys::TITLE) {
        send(updates::titled(&title), at);
    }
}

fn rest_of(reply: &Assistant, at: &mut Position, send: &mut impl FnMut(SessionUpdate, Position)) {
    let mut to_skip = at.streamed;
    for block in &reply.blocks {
        let mut unseen = |text: &str| {
            let (seen, rest) = text.split_at(text.ceil_char_boundary(to_skip.min(text.len())));
            to_skip = to_skip.saturating_sub(seen.len());
            rest.to_owned()
        };
        let rest = match &block.content {
            BlockContent::Text(text) => BlockContent::Text(unseen(text)),
            BlockContent::Thought(text) => BlockContent::Thought(unseen(text)),
            BlockContent::Call(_) => continue,
        };
        at.pass_chunk(&rest);
        if let Some(update) = updates::chunk(&rest) {
            send(update, *at);
        }
    }
}
