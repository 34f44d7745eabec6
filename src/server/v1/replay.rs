//! Brings a client up to date, from wherever it last was.

use super::updates::{self, Translator};
use crate::journal::{Entries, Entry, Event, Journal};
use crate::model::{Assistant, BlockContent};
use crate::protocol::acp::SessionUpdate;
use crate::protocol::persistent::Position;

impl Position {
    /// The position of a client that has seen everything so far.
    pub(super) fn end_of(journal: &Journal) -> Self {
        let mut position = Self { entry: journal.entries().next_id(), streamed: 0 };
        for block in &journal.draft().blocks {
            position.pass_chunk(&block.content);
        }
        position
    }

    pub(super) fn pass_entry(&mut self, entry: &Entry) {
        self.entry = entry.id.saturating_add(1);
        if matches!(entry.event, Event::Reply { .. }) {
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
            // The client has seen it, but how later entries are shown depends on it.
            translator.entry(entry, false);
            continue;
        }
        at.entry = entry.id;
        if let Event::Reply { message, .. } = &entry.event {
            send_unseen(message, &mut at, &mut send);
        }
        at.pass_entry(entry);
        // Only the latest title counts, and it is sent last.
        if !matches!(entry.event, Event::Set(_)) {
            for update in translator.entry(entry, true) {
                send(update, at);
            }
        }
    }
    send_unseen(streaming, &mut at, &mut send);
    if let Some(title) = entries.title() {
        send(updates::title(title), at);
    }
}

fn send_unseen(
    reply: &Assistant,
    at: &mut Position,
    send: &mut impl FnMut(SessionUpdate, Position),
) {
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
