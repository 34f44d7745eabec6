//! `hooks.yml`. Each hook is read by itself, so that a broken one stops no other.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::EventName;
use super::matcher::Matcher;
use crate::base::{files, text};
use crate::config::{Document, Problem, decode};

const DEFAULT_TIMEOUT: f64 = 60.0;

pub struct Hook {
    pub event: EventName,
    pub matcher: Matcher,
    pub command: String,
    pub timeout: Duration,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    hooks: Map<String, Value>,
    #[serde(rename = "description")]
    _description: Value,
}

#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    matcher: String,
    hooks: Vec<Value>,
    #[serde(default, rename = "description")]
    _description: Value,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    _kind: Option<Kind>,
    command: String,
    timeout: Option<f64>,
    #[serde(default, rename = "description", alias = "statusMessage")]
    _description: Value,
}

#[derive(Deserialize)]
enum Kind {
    #[serde(rename = "command")]
    Command,
}

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let names = ["hooks.yml", "hooks.yaml", "hooks.json"];
    names.iter().map(|name| folder.join(name)).find(|path| path.exists())
}

#[derive(Default)]
pub struct HookFile {
    /// The hooks that could be read.
    pub hooks: Vec<Hook>,
    /// The matchers of the `PreToolUse` hooks that could not be read.
    pub broken_guards: Vec<Matcher>,
}

/// Adds a line to `problems` for each broken hook, with its file and line.
pub fn read(path: &Path, problems: &mut Vec<String>) -> HookFile {
    let mut reader = Reader::default();
    match Document::read(path) {
        Ok(Some(document)) => {
            reader.read_file(&document.value);
            problems.extend(Problem::summarize(&reader.problems, |it| document.describe(it)));
        }
        Ok(None) => {}
        Err(error) => {
            problems.push(format!("{error:#}; none of its hooks will run"));
            if may_hold_guard(path) {
                reader.file.broken_guards.push(Matcher::Everything);
            }
        }
    }
    reader.file
}

/// Whether a file of hooks or an extension that did not load may have been there to stop calls.
pub fn may_hold_guard(path: &Path) -> bool {
    files::read_text(path).ok().flatten().is_none_or(|text| mentions_guard(&text))
}

fn mentions_guard(text: &str) -> bool {
    text.to_lowercase().replace(['_', '-'], "").contains("pretool")
}

#[derive(Default)]
struct Reader {
    file: HookFile,
    problems: Vec<Problem>,
}

impl Reader {
    fn read_file(&mut self, value: &Value) {
        let file = self.decode::<File>(value, &[]).unwrap_or_default();
        // A file whose `hooks` key is missing, or holds a list, may still have meant to guard.
        if file.hooks.is_empty() && !self.problems.is_empty() && mentions_guard(&value.to_string())
        {
            self.mark_broken(EventName::PreToolUse, &Matcher::Everything);
        }
        for (name, groups) in file.hooks {
            let keys = ["hooks", &name];
            let Some(event) = self.decode(&name.as_str().into(), &keys) else {
                if mentions_guard(&name) || text::nearest(&name, ["PreToolUse"]).is_some() {
                    self.mark_broken(EventName::PreToolUse, &Matcher::Everything);
                }
                continue;
            };
            for (at, group) in
                self.decode::<Vec<Value>>(&groups, &keys).iter().flatten().enumerate()
            {
                if self.read_group(event, group, &["hooks", &name, &at.to_string()]).is_none() {
                    self.mark_broken(event, &Matcher::Everything);
                }
            }
        }
    }

    fn read_group(&mut self, event: EventName, value: &Value, keys: &[&str]) -> Option<()> {
        let group: Group = self.decode(value, keys)?;
        let invalid = |why| Problem::new(&["matcher"], why);
        let matcher = self.or_report(Matcher::new(&group.matcher, event).map_err(invalid), keys)?;
        for (at, entry) in group.hooks.iter().enumerate() {
            let at = at.to_string();
            if self.read_entry(event, &matcher, entry, &[keys, &["hooks", &at]].concat()).is_none()
            {
                self.mark_broken(event, &matcher);
            }
        }
        Some(())
    }

    fn read_entry(
        &mut self,
        event: EventName,
        matcher: &Matcher,
        value: &Value,
        keys: &[&str],
    ) -> Option<()> {
        let Entry { command, timeout, .. } = self.decode(value, keys)?;
        let seconds = timeout.filter(|seconds| *seconds != 0.0).unwrap_or(DEFAULT_TIMEOUT);
        let invalid = |_| Problem::new(&["timeout"], "expected seconds");
        let timeout =
            self.or_report(Duration::try_from_secs_f64(seconds).map_err(invalid), keys)?;
        self.file.hooks.push(Hook { event, matcher: matcher.clone(), command, timeout });
        Some(())
    }

    fn mark_broken(&mut self, event: EventName, matcher: &Matcher) {
        if event == EventName::PreToolUse {
            self.file.broken_guards.push(matcher.clone());
        }
    }

    fn decode<T: DeserializeOwned>(&mut self, value: &Value, keys: &[&str]) -> Option<T> {
        let (taken, unknown) = self.or_report(decode(value), keys)?;
        self.problems.extend(unknown.into_iter().map(|problem| problem.under(keys)));
        Some(taken)
    }

    fn or_report<T>(&mut self, result: Result<T, Problem>, keys: &[&str]) -> Option<T> {
        let skipped = |it: Problem| Problem { cause: it.cause + "; it will not run", ..it };
        result.map_err(|problem| self.problems.push(skipped(problem).under(keys))).ok()
    }
}
