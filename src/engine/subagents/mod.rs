//! Subagents: agents with a fresh context and their own journal, under their parent's policy.

mod reporter;
mod tool;

use std::collections::HashMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
pub use tool::{ID_NOTE, SubagentTool};

use super::project::Project;
use crate::journal::{Event, Property, Store};
use crate::protocol::messages::Subagent;

/// The parent's journal has a [`Record`] under this prefix and each subagent's id.
const RECORD_KEY: &str = "subagent:";

#[derive(Serialize, Deserialize)]
struct Record {
    agent: String,
    task: String,
}

/// The means to stop each running subagent, by its id.
#[derive(Default)]
pub struct RunningSubagents(Mutex<HashMap<String, CancellationToken>>);

impl RunningSubagents {
    /// False if no subagent of that id is running.
    pub fn stop(&self, id: &str) -> bool {
        let Some(cancel) = self.0.lock().get(id).cloned() else { return false };
        cancel.cancel();
        true
    }
}

/// The subagents that a session has started, oldest first.
pub fn list(project: &Project) -> Vec<Subagent> {
    let journal = project.conversation.journal();
    let listed = journal.entries().all().iter().filter_map(|entry| {
        let Event::Set(Property::Data { key, value }) = &entry.event else { return None };
        let id = key.strip_prefix(RECORD_KEY)?;
        let Record { agent, task } = Record::deserialize(value).ok()?;
        let running = project.subagents.0.lock().contains_key(id);
        Some(Subagent { id: id.into(), agent, task, running })
    });
    listed.collect()
}

pub fn store(project: &Project) -> Store {
    Store::at(project.workspace.storage.join("subagents"))
}
