//! Where an agent runs: a scratch home and project, and a model that plays a fixed script.

use std::collections::{BTreeMap, VecDeque};
use std::path::{self, Component, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::model::Gate;
use crate::{PATIENCE, Reply, ScriptedModel};

/// The model answers this prompt, like any that it does not know, with [`ANSWER`].
pub(super) const GREET: &str = "Say your line.";
pub(super) const ANSWER: &str = "Scripted";
/// The model makes the profile's calls, one to a reply.
pub(super) const WORK: &str = "Use your tools.";
/// The model starts a reply, and ends it only when released.
pub(super) const STALL: &str = "Take your time.";

/// What the checks cannot learn over ACP. `{url}` stands for the model's origin, and `{project}`
/// for the session's folder.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    env: BTreeMap<String, String>,
    /// By path in the home folder. What is not a string is written as JSON.
    files: BTreeMap<PathBuf, Value>,
    calls: Vec<Call>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    tool: String,
    arguments: Value,
}

impl Profile {
    pub fn kit() -> Self {
        serde_json::from_str(include_str!("../../profiles/kit.json")).expect("a valid profile")
    }
}

#[derive(Clone)]
pub struct Agent {
    program: PathBuf,
    arguments: Vec<String>,
    profile: Profile,
    pub(super) timeout: Duration,
}

impl Agent {
    pub fn new(command: Vec<String>, profile: Profile) -> Result<Self> {
        for path in profile.files.keys() {
            let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(is_inside, "the profile's file {path:?} must be relative, with no . or ..");
        }
        let (program, arguments) = command.split_first().context("the command is empty")?;
        // It starts in another folder.
        let program = if program.contains('/') { path::absolute(program)? } else { program.into() };
        Ok(Self { program, arguments: arguments.into(), profile, timeout: PATIENCE })
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

pub struct Stage {
    pub project: PathBuf,
    pub(super) home: PathBuf,
    pub(super) agent: Agent,
    model: ScriptedModel,
    stalled: Arc<AtomicBool>,
    gate: Gate,
    _folder: TempDir,
}

impl Stage {
    pub fn new(agent: &Agent) -> Result<Self> {
        let folder = TempDir::with_prefix("conformance-")?;
        let root = folder.path().canonicalize()?;
        let stage = Self {
            project: root.join("project"),
            home: root.join("home"),
            agent: agent.clone(),
            model: ScriptedModel::start()?,
            stalled: Arc::default(),
            gate: Gate::default(),
            _folder: folder,
        };
        fs::create_dir(&stage.home)?;
        fs::create_dir(&stage.project)?;
        fs::write(stage.project.join("notes.txt"), "old\n")?;
        for (name, content) in &agent.profile.files {
            let path = stage.home.join(name);
            path.parent().map(fs::create_dir_all).transpose()?;
            let text = content.as_str().map_or_else(|| content.to_string(), Into::into);
            fs::write(path, stage.fill(&text))?;
        }
        stage.script();
        Ok(stage)
    }

    /// Of our environment it gets only `PATH`, so that no real key or setting reaches it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.agent.program);
        command
            .args(self.agent.arguments.iter().map(|argument| self.fill(argument)))
            .current_dir(&self.home)
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", &self.home)
            .envs(self.agent.profile.env.iter().map(|(name, value)| (name, self.fill(value))));
        command
    }

    pub(super) fn has_calls(&self) -> bool {
        !self.agent.profile.calls.is_empty()
    }

    pub(super) fn has_stalled(&self) -> bool {
        self.stalled.load(Ordering::Relaxed)
    }

    pub(super) fn release(&self) {
        self.gate.open();
    }

    fn fill(&self, text: &str) -> String {
        text.replace("{url}", self.model.url().trim_end_matches("/v1"))
            .replace("{project}", &self.project.to_string_lossy())
    }

    /// Replies go by what a request holds, not by its turn: agents also ask for titles and such.
    fn script(&self) {
        let reply = |(number, call): (usize, &Call)| {
            Reply::numbered_call(number, &call.tool, self.fill(&call.arguments.to_string()))
        };
        let mut calls: VecDeque<_> =
            self.agent.profile.calls.iter().enumerate().map(reply).collect();
        let (stalled, gate) = (self.stalled.clone(), self.gate.clone());
        // How an agent talks to its model is no part of ACP.
        self.model.be_lenient();
        self.model.otherwise(move |request| {
            let body = request.body.to_string();
            if body.contains(STALL) {
                stalled.store(true, Ordering::Relaxed);
                return Reply::text(ANSWER).held_by(&gate);
            }
            let is_working = body.contains(WORK) && !request.tools().is_empty();
            calls.pop_front_if(|_| is_working).unwrap_or_else(|| Reply::text(ANSWER))
        });
    }
}
