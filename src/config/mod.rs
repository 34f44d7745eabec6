//! Settings, merged from flags, variables and files.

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

use anyhow::{Context, Result};
pub use connections::ForModel;
use connections::{Connection, UNNAMED_MODEL};
pub use document::Document;
pub use explain::Explanation;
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
    connections: Vec<Connection>,
}

impl Config {
    /// Merges every layer. `trusted_project` is the root of a project whose own config counts.
    pub fn load(launch: &Launch, trusted_project: Option<&Path>) -> Result<Self> {
        let env = &launch.env;
        let given = [Layer::of_environment(launch)?, Layer::of_flags(launch)?];
        let (mut layers, mut warnings) = (Vec::new(), Vec::new());

        match Layer::of_file(&preferences_file(env), Source::Preferences, env) {
            Ok(saved) => layers.extend(saved),
            Err(error) => warnings.push(format!("Saved preferences are ignored: {error:#}")),
        }
        let user_file = chosen_user_file(&given, env);
        if let Some(path) = &user_file {
            let missing = || format!("there is no config file {}", path.display());
            layers.push(Layer::of_file(path, Source::User, env)?.with_context(missing)?);
        }
        if let Some(path) = trusted_project.and_then(|root| project_file(root, env))
            && !user_file.is_some_and(|user_file| is_same_file(&user_file, &path))
            && let Some(mut project) = Layer::of_file(&path, Source::Project, env)?
        {
            project::confine(&mut project, &merge(&layers)?, launch.unattended);
            layers.push(project);
        }
        layers.extend(given);

        warnings.extend(layers.iter_mut().flat_map(|layer| layer.warnings.drain(..)));
        let (settings, connections) = (merge(&layers)?, Vec::new());
        let mut config = Self { settings, env: env.clone(), warnings, layers, connections };
        config.tie_connections();
        Ok(config)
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

fn merge(layers: &[Layer]) -> Result<Settings> {
    let mut merged = Map::new();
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
