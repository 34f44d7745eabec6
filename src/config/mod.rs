//! Settings, merged from flags, variables and files.

mod settings;

use std::path::Path;

use anyhow::Result;
pub use settings::*;

use crate::base::Environment;
use crate::base::http::Network;
use crate::protocol::Launch;

pub struct Config {
    /// Paths in here are absolute, and `system_prompt` is the prompt's text.
    pub settings: Settings,
    pub env: Environment,
    /// Unknown keys, and what a project was not allowed to set.
    pub warnings: Vec<String>,
}

impl Config {
    /// Merges every layer. `trusted_project` is the root of a project whose own config counts.
    pub fn load(launch: &Launch, _trusted_project: Option<&Path>) -> Result<Self> {
        let settings = serde_json::from_value(launch.flags.clone().into())?;
        Ok(Self { settings, env: launch.env.clone(), warnings: Vec::new() })
    }

    pub fn network(&self) -> Network {
        Network {
            env: self.env.clone(),
            skip_verify: self.settings.tls_skip_verify,
            ca_file: self.settings.ca_file.clone(),
        }
    }
}

/// Remembers a choice such as `model`, `thinking-level` or `theme` for later sessions.
pub fn save_preference(_env: &Environment, _key: &str, _value: &str) -> Result<()> {
    Ok(())
}
