//! An agent under test: how it starts, how it finds a model, and how its tools are called.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::PATIENCE;

/// What cannot be learned over ACP. Its texts may hold placeholders, such as `{url}`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What `{model}` stands for, unless a real model is named.
    pub model: Option<String>,
    pub env: BTreeMap<String, String>,
    /// By path in the home folder. What is not a string is written as JSON.
    pub files: BTreeMap<PathBuf, Value>,
    pub unattended: Unattended,
    pub tools: Option<Tools>,
    /// The file or folder that counts as the agent's size on disk, if that is not its program.
    pub install: Option<String>,
}

/// What makes the agent run its tools without asking.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Unattended {
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tools {
    read: Call,
    edit: Call,
    shell: Call,
    search: Call,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
}

impl Tools {
    pub fn read(&self, path: &str) -> Call {
        self.read.with(&[("path", path)])
    }

    /// Replaces one whole line.
    pub fn edit(&self, path: &str, old: &str, new: &str) -> Call {
        self.edit.with(&[("path", path), ("old", old), ("new", new)])
    }

    pub fn shell(&self, command: &str) -> Call {
        self.shell.with(&[("command", command)])
    }

    /// Looks for a regex in the whole project.
    pub fn search(&self, pattern: &str) -> Call {
        self.search.with(&[("pattern", pattern)])
    }
}

impl Call {
    fn with(&self, values: &[(&str, &str)]) -> Self {
        Self { tool: self.tool.clone(), arguments: fill_json(&self.arguments, values) }
    }
}

impl Profile {
    pub fn kit() -> Self {
        serde_json::from_str(include_str!("../profiles/kit.json")).expect("a valid profile")
    }
}

#[derive(Clone)]
pub struct Agent {
    pub(crate) profile: Profile,
    /// How long to wait for each thing that it owes.
    pub(crate) timeout: Duration,
}

impl Agent {
    /// A `command` that is not empty takes the place of the profile's.
    pub fn new(command: Vec<String>, mut profile: Profile) -> Result<Self> {
        for path in profile.files.keys() {
            let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(is_inside, "the profile's file {path:?} must be relative, with no . or ..");
        }
        if !command.is_empty() {
            profile.command = command;
        }
        let program = profile.command.first_mut().context("the profile has no command")?;
        // It starts in another folder.
        if program.contains('/') {
            *program = path::absolute(&program)?.to_string_lossy().into();
        }
        Ok(Self { profile, timeout: PATIENCE })
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The same agent, told to run its tools without asking.
    pub fn unattended(mut self) -> Self {
        let Unattended { arguments, env } = std::mem::take(&mut self.profile.unattended);
        self.profile.command.extend(arguments);
        self.profile.env.extend(env);
        self
    }
}

/// Puts each value in place of its `{name}`. Other braces stay, and so do those in a value.
pub(crate) fn fill(text: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = text.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            values.iter().find(|(known, _)| *known == name).map(|(_, value)| [*value, rest])
        });
        filled.extend(known.unwrap_or(["{", piece]));
    }
    filled
}

/// Fills every string and key.
pub(crate) fn fill_json(json: &Value, values: &[(&str, &str)]) -> Value {
    match json {
        Value::String(text) => fill(text, values).into(),
        Value::Array(items) => items.iter().map(|item| fill_json(item, values)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, item)| (fill(key, values), fill_json(item, values))).collect()
        }
        other => other.clone(),
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || -> Result<T> {
        Ok(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
    };
    read().with_context(|| format!("cannot read {} as UTF-8 JSON", path.display()))
}
