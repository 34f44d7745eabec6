//! Moving through a session's tree, with or without its files: undo, redo and branches.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Session;
use crate::customize::extensions::STATE_KEY;
use crate::journal::{Entries, Entry, EntryId, Event, Step, keys};
use crate::workspace::files::FileChange;

#[derive(Clone, Copy)]
pub enum Destination {
    /// An empty conversation.
    Start,
    /// Just before the prompt of this id.
    Before(EntryId),
    /// The end of the turn that the prompt of this id began.
    After(EntryId),
    /// Before the last turn.
    Undo,
    /// Where the last undo came from.
    Redo,
}

impl Destination {
    pub fn find(self, entries: &Entries) -> Result<Option<EntryId>> {
        let starts_turn = |entry: &&Entry| entry.turn_start().is_some();
        let prompt = |id| {
            entries
                .get(id)
                .filter(starts_turn)
                .with_context(|| format!("there is no prompt {id}; /tree lists them"))
        };
        Ok(match self {
            Self::Start => None,
            Self::Before(id) => prompt(id)?.parent,
            Self::After(id) => {
                let start = prompt(id)?.id;
                let later = entries.all().iter().skip_while(|entry| entry.id <= start);
                let same_turn = later.take_while(|entry| {
                    !starts_turn(entry) && !matches!(entry.event, Event::Moved { .. })
                });
                Some(same_turn.last().map_or(start, |entry| entry.id))
            }
            Self::Undo => {
                entries.backwards().find(starts_turn).context("there is nothing to undo")?.parent
            }
            Self::Redo => {
                let undone =
                    entries.backwards().take_while(|entry| !starts_turn(entry)).find_map(|entry| {
                        match entry.event {
                            Event::Moved { from, undo: true } => Some(from),
                            _ => None,
                        }
                    });
                undone.context("there is nothing to redo")?
            }
        })
    }
}

impl Session {
    /// Returns the files that it restored. If one cannot be, nothing moves.
    pub async fn go_to(&self, destination: Destination, with_files: bool) -> Result<Vec<PathBuf>> {
        let (target, undo, redo) = {
            let journal = self.journal();
            let target = destination.find(journal.entries())?;
            let (here, there) = (journal.entries().branch(), journal.entries().branch_to(target));
            let shared = here.iter().zip(&there).take_while(|(a, b)| a.id == b.id).count();
            (
                target,
                file_changes(here.into_iter().skip(shared)),
                file_changes(there.into_iter().skip(shared)),
            )
        };
        let restored =
            if with_files { self.files.restore(&undo, &redo).await? } else { Vec::new() };
        self.files.forget_seen();
        let mut journal = self.journal();
        let moved = Event::Moved {
            from: journal.entries().head(),
            undo: matches!(destination, Destination::Undo),
        };
        let plan_left = plan_of(journal.entries());
        self.frontend.show(&journal.append_after(target, moved)?.event);
        // Clients go on showing the latest plan that they were sent.
        let plan = plan_of(journal.entries());
        if plan != plan_left {
            self.frontend.show(&journal.append(Event::Plan(plan))?.event);
        }
        Ok(restored)
    }

    /// What kit's tools have changed on the current branch, as a unified diff.
    pub async fn diff(&self) -> Result<String> {
        let (changes, files) =
            (file_changes(self.journal().entries().branch()), self.files.clone());
        tokio::task::spawn_blocking(move || files.diff(&changes)).await?
    }
}

/// The branch that leads to `end`, for a session of its own. Its file changes stay behind with
/// their snapshots, and its title, model and extensions' state come along.
pub fn excerpt(entries: &Entries, end: Option<EntryId>) -> Entries {
    let is_kept = |entry: &&Entry| {
        !matches!(entry.event, Event::Set { .. } | Event::FileChange(_) | Event::Moved { .. })
    };
    let mut excerpt: Entries =
        entries.branch_to(end).into_iter().filter(is_kept).cloned().collect();
    let kept = [keys::TITLE, keys::MODEL, keys::THINKING, keys::AGENT];
    let kept = kept.into_iter().filter_map(|key| Some((key, entries.value(key)?.clone())));
    let state: BTreeMap<_, _> =
        entries.values().filter(|(key, _)| key.starts_with(STATE_KEY)).collect();
    let state = state.into_iter().map(|(key, value)| (key, value.clone()));
    for (key, value) in kept.chain(state).chain([(keys::USAGE_RESET, true.into())]) {
        excerpt.push(Entry {
            id: excerpt.next_id(),
            parent: excerpt.head(),
            event: Event::Set { key: key.into(), value },
        });
    }
    excerpt
}

fn plan_of(entries: &Entries) -> Vec<Step> {
    let latest = entries.backwards().find_map(|entry| match &entry.event {
        Event::Plan(steps) => Some(steps.clone()),
        _ => None,
    });
    latest.unwrap_or_default()
}

fn file_changes<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<FileChange> {
    let changes = entries.into_iter().filter_map(|entry| match &entry.event {
        Event::FileChange(change) => Some(change.clone()),
        _ => None,
    });
    changes.collect()
}
