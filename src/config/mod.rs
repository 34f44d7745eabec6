//! Settings, merged from flags, variables and files. `settings.rs` declares them, and
//! [`Config::load`] resolves them, so that whoever reads one needs to know no default.

mod connections;
mod document;
mod explain;
mod layer;
mod lenient;
mod mcp;
mod models;
mod preferences;
mod project;
mod settings;
mod variables;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
pub use connections::ForModel;
use connections::{Connection, UNNAMED_MODEL};
pub use document::Document;
pub use explain::{Explanation, masked_url};
pub use layer::{Layer, Source};
pub use lenient::{Problem, decode, same_name};
pub use mcp::{McpEntry, McpGrant, McpOauth, McpProtocol, McpServer, McpTransport, read_mcp_json};
pub use models::{CustomModel, CustomProvider, Generation};
pub use preferences::{preferences_file, save_preference, update_preferences_and};
use serde_json::{Map, Value};
pub use settings::*;

use crate::base::Environment;
use crate::base::http::Network;
use crate::protocol::Launch;

/// The names of a config file; the first that exists counts.
pub const FILE_NAMES: [&str; 3] = [".kit.yml", ".kit.yaml", ".kit.json"];

#[derive(Clone)]
pub struct Config {
    /// Paths in here are absolute, and `system_prompt` is the prompt's text.
    pub settings: Settings,
    pub env: Environment,
    /// Unknown keys, and what a project was not allowed to set.
    pub warnings: Vec<String>,
    /// Lowest first.
    layers: Vec<Layer>,
    is_unattended: bool,
    connections: Vec<Connection>,
}

impl Config {
    /// Reads the user's files, variables and flags.
    pub fn load(launch: &Launch) -> Result<Self> {
        let env = &launch.env;
        let given = [Layer::of_environment(launch)?, Layer::of_flags(launch)?];
        let mut layers = Vec::from_iter(Layer::of_preferences(env));
        if let Some(path) = chosen_user_file(&given, env) {
            let missing = || format!("there is no config file {}", path.display());
            layers.push(Layer::of_file(&path, Source::User, env)?.with_context(missing)?);
        }
        layers.extend(given);
        Self::resolve(layers, env, launch.unattended)
    }

    /// The user's config with that of the trusted project at `root`, which comes above the user's
    /// files and below the variables and flags.
    pub fn with_project(self: Arc<Self>, root: Option<&Path>) -> Result<Arc<Self>> {
        let is_users_own = |path: &Path| self.user_file().is_some_and(|it| is_same_file(it, path));
        let path = root.and_then(|root| project_file(root, &self.env));
        let Some(path) = path.filter(|path| !is_users_own(path)) else { return Ok(self) };
        let Some(mut project) = Layer::of_file(&path, Source::Project, &self.env)? else {
            return Ok(self);
        };
        let mut layers = self.layers.clone();
        let files = layers.partition_point(|layer| !layer.source.is_temporary());
        project::confine(&mut project, &merge(layers.iter().take(files), self.is_unattended)?);
        layers.insert(files, project);
        Self::resolve(layers, &self.env, self.is_unattended).map(Arc::new)
    }

    fn resolve(layers: Vec<Layer>, env: &Environment, is_unattended: bool) -> Result<Self> {
        let mut config = Self {
            settings: merge(&layers, is_unattended)?,
            env: env.clone(),
            warnings: layers.iter().flat_map(|layer| layer.warnings.clone()).collect(),
            layers,
            is_unattended,
            connections: Vec::new(),
        };
        config.tie_connections();
        Ok(config)
    }

    /// Adds a warning about this run, which stays when a project's config is added.
    pub fn warn(&mut self, warning: String) {
        if let Some(flags) = self.layers.last_mut() {
            flags.warnings.push(warning.clone());
        }
        self.warnings.push(warning);
    }

    /// The user's own config file, if there is one.
    pub fn user_file(&self) -> Option<&Path> {
        self.layers.iter().find_map(|layer| match &layer.source {
            Source::User(path) => Some(path.as_path()),
            _ => None,
        })
    }

    pub fn network(&self) -> Network {
        Network {
            env: self.env.clone(),
            skip_verify: self.settings.tls_skip_verify,
            ca_file: self.settings.ca_file.clone(),
        }
    }

    /// Lowest first.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The highest source that gives `key`.
    pub fn source_of(&self, key: &str) -> Option<&Source> {
        self.layers.iter().rfind(|layer| layer.values.contains_key(key)).map(|layer| &layer.source)
    }

    /// Whether a flag or a variable gives `key`. That overrides what a stored session chose.
    pub fn is_overridden(&self, key: &str) -> bool {
        self.source_of(key).is_some_and(Source::is_temporary)
    }

    /// The highest layer that has an entry `name` under `key`.
    fn layer_defining(&self, key: &str, name: &str) -> Option<&Layer> {
        self.layers.iter().rfind(|it| it.values.get(key).is_some_and(|it| it.get(name).is_some()))
    }
}

/// The config file that the project at `root` supplies. The user's own is never one.
pub fn project_file(root: &Path, env: &Environment) -> Option<PathBuf> {
    file_in(root).filter(|_| !is_same_file(root, &env.home()))
}

fn chosen_user_file(given: &[Layer], env: &Environment) -> Option<PathBuf> {
    let named = given.iter().rev().find_map(|layer| layer.text("config"));
    named.map(PathBuf::from).or_else(|| file_in(&env.home()))
}

fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.exists())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

fn merge<'a>(layers: impl IntoIterator<Item = &'a Layer>, is_unattended: bool) -> Result<Settings> {
    let mut merged = Map::new();
    if is_unattended {
        merged.insert("approval".into(), name_of(Approval::Auto).into());
    }
    for layer in layers {
        // Each is a way to choose the model, so the higher choice stands.
        if layer.values.contains_key("model") || layer.values.contains_key("local") {
            merged.retain(|key, _| key != "model" && key != "local");
        }
        for (key, value) in &layer.values {
            merge_value(key, merged.entry(key).or_insert(Value::Null), value.clone());
        }
    }
    Ok(decode(&merged.into())?.0)
}

/// Rules and extensions add up, so that no layer drops another's guards. Named entries replace one
/// another whole, so that no layer's address is ever joined to another's key.
fn merge_value(key: &str, lower: &mut Value, higher: Value) {
    match (lower, higher) {
        (Value::Object(lower), Value::Object(higher)) => {
            for (name, entry) in higher {
                match (lower.entry(name).or_insert(Value::Null), entry) {
                    (Value::Array(rules), Value::Array(more)) if key == "permissions" => {
                        rules.extend(more);
                    }
                    (lower, entry) => *lower = entry,
                }
            }
        }
        (Value::Array(lower), Value::Array(more)) if key == "extension" => lower.extend(more),
        (lower, higher) => *lower = higher,
    }
}
