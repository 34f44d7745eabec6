//! The settings of one source, checked and with their paths resolved.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value, json};

use super::lenient::{decode, is_unset, same_name};
use super::variables::{Syntax, substitute_all};
use super::{Document, Problem, Settings, UNNAMED_MODEL, preferences_file};
use crate::base::{Environment, files, text};
use crate::protocol::Launch;

const GUARDS: [&str; 3] = ["permissions", "approval", "sandbox"];

/// Where a setting comes from, lowest first.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Preferences(PathBuf),
    User(PathBuf),
    Project(PathBuf),
    Environment,
    Flags,
}

impl Source {
    /// Whether it holds for one run only, as flags and variables do.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Environment | Self::Flags)
    }

    /// The file, variable or flag that gave `key`.
    pub fn name(&self, key: &str) -> String {
        match self {
            Self::Preferences(path) | Self::User(path) | Self::Project(path) => {
                path.display().to_string()
            }
            Self::Environment => variable_for(key),
            Self::Flags => format!("--{key}"),
        }
    }
}

/// `KIT_MAX_TOKENS` for `max-tokens`, and `KIT_MCP_SERVERS` for `mcpServers`.
pub fn variable_for(key: &str) -> String {
    let spell = |c: char| match c {
        '-' => "_".into(),
        _ if c.is_uppercase() => format!("_{c}"),
        _ => c.to_ascii_uppercase().to_string(),
    };
    format!("KIT_{}", key.chars().map(spell).collect::<String>())
}

#[derive(Clone)]
pub struct Layer {
    pub source: Source,
    /// The settings that it gives, under their proper keys.
    pub values: Map<String, Value>,
    /// The folder that its relative paths start from.
    pub(super) base: PathBuf,
    pub(super) warnings: Vec<String>,
    document: Option<Document>,
}

impl Layer {
    pub(super) fn of_flags(launch: &Launch) -> Result<Self> {
        Self::new(Source::Flags, &launch.dir, None).fill(launch.flags.clone().into(), &launch.env)
    }

    /// `KIT_*` variables that name no setting have other uses, and are passed over.
    pub(super) fn of_environment(launch: &Launch) -> Result<Self> {
        let mut written = Map::new();
        let mut defaults = None;
        for (variable, text) in launch.env.iter() {
            let Some(name) = variable.strip_prefix("KIT_") else { continue };
            let defaults = defaults.get_or_insert_with(|| Settings::default().to_map());
            let Some((key, default)) = defaults.iter().find(|(key, _)| same_name(key, name)) else {
                continue;
            };
            let is_nested = default.is_object() || (default.is_array() && text.starts_with('['));
            let value = if is_nested || (key == "theme" && text.starts_with('{')) {
                Document::parse(Path::new(variable), text.into())?.value
            } else if default.is_array() && !text.is_empty() {
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
            } else {
                text.into()
            };
            written.insert(key.clone(), value);
        }
        Self::new(Source::Environment, &launch.dir, None).fill(written.into(), &launch.env)
    }

    /// kit writes this file itself, so one that is broken only earns a warning.
    pub(super) fn of_preferences(env: &Environment) -> Option<Self> {
        let path = preferences_file(env);
        Self::of_file(&path, Source::Preferences, env).unwrap_or_else(|error| {
            let warnings = vec![format!("Saved preferences are ignored: {error:#}")];
            Some(Self { warnings, ..Self::new(Source::Preferences(path), &env.config_dir(), None) })
        })
    }

    /// `None` if there is no such file.
    pub(super) fn of_file(
        path: &Path,
        source: fn(PathBuf) -> Source,
        env: &Environment,
    ) -> Result<Option<Self>> {
        let Some(mut document) = Document::read(path)? else { return Ok(None) };
        let mut written = document.value.take();
        let layer = Self::new(source(path.into()), path.parent().unwrap_or(path), Some(document));
        for (key, value) in written.as_object_mut().into_iter().flatten() {
            // Each server is substituted by itself, so that one unset variable stops only one.
            if !same_name(key, "mcpServers") {
                substitute_all(value, env, Syntax::Kit)
                    .map_err(|problem| anyhow!(layer.describe(&problem.under(&[key]))))?;
            }
        }
        layer.fill(written, env).map(Some)
    }

    fn new(source: Source, base: &Path, document: Option<Document>) -> Self {
        Self { source, values: Map::new(), base: base.into(), warnings: Vec::new(), document }
    }

    fn fill(mut self, written: Value, env: &Environment) -> Result<Self> {
        if written.as_object().is_some_and(Map::is_empty) {
            return Ok(self);
        }
        let checked = decode::<Settings>(&written).and_then(|(mut settings, unknown)| {
            // A misspelt guard is an error: after a mere warning, the user would run unguarded.
            let is_guard = |key: &String| text::nearest(key, GUARDS).is_some();
            let misspelt = unknown.iter().find(|it| it.keys.first().is_some_and(is_guard));
            misspelt.cloned().map_or(Ok(()), Err)?;
            check_ranges(&settings)?;
            resolve_paths(&mut settings, &self.base, env);
            self.read_prompts(&mut settings, env)?;
            // This fails if a path now leads through a folder whose name is not UTF-8.
            serde_json::to_value(&settings).map_err(|error| Problem::new(&[], error))?;
            Ok((settings, unknown))
        });
        let (settings, unknown) = checked.map_err(|problem| anyhow!(self.describe(&problem)))?;
        self.warnings = Problem::summarize(&unknown, |problem| self.describe(problem));

        let given = written.as_object().into_iter().flatten().filter(|(_, it)| !is_unset(it));
        self.values = settings.to_map();
        self.values.retain(|key, _| given.clone().any(|(written, _)| same_name(key, written)));
        if self.values.contains_key("provider-url") {
            self.values.entry("model").or_insert(json!(UNNAMED_MODEL));
        }
        Ok(self)
    }

    fn read_prompts(&self, settings: &mut Settings, env: &Environment) -> Result<(), Problem> {
        let read = |prompt: &mut Option<String>, keys: &[&str]| {
            let result = prompt.as_mut().map_or(Ok(()), |prompt| self.read_prompt(prompt, env));
            result.map_err(|error| Problem::new(keys, format_args!("{error:#}")))
        };
        read(&mut settings.system_prompt, &["system-prompt"])?;
        for (id, tuned) in &mut settings.model_settings {
            read(&mut tuned.system_prompt, &["modelSettings", id, "systemPrompt"])?;
        }
        for (id, model) in &mut settings.custom_models {
            read(&mut model.params.system_prompt, &["customModels", id, "params", "systemPrompt"])?;
        }
        Ok(())
    }

    /// Replaces a file's name with its text. A mistyped path must not pass for a prompt.
    fn read_prompt(&self, prompt: &mut String, env: &Environment) -> Result<()> {
        let path = env.absolute(&prompt, &self.base);
        let is_relative = ["./", "../", "~/"].iter().any(|start| prompt.starts_with(start))
            && !prompt.contains('\n');
        if path.is_file()
            || is_relative
            || (looks_like_path(prompt) && !prompt.contains(char::is_whitespace))
        {
            let missing = || anyhow!("there is no file {}", path.display());
            *prompt = files::read_text(&path)?.ok_or_else(missing)?;
            ensure!(
                !self.is_project() || path.canonicalize()?.starts_with(self.base.canonicalize()?),
                "a project's prompt must be one of its own files"
            );
        }
        Ok(())
    }

    pub(super) fn text(&self, key: &str) -> Option<String> {
        self.values.get(key)?.as_str().map(String::from)
    }

    pub(super) fn is_project(&self) -> bool {
        matches!(self.source, Source::Project(_))
    }

    /// Names the file and line, the variable or the flag.
    pub(super) fn describe(&self, problem: &Problem) -> String {
        match (&self.document, problem.keys.split_first()) {
            (Some(document), _) => document.describe(problem),
            (None, Some((key, inner))) => {
                let inner = Problem { keys: inner.into(), cause: problem.cause.clone() };
                format!("{}: {inner}", self.source.name(key))
            }
            (None, None) => problem.to_string(),
        }
    }
}

fn check_ranges(settings: &Settings) -> Result<(), Problem> {
    let ranges = [
        ("temperature", settings.temperature, 0.0..=100.0),
        ("top-p", settings.top_p, 0.0..=1.0),
        ("stream-timeout", Some(settings.stream_timeout), 0.001..=1e6),
        ("max-tokens", settings.max_tokens.map(|tokens| tokens as f64), 1.0..=1e9),
    ];
    match ranges.iter().find(|(_, value, range)| value.is_some_and(|it| !range.contains(&it))) {
        Some((key, _, range)) => Err(Problem::new(
            &[key],
            format_args!("expected a number from {} to {}", range.start(), range.end()),
        )),
        None => Ok(()),
    }
}

fn resolve_paths(settings: &mut Settings, base: &Path, env: &Environment) {
    let single = [&mut settings.ca_file, &mut settings.skills_dir, &mut settings.config];
    let lists =
        settings.sandbox_write.iter_mut().chain(&mut settings.skill).chain(&mut settings.extension);
    for path in single.into_iter().flatten().chain(lists) {
        *path = env.absolute(&path, base);
    }

    let theme = settings.theme.as_mut().and_then(|theme| match theme {
        Value::String(name) => Some(name),
        _ => None,
    });
    let names_or_paths = [theme, settings.prompt_template.as_mut(), settings.local.as_mut()];
    for name in names_or_paths.into_iter().flatten().filter(|name| looks_like_path(name)) {
        *name = env.absolute(&name, base).display().to_string();
    }
}

fn looks_like_path(text: &str) -> bool {
    let extensions = [".md", ".txt", ".yml", ".yaml", ".json", ".gguf"];
    ["/", "./", "../", "~/"].iter().any(|start| text.starts_with(start))
        || extensions.iter().any(|end| text.ends_with(end))
}
