//! What a project supplies: what to show the user, and what to tie trust to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ignore::WalkBuilder;
use serde_json::Value;

use super::scripts;
use crate::base::text::{self, code_block, code_span};
use crate::base::{Environment, files};
use crate::config::{self, Document, same_name};

const MAX_FILES: usize = 10_000;
const MAX_SCRIPT_BYTES: u64 = 16 << 20;
const MAX_SHOWN_LINES: usize = 100;
const MAX_SHOWN_VALUE: usize = 2000;
const MAX_SHOWN_NAMES: usize = 20;

/// Settings that can neither run nor redirect anything.
const HARMLESS_KEYS: &str = "$schema compact debug frequency-penalty keys max-retries max-steps \
    max-tokens presence-penalty quiet skill-disable stop-sequences stream stream-timeout \
    temperature theme thinking-level token-budget top-k top-p";

const SECRET_WORDS: [&str; 5] = ["key", "token", "secret", "password", "authorization"];

#[derive(Default)]
pub struct Survey {
    root: PathBuf,
    /// Each config file's name, and its settings as lines.
    documents: Vec<(String, Vec<String>)>,
    /// Such as the names of the "Skills".
    names: BTreeMap<&'static str, BTreeSet<String>>,
    /// All that can run or redirect, by where it stands.
    binding: BTreeMap<String, String>,
}

impl Survey {
    pub fn of(root: &Path, cwd: &Path, env: &Environment) -> Result<Self> {
        let mut survey = Self { root: root.into(), ..Self::default() };
        let others = [".mcp.json", ".kit/hooks.yml", ".kit/hooks.yaml", ".kit/hooks.json"];
        let config = config::project_file(root, env);
        for path in config.iter().cloned().chain(others.map(|name| root.join(name))) {
            let commands = survey.document(&path, config.as_ref() == Some(&path))?;
            for script in scripts::named_by(&commands, root, cwd)? {
                survey.code("Scripts", &script)?;
            }
        }
        for folder in [".kit", ".agents"] {
            survey.folder(&root.join(folder))?;
        }
        Ok(survey)
    }

    pub fn digest(&self) -> String {
        files::digest(serde_json::json!(self.binding).to_string().as_bytes())
    }

    /// `None` if there is nothing.
    pub fn summary(&self) -> Option<String> {
        let documents = self.documents.iter().map(|(name, lines)| {
            let shown = lines.get(..MAX_SHOWN_LINES).unwrap_or(lines);
            let more = match lines.len() - shown.len() {
                0 => String::new(),
                more => format!("\n\n**{more} more are not shown: read the file.**"),
            };
            format!("{}\n\n{}{more}", code_span(name), code_block("", &shown.join("\n")))
        });
        let lists = self.names.iter().map(|(kind, names)| {
            let mut shown: Vec<_> =
                names.iter().take(MAX_SHOWN_NAMES).map(|it| code_span(it)).collect();
            shown.extend(
                (names.len() > shown.len())
                    .then(|| format!("and {} more", names.len() - shown.len())),
            );
            format!("{kind}: {}", shown.join(", "))
        });
        let sections: Vec<_> = documents.chain(lists).collect();
        (!sections.is_empty()).then(|| text::printable(&sections.join("\n\n")).into_owned())
    }

    /// Takes in a config file, and returns the texts in it, any of which may name a script.
    fn document(&mut self, path: &Path, holds_settings: bool) -> Result<Vec<String>> {
        let Some(content) = files::read_text(path)? else { return Ok(Vec::new()) };
        let name = text::relative(path, &self.root);
        let digest = files::digest(content.as_bytes());
        let mut value = match Document::parse(path, content) {
            Ok(document) => document.value,
            Err(error) => {
                self.documents.push((name.clone(), vec![format!("unreadable: {error}")]));
                self.binding.insert(name, digest);
                return Ok(Vec::new());
            }
        };
        let mut leaves = Vec::new();
        flatten("", &value, &mut leaves);
        let lines: Vec<_> = leaves.iter().map(|(keys, leaf)| line(keys, leaf)).collect();
        let texts = leaves.iter().flat_map(|(_, leaf)| texts_in(leaf)).collect();
        self.documents.extend((!lines.is_empty()).then(|| (name.clone(), lines)));
        if let Some(settings) = value.as_object_mut().filter(|_| holds_settings) {
            settings.retain(|key, _| !HARMLESS_KEYS.split(' ').any(|it| same_name(it, key)));
        }
        if !value.is_null() && value.as_object().is_none_or(|fields| !fields.is_empty()) {
            self.binding.insert(name, value.to_string());
        }
        Ok(texts)
    }

    fn folder(&mut self, folder: &Path) -> Result<()> {
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(false).follow_links(true);
        walk.filter_entry(|entry| {
            entry.file_name() != ".git" && entry.file_name() != "node_modules"
        });
        // What cannot be read cannot be loaded either.
        for (index, entry) in walk.build().flatten().enumerate() {
            ensure!(
                index < MAX_FILES,
                "{} holds more than the limit of {MAX_FILES} files",
                folder.display()
            );
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                self.file(entry.path(), folder)?;
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, folder: &Path) -> Result<()> {
        let inside = text::relative(path, folder);
        let (section, rest) = inside.split_once('/').unwrap_or_default();
        let name = rest.split('/').next().unwrap_or(rest);
        let name = name.strip_suffix(".md").unwrap_or(name);
        let kind = match section.to_lowercase().as_str() {
            "skills" => Some("Skills"),
            "prompts" => Some("Prompt templates"),
            "agents" => Some("Agents"),
            "extensions" | "git" => return self.code("Extensions", path),
            _ => None,
        };
        if let Some(kind) = kind {
            self.names.entry(kind).or_default().insert(name.into());
        }
        if scripts::is_script(path) {
            self.code("Scripts", path)?;
        } else if kind == Some("Agents") {
            // An agent's front matter chooses its model, and so where the conversation goes.
            let profile = files::read_text(path).ok().flatten().unwrap_or_default();
            let profile = profile.trim_start();
            let header = profile.split_once("\n---").map_or("", |(header, _)| header);
            self.binding.insert(text::relative(path, &self.root), header.into());
        }
        Ok(())
    }

    fn code(&mut self, kind: &'static str, path: &Path) -> Result<()> {
        let name = text::relative(path, &self.root);
        let content = match path.metadata() {
            // A compiled server, which would take too long to read at every start.
            Ok(file) if file.len() > MAX_SCRIPT_BYTES => {
                format!("{} {:?}", file.len(), file.modified()?).into()
            }
            _ => files::read_up_to(path, MAX_SCRIPT_BYTES)?.unwrap_or_default(),
        };
        self.binding.insert(format!("content of {name}"), files::digest(&content));
        self.names.entry(kind).or_default().insert(name);
        Ok(())
    }
}

/// Each plain value, or list of them, under its dotted keys.
fn flatten<'a>(keys: &str, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
    let under = |key: &str| {
        let key = text::one_line(key, 80);
        if keys.is_empty() { key } else { format!("{}.{key}", text::tail(keys, 200)) }
    };
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| flatten(&under(key), it, leaves))
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            items.iter().for_each(|item| flatten(keys, item, leaves));
        }
        leaf => leaves.push((keys.into(), leaf)),
    }
}

fn line(keys: &str, leaf: &Value) -> String {
    let key = keys.rsplit('.').next().unwrap_or(keys).to_lowercase();
    let value = leaf.as_str().map_or_else(|| leaf.to_string(), Into::into);
    // The summary is kept in the session. A variable's name is shown, since it may be stolen.
    let is_secret = SECRET_WORDS.iter().any(|word| key.ends_with(word)) && !value.contains('$');
    let shown = if is_secret { "(hidden)".into() } else { text::elide(&value, MAX_SHOWN_VALUE) };
    format!("{keys}: {}", shown.replace('\n', "\n    "))
}

fn texts_in(leaf: &Value) -> Vec<String> {
    let items = leaf.as_array().map_or(std::slice::from_ref(leaf), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(Into::into).collect()
}
