//! Subagents: sessions with a fresh context and their own journal, under their parent's policy.

mod reporter;
mod tool;

use std::collections::HashMap;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
pub use tool::SubagentTool;

use super::Session;
use crate::journal::{Entries, Store, keys};

/// A parent's running subagents, by id, each with the means to stop it.
#[derive(Default)]
pub struct Running(Mutex<HashMap<String, CancellationToken>>);

/// What the parent's journal keeps of a subagent.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub agent: String,
    pub task: String,
}

pub struct Listed {
    pub id: String,
    pub record: Record,
    pub is_running: bool,
}

impl Session {
    /// Oldest first.
    pub fn list_subagents(&self) -> Vec<Listed> {
        let journal = self.journal();
        let listed = journal.entries().values().filter_map(|(key, value)| {
            let id = key.strip_prefix(keys::SUBAGENT)?;
            let is_running = self.subagents.0.lock().contains_key(id);
            Some(Listed { id: id.into(), record: Record::deserialize(value).ok()?, is_running })
        });
        listed.collect()
    }

    /// False if no subagent of that id is running.
    pub fn kill_subagent(&self, id: &str) -> bool {
        self.subagents.0.lock().get(id).inspect(|stop| stop.cancel()).is_some()
    }

    pub fn subagent_entries(&self, id: &str) -> Result<Entries> {
        Ok(self.subagent_store().read(id)?.entries)
    }

    fn subagent_store(&self) -> Store {
        Store::at(self.project.workspace.storage.join("subagents"))
    }
}
