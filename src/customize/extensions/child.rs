//! The server's handle on one extension's process, which runs several functions at once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::task::AbortOnDropHandle;

use super::messages::{FromLua, Handler, Request, Returned, RunId, ToLua};
use super::{Spawn, lua};
use crate::platform::process::was_ended_by_watchdog;
use crate::workspace::process::{self, Child, Program};

/// Dropping it ends the process.
pub struct ExtensionProcess {
    outbox: UnboundedSender<ToLua>,
    state: Arc<Mutex<State>>,
    relay_task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    runs: HashMap<RunId, UnboundedSender<Step>>,
    last_run: RunId,
    why_stopped: Option<String>,
}

pub enum Step {
    Request(Request),
    Done(Returned),
}

/// One call of a function in the extension. Dropping it before it is done cancels it.
pub struct Run<'a> {
    process: &'a ExtensionProcess,
    id: RunId,
    steps: UnboundedReceiver<Step>,
}

impl ExtensionProcess {
    pub fn spawn(file: &Path, spawn: Spawn<'_>) -> Result<Self> {
        let [kit, file] = [&*process::own_image()?, file].map(|it| it.display().to_string());
        let child =
            spawn(Program { argv: vec![kit, lua::ROLE.into(), file], ..Program::default() })?;
        let (outbox, outgoing) = unbounded_channel();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let relay_task = tokio::spawn(async move {
            let why = relay(child, outgoing, &shared).await;
            shared.lock().stop(why.unwrap_or_else(|error| format!("{error:#}")));
        });
        Ok(Self { outbox, state, relay_task: AbortOnDropHandle::new(relay_task) })
    }

    pub fn start(&self, handler: Handler, input: Value) -> Run<'_> {
        let (sender, steps) = unbounded_channel();
        let mut state = self.state.lock();
        state.last_run += 1;
        let id = state.last_run;
        if state.why_stopped.is_none() {
            state.runs.insert(id, sender);
            self.send(ToLua::Start(id, handler, input));
        }
        Run { process: self, id, steps }
    }

    pub fn stop(&self, why: String) {
        self.state.lock().stop(why);
        self.relay_task.abort();
    }

    pub fn why_stopped(&self) -> Option<String> {
        self.state.lock().why_stopped.clone()
    }

    fn send(&self, message: ToLua) {
        // A process that is gone shows as the end of each run's steps.
        let _ = self.outbox.send(message);
    }
}

impl State {
    fn stop(&mut self, why: String) {
        self.why_stopped.get_or_insert(why);
        self.runs.clear();
    }
}

impl Run<'_> {
    /// `None` if the extension has stopped.
    pub async fn next(&mut self) -> Option<Step> {
        self.steps.recv().await
    }

    pub fn reply(&self, result: Result<Value>) {
        self.process.send(ToLua::Reply(self.id, result.map_err(|error| format!("{error:#}"))));
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if self.process.state.lock().runs.remove(&self.id).is_some() {
            self.process.send(ToLua::Cancel(self.id));
        }
    }
}

/// Relays messages both ways until the process ends, and says why it did.
async fn relay(
    mut child: Child,
    mut outgoing: UnboundedReceiver<ToLua>,
    state: &Mutex<State>,
) -> Result<String> {
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    let write = async {
        while let Some(message) = outgoing.recv().await {
            let line = serde_json::to_string(&message)? + "\n";
            stdin.write_all(line.as_bytes()).await?;
        }
        anyhow::Ok(())
    };
    let read = async {
        let mut lines = BufReader::new(stdout).lines();
        while let Some(line) = lines.next_line().await? {
            let message = serde_json::from_str(&line)?;
            let runs = &mut state.lock().runs;
            let (run, step) = match message {
                FromLua::Request(id, request) => (runs.get(&id).cloned(), Step::Request(request)),
                FromLua::Done(id, returned) => (runs.remove(&id), Step::Done(returned)),
                FromLua::Fatal(why) => return Ok(why),
            };
            if let Some(run) = run {
                let _ = run.send(step);
            }
        }
        let status = child.wait().await?;
        let is_late = was_ended_by_watchdog(status);
        anyhow::Ok(if is_late { lua::too_slow() } else { format!("it ended with {status}") })
    };
    tokio::select! {
        why = read => why,
        // If the process no longer listens, the last thing that it sent says why.
        Ok(()) = write => Ok("its session has closed".into()),
    }
}
