//! Moving through a session's tree, with or without its files: undo, redo and branches.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::agent::Agent;
use crate::customize::extensions::STATE_KEY;
use crate::journal::{Entries, Entry, EntryId, Event, Property, Step};
use crate::protocol::messages::TreeNode;
use crate::workspace::files::FileChange;

#[derive(Clone, Copy)]
pub enum TreePosition {
    /// An empty conversation.
    Start,
    /// Just before the prompt of this id.
    Before(EntryId),
    /// The end of the turn that the prompt of this id began.
    After(EntryId),
    /// Before the last turn.
    Undo,
    /// Where the conversation was before the last undo.
    Redo,
}

impl TreePosition {
    /// The entry that the conversation would end with.
    fn find(self, entries: &Entries) -> Result<Option<EntryId>> {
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
                let undone = entries.latest_turn().find_map(|entry| match entry.event {
                    Event::Moved { from, undo: true } => Some(from),
                    _ => None,
                });
                undone.context("there is nothing to redo")?
            }
        })
    }
}

/// Returns the files that it restored. If one cannot be restored, nothing moves.
pub async fn go_to(agent: &Agent, to: TreePosition, with_files: bool) -> Result<Vec<PathBuf>> {
    let conversation = &agent.conversation;
    let target = to.find(conversation.journal().entries())?;
    let mut restored = Vec::new();
    if with_files {
        let (undo, redo) = changes_on_the_way(conversation.journal().entries(), target);
        restored = agent.files.restore(&undo, &redo).await?;
    }
    agent.files.forget_seen();

    let mut journal = conversation.journal();
    let plan_before = plan_of(journal.entries());
    let moved =
        Event::Moved { from: journal.entries().head(), undo: matches!(to, TreePosition::Undo) };
    conversation.frontend.show(journal.append_after(target, moved)?, None);
    // Clients go on showing the latest plan that they were sent.
    let plan = plan_of(journal.entries());
    if plan != plan_before {
        conversation.frontend.show(journal.append(Event::Plan(plan))?, None);
    }
    Ok(restored)
}

/// What kit's tools have changed on the current branch, as a unified diff.
pub async fn diff(agent: &Agent) -> Result<String> {
    let changes = file_changes(agent.conversation.journal().entries().branch());
    let files = agent.files.clone();
    tokio::task::spawn_blocking(move || files.diff(&changes)).await?
}

/// The entries of a new session: the current branch, or what came `before` one prompt. The title,
/// the choices and the extensions' state come along. File changes stay behind with their snapshots.
pub fn fork(entries: &Entries, before: Option<EntryId>) -> Result<Entries> {
    let end = match before {
        Some(prompt) => TreePosition::Before(prompt).find(entries)?,
        None => entries.head(),
    };
    let is_kept = |entry: &&Entry| {
        !matches!(entry.event, Event::Set(_) | Event::FileChange(_) | Event::Moved { .. })
    };
    let mut fork: Entries = entries.branch_to(end).into_iter().filter(is_kept).cloned().collect();

    let title = entries.title().map(|title| Property::Title(title.into()));
    let state = entries.data().iter().filter(|(key, _)| key.starts_with(STATE_KEY));
    let state = state.map(|(key, value)| Property::Data { key: key.clone(), value: value.clone() });
    let properties = title.into_iter().chain(entries.choices().clone().into_properties());
    for property in properties.chain(state).chain([Property::UsageReset(true)]) {
        fork.push(Entry { id: fork.next_id(), parent: fork.head(), event: Event::Set(property) });
    }
    Ok(fork)
}

/// Every prompt that began a turn, on any branch, oldest first.
pub fn tree(entries: &Entries) -> Vec<TreeNode> {
    let current: HashSet<EntryId> = entries.backwards().map(|entry| entry.id).collect();
    // For each entry, the prompt of the turn that it belongs to.
    let mut turn_of: HashMap<EntryId, Option<EntryId>> = HashMap::new();
    let mut nodes = Vec::new();
    for entry in entries.all() {
        let parent = entry.parent.and_then(|parent| *turn_of.get(&parent)?);
        let Some(prompt) = entry.turn_start() else {
            turn_of.insert(entry.id, parent);
            continue;
        };
        turn_of.insert(entry.id, Some(entry.id));
        let on_current_branch = current.contains(&entry.id);
        nodes.push(TreeNode { id: entry.id, parent, text: prompt.as_typed(), on_current_branch });
    }
    nodes
}

/// The file changes to undo, and then those to redo, on the way to `target`.
fn changes_on_the_way(
    entries: &Entries,
    target: Option<EntryId>,
) -> (Vec<FileChange>, Vec<FileChange>) {
    let (here, there) = (entries.branch(), entries.branch_to(target));
    let shared = here.iter().zip(&there).take_while(|(a, b)| a.id == b.id).count();
    (file_changes(here.into_iter().skip(shared)), file_changes(there.into_iter().skip(shared)))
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
