//! The append-only record of a session. Model requests and client replay are two views of it.

mod card;
mod entries;
mod event;
pub mod export;
pub mod format;
mod migrate;
mod properties;
mod store;
mod writer;

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
pub use card::*;
pub use entries::Entries;
pub use event::*;
pub use format::Header;
use format::Stored;
pub use properties::{Address, Choices, Property};
pub use store::{Store, Summary, UnknownSession};
use writer::Writer;

use crate::model::{Assistant, BlockContent};

pub struct Journal {
    pub header: Header,
    entries: Entries,
    /// The reply that is being streamed.
    draft: Assistant,
    /// What the calls that have no result yet have shown, by their ids.
    open_output: HashMap<String, String>,
    /// Absent when the session is not to be stored.
    writer: Option<Writer>,
}

impl Journal {
    /// Nothing is written until the user has said something.
    pub fn new(header: Header, store: Option<&Store>) -> Self {
        let writer = store.map(|store| Writer::unopened(store.journal_path(&header.id)));
        Self {
            header,
            entries: Entries::default(),
            draft: Assistant::default(),
            open_output: HashMap::new(),
            writer,
        }
    }

    /// Takes the session's lock and reads it. Also returns a notice of any damage.
    pub fn open(store: &Store, id: &str) -> Result<(Self, Option<String>)> {
        let (writer, stored) = Writer::open(store.find(id)?)?;
        let damage = stored.damage_notice();
        // The file's name wins, so that a copied file is a session of its own.
        let header = Header { id: id.into(), ..stored.header };
        let Stored { entries, draft, output: open_output, .. } = stored;
        Ok((Self { header, entries, draft, open_output, writer: Some(writer) }, damage))
    }

    /// Stores `entries` as a new session, all or nothing.
    pub fn create(
        header: Header,
        store: Option<&Store>,
        entries: Entries,
        secrets: &[String],
    ) -> Result<Self> {
        let mut journal = Self { entries, ..Self::new(header, store) };
        journal.redact(secrets);
        if let Some(writer) = &mut journal.writer {
            writer.create(&journal.header, &journal.entries)?;
        }
        Ok(journal)
    }

    pub fn entries(&self) -> &Entries {
        &self.entries
    }

    pub fn draft(&self) -> &Assistant {
        &self.draft
    }

    pub fn path(&self) -> Option<&Path> {
        self.writer.as_ref().map(Writer::path)
    }

    /// These values are masked in all that is written from now on.
    pub fn redact(&mut self, secrets: &[String]) {
        if let Some(writer) = &mut self.writer {
            writer.redact(secrets);
        }
    }

    /// Gives up the lock, whoever still holds on to the session.
    pub fn close(&mut self) {
        self.writer = None;
    }

    pub fn append(&mut self, event: Event) -> Result<&Entry> {
        self.append_after(self.entries.head(), event)
    }

    /// If the write fails, the journal is as it was.
    pub fn append_after(&mut self, parent: Option<EntryId>, event: Event) -> Result<&Entry> {
        let entry = Entry { id: self.entries.next_id(), parent, event };
        if let Some(writer) = &mut self.writer {
            if !writer.is_open() && is_worth_storing(&entry.event) {
                writer.create(&self.header, &self.entries)?;
            }
            writer.append(&entry)?;
            if let Event::Set(Property::Title(title)) = &entry.event {
                writer.note_title(title);
            }
        }
        match &entry.event {
            Event::Reply { .. } => self.draft = Assistant::default(),
            Event::Result { result, .. } => _ = self.open_output.remove(&result.call_id),
            _ => {}
        }
        Ok(self.entries.push(entry))
    }

    /// Keeps a piece of the reply in progress, so that a crash cannot lose what was shown.
    pub fn stream(&mut self, chunk: BlockContent) -> Result<()> {
        match &chunk {
            BlockContent::Text(text) => self.append_chunk(Chunk::Text(text.into()))?,
            BlockContent::Thought(text) => self.append_chunk(Chunk::Thought(text.into()))?,
            BlockContent::Call(_) => {}
        }
        self.draft.append(chunk);
        Ok(())
    }

    /// Keeps a piece of a running call's output, for the same reason.
    pub fn stream_output(&mut self, call_id: &str, text: &str) -> Result<()> {
        self.append_chunk(Chunk::Output { call: call_id.into(), text: text.into() })?;
        self.open_output.entry(call_id.into()).or_default().push_str(text);
        Ok(())
    }

    pub fn open_output(&self, call_id: &str) -> Option<String> {
        self.open_output.get(call_id).cloned()
    }

    fn append_chunk(&mut self, chunk: Chunk<'_>) -> Result<()> {
        self.writer.as_mut().map_or(Ok(()), |writer| writer.append_chunk(chunk))
    }
}

/// A session that has only answered `/help` or the like would crowd the list, and `kit -c` would
/// pick it over the last real one.
fn is_worth_storing(event: &Event) -> bool {
    matches!(event, Event::Prompt(_))
        || matches!(event, Event::Command { typed, .. } if typed.starts_with('!'))
}
