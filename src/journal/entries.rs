//! A session's entries, and the tree that their parents make.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Choices, Entry, EntryId, Event, Property};
use crate::model::Usage;

/// Ids rise, and every parent is an earlier entry.
#[derive(Clone, Default)]
pub struct Entries {
    all: Vec<Entry>,
    // These follow from `all`. They are kept current so that a step does not slow as it grows.
    title: Option<String>,
    choices: Choices,
    data: BTreeMap<String, Value>,
    call_ids: HashSet<String>,
    usage: Usage,
}

impl Entries {
    pub fn all(&self) -> &[Entry] {
        &self.all
    }

    pub fn get(&self, id: EntryId) -> Option<&Entry> {
        let without_gaps = self.all.get(id as usize).filter(|entry| entry.id == id);
        without_gaps
            .or_else(|| self.all.get(self.all.binary_search_by_key(&id, |entry| entry.id).ok()?))
    }

    /// Where the conversation stands.
    pub fn head(&self) -> Option<EntryId> {
        self.all.last().map(|entry| entry.id)
    }

    pub fn next_id(&self) -> EntryId {
        self.head().map_or(0, |head| head.saturating_add(1))
    }

    /// An entry whose parent was lost to damage follows the one before it.
    pub fn push(&mut self, mut entry: Entry) -> &Entry {
        if entry.parent.is_some_and(|parent| self.get(parent).is_none()) {
            entry.parent = self.head();
        }
        entry.id = entry.id.max(self.next_id());
        self.index(&entry.event);
        self.all.push_mut(entry)
    }

    fn index(&mut self, event: &Event) {
        match event {
            Event::Set(Property::Title(title)) => self.title = Some(title.clone()),
            Event::Set(Property::UsageReset(_)) => self.usage = Usage::default(),
            Event::Set(Property::Data { key, value }) => {
                self.data.insert(key.clone(), value.clone());
            }
            // This is how plan mode from a flag or a setting is kept, and how it ends.
            Event::Context { plan_mode: Some(is_on), .. } => self.choices.plan_mode = *is_on,
            Event::Set(choice) => self.choices.apply(choice),
            Event::Reply { message, .. } => {
                self.call_ids.extend(message.calls().map(|call| call.id.clone()))
            }
            _ => {}
        }
        self.usage += event.usage();
    }

    /// From `end` back to the start of its branch.
    pub fn ancestors(&self, end: Option<EntryId>) -> impl Iterator<Item = &Entry> {
        let parent = |entry: &&Entry| self.get(entry.parent.filter(|parent| *parent < entry.id)?);
        std::iter::successors(end.and_then(|end| self.get(end)), parent)
    }

    /// The current branch, newest first.
    pub fn backwards(&self) -> impl Iterator<Item = &Entry> {
        self.ancestors(self.head())
    }

    /// The branch that leads to `end`, oldest first.
    pub fn branch_to(&self, end: Option<EntryId>) -> Vec<&Entry> {
        let mut branch: Vec<_> = self.ancestors(end).collect();
        branch.reverse();
        branch
    }

    /// The current branch, oldest first.
    pub fn branch(&self) -> Vec<&Entry> {
        self.branch_to(self.head())
    }

    /// The entries since the latest prompt, newest first.
    pub fn latest_turn(&self) -> impl Iterator<Item = &Entry> {
        self.backwards().take_while(|entry| entry.turn_start().is_none())
    }

    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    pub fn choices(&self) -> &Choices {
        &self.choices
    }

    /// The latest value of each [`Property::Data`].
    pub fn data(&self) -> &BTreeMap<String, Value> {
        &self.data
    }

    /// All that was spent, on any branch, since the count was last reset.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Whether the model has made a call of this id, on any branch.
    pub fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }
}

impl FromIterator<Entry> for Entries {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut all = Self::default();
        for entry in entries {
            all.push(entry);
        }
        all
    }
}
