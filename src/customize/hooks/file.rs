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
    /// The ones that are sound.
    pub hooks: Vec<Hook>,
    /// What the `PreToolUse` hooks that could not be read were to guard.
    pub lost_guards: Vec<Matcher>,
}

/// `problems` hears of each broken hook, with its file and line.
pub fn read(path: &Path, problems: &mut Vec<String>) -> HookFile {
    let mut reader = Reader::default();
    match Document::read(path) {
        Ok(Some(document)) => {
            reader.file(&document.value);
            problems.extend(Problem::summarize(&reader.problems, |it| document.describe(it)));
        }
        Ok(None) => {}
        Err(error) => {
            problems.push(format!("{error:#}; none of its hooks will run"));
            if may_hold_guard(path) {
                reader.read.lost_guards.push(Matcher::Everything);
            }
        }
    }
    reader.read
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
    read: HookFile,
    problems: Vec<Problem>,
}

impl Reader {
    fn file(&mut self, value: &Value) {
        let file = self.take::<File>(value, &[]).unwrap_or_default();
        // As when the `hooks` key is missing, or holds a list.
        if file.hooks.is_empty() && !self.problems.is_empty() && mentions_guard(&value.to_string())
        {
            self.lose(EventName::PreToolUse, &Matcher::Everything);
        }
        for (name, groups) in file.hooks {
            let keys = ["hooks", &name];
            let Some(event) = self.take(&name.as_str().into(), &keys) else {
                if mentions_guard(&name) || text::nearest(&name, ["PreToolUse"]).is_some() {
                    self.lose(EventName::PreToolUse, &Matcher::Everything);
                }
                continue;
            };
            for (at, group) in self.take::<Vec<Value>>(&groups, &keys).iter().flatten().enumerate()
            {
                if self.group(event, group, &["hooks", &name, &at.to_string()]).is_none() {
                    self.lose(event, &Matcher::Everything);
                }
            }
        }
    }

    fn group(&mut self, event: EventName, value: &Value, keys: &[&str]) -> Option<()> {
        let group: Group = self.take(value, keys)?;
        let invalid = |why| Problem::new(&["matcher"], why);
        let matcher = self.note(Matcher::new(&group.matcher, event).map_err(invalid), keys)?;
        for (at, entry) in group.hooks.iter().enumerate() {
            let at = at.to_string();
            if self.entry(event, &matcher, entry, &[keys, &["hooks", &at]].concat()).is_none() {
                self.lose(event, &matcher);
            }
        }
        Some(())
    }

    fn entry(
        &mut self,
        event: EventName,
        matcher: &Matcher,
        value: &Value,
        keys: &[&str],
    ) -> Option<()> {
        let Entry { command, timeout, .. } = self.take(value, keys)?;
        let seconds = timeout.filter(|seconds| *seconds != 0.0).unwrap_or(DEFAULT_TIMEOUT);
        let invalid = |_| Problem::new(&["timeout"], "expected seconds");
        let timeout = self.note(Duration::try_from_secs_f64(seconds).map_err(invalid), keys)?;
        self.read.hooks.push(Hook { event, matcher: matcher.clone(), command, timeout });
        Some(())
    }

    fn lose(&mut self, event: EventName, matcher: &Matcher) {
        self.read.lost_guards.extend((event == EventName::PreToolUse).then(|| matcher.clone()));
    }

    fn take<T: DeserializeOwned>(&mut self, value: &Value, keys: &[&str]) -> Option<T> {
        let (taken, unknown) = self.note(decode(value), keys)?;
        self.problems.extend(unknown.into_iter().map(|problem| problem.under(keys)));
        Some(taken)
    }

    fn note<T>(&mut self, result: Result<T, Problem>, keys: &[&str]) -> Option<T> {
        let skipped = |it: Problem| Problem { cause: it.cause + "; it will not run", ..it };
        result.map_err(|problem| self.problems.push(skipped(problem).under(keys))).ok()
    }
}
