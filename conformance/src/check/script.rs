//! The model that the checks talk to, which plays a fixed script.

use std::collections::VecDeque;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use crate::model::Gate;
use crate::{Agent, Endpoint, Reply, ScriptedModel, Stage};

/// The model answers this prompt, like any that it does not know, with [`ANSWER`].
pub(super) const GREET: &str = "Say your line.";
pub(super) const ANSWER: &str = "Scripted";
/// The model reads `notes.txt`, edits it and runs a command, one call to a reply.
pub(super) const WORK: &str = "Use your tools.";
/// The model starts a reply, and ends it only when released.
pub(super) const STALL: &str = "Take your time.";

pub struct Script {
    pub stage: Stage,
    stalled: Arc<AtomicBool>,
    gate: Gate,
}

impl Script {
    /// Replies go by what a request holds, not by its turn: agents also ask for titles and such.
    pub fn start(agent: &Agent) -> Result<Self> {
        let model = ScriptedModel::start()?;
        let stage = Stage::new(agent, Endpoint::scripted(model.address))?;
        let notes = stage.project.join("notes.txt");
        fs::write(&notes, "old\n")?;
        let notes = notes.to_string_lossy();
        let calls = agent.profile.tools.iter().flat_map(|tools| {
            [tools.read(&notes), tools.edit(&notes, "old", "new"), tools.shell("touch made.txt")]
        });
        let mut calls: VecDeque<_> =
            calls.enumerate().map(|(number, call)| Reply::numbered_call(number, &call)).collect();

        let script = Self { stage, stalled: Arc::default(), gate: Gate::default() };
        let (stalled, gate) = (script.stalled.clone(), script.gate.clone());
        // How an agent talks to its model is no part of ACP.
        model.be_lenient();
        model.otherwise(move |request| {
            let body = request.body.to_string();
            if body.contains(STALL) {
                stalled.store(true, Ordering::Relaxed);
                return Reply::text(ANSWER).held_by(&gate);
            }
            let is_working = body.contains(WORK) && !request.tools().is_empty();
            calls.pop_front_if(|_| is_working).unwrap_or_else(|| Reply::text(ANSWER))
        });
        Ok(script)
    }

    pub(super) fn has_calls(&self) -> bool {
        self.stage.agent.profile.tools.is_some()
    }

    pub(super) fn has_stalled(&self) -> bool {
        self.stalled.load(Ordering::Relaxed)
    }

    pub(super) fn release(&self) {
        self.gate.open();
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.release();
    }
}
