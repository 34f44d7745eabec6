//! Every setting, defined once. A field yields its flag, `KIT_*` variable, key, schema and manual.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::mcp::WrittenServer;
use super::{CustomModel, CustomProvider, Generation};

#[derive(Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// The model, as provider/name
    #[arg(short, long)]
    pub model: Option<String>,
    /// Where to reach the model's provider
    #[arg(long, value_name = "URL")]
    pub provider_url: Option<String>,
    /// The key for the model's provider
    #[arg(long, value_name = "KEY")]
    pub provider_api_key: Option<String>,
    /// The API that a custom provider speaks [default: chat]
    #[arg(long)]
    pub wire_api: Option<Wire>,
    /// Run a local model with llama-server: a Hugging Face repository or a GGUF file
    #[arg(long, value_name = "MODEL", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    pub local: Option<String>,
    /// Models that take over, in order, when a provider stays down
    #[arg(long, value_name = "MODELS", value_delimiter = ',')]
    pub fallback_models: Vec<String>,
    /// Describes images for a model that cannot see
    #[arg(long, value_name = "MODEL")]
    pub vision_model: Option<String>,
    /// Does side work, such as titles
    #[arg(long, value_name = "MODEL")]
    pub utility_model: Option<String>,
    /// How hard the model thinks, such as off, low, medium or high [default: the model decides]
    #[arg(long, value_name = "LEVEL")]
    pub thinking_level: Option<String>,
    /// The most tokens in one reply [default: the model's limit]
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u64>,
    /// Sampling temperature
    #[arg(long, value_name = "X")]
    pub temperature: Option<f64>,
    /// Sample from the likeliest tokens that add up to this probability
    #[arg(long, value_name = "X")]
    pub top_p: Option<f64>,
    /// Sample from this many of the likeliest tokens
    #[arg(long, value_name = "N")]
    pub top_k: Option<u64>,
    /// Penalty on tokens by how often they have appeared
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub frequency_penalty: Option<f64>,
    /// Penalty on tokens that have appeared at all
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub presence_penalty: Option<f64>,
    /// Texts that end a reply
    #[arg(long, value_name = "TEXTS", value_delimiter = ',')]
    pub stop_sequences: Vec<String>,
    /// Stream replies as they are written [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub stream: Option<bool>,
    /// Retry a reply that has made no progress for this many seconds [default: 300]
    #[arg(long, value_name = "SECONDS")]
    pub stream_timeout: Option<f64>,
    /// How often to retry a failed model request [default: 5]
    #[arg(long, value_name = "N")]
    pub max_retries: Option<usize>,
    /// Accept any TLS certificate
    #[arg(long)]
    pub tls_skip_verify: bool,
    /// A PEM file of certificates to trust beside the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Models that the catalogue does not list, each used as custom/NAME
    #[arg(skip)]
    #[serde(rename = "customModels")]
    pub custom_models: BTreeMap<String, CustomModel>,
    /// Defaults for single models, by provider/name
    #[arg(skip)]
    #[serde(rename = "modelSettings")]
    pub model_settings: BTreeMap<String, Generation>,
    /// Providers that the catalogue does not list, by id; `kit connect` adds one
    #[arg(skip)]
    pub providers: BTreeMap<String, CustomProvider>,

    /// Replaces kit's system prompt: the text, or a file that holds it
    #[arg(long, value_name = "TEXT|FILE")]
    pub system_prompt: Option<String>,
    /// Run the session as this named agent
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The most model requests in one turn; 0 for no limit
    #[arg(long, value_name = "N")]
    pub max_steps: Option<u64>,
    /// The most tokens, in and out, for one turn with its subagents; 0 for no limit
    #[arg(long, value_name = "N")]
    pub token_budget: Option<u64>,

    /// What runs without asking [default: ask; auto for a one-shot run]
    #[arg(long, value_name = "MODE")]
    pub approval: Option<Approval>,
    /// What confines commands in auto mode [default: offline]
    #[arg(long, value_name = "MODE")]
    pub sandbox: Option<Sandbox>,
    /// More paths that sandboxed commands may write to
    #[arg(long, value_name = "PATH")]
    pub sandbox_write: Vec<PathBuf>,
    /// Model key variables that commands may see
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub pass_env: Vec<String>,
    /// Rules such as `shell(cargo test *)`, `edit(docs/**)` and `fetch(docs.rs)`
    #[arg(skip)]
    pub permissions: Permissions,
    /// Use the project's own config, hooks, servers and skills without asking
    #[arg(long)]
    pub trust_project: bool,

    /// Load no instructions, skills, templates, hooks, agents, extensions or MCP servers
    #[arg(long)]
    pub bare: bool,
    /// Load this skill file or folder, in place of the usual ones
    #[arg(long, value_name = "PATH")]
    pub skill: Vec<PathBuf>,
    /// Look for skills in this folder, in place of the usual ones
    #[arg(long, value_name = "DIR")]
    pub skills_dir: Option<PathBuf>,
    /// Hide this skill from the model; its slash command still works
    #[arg(long, value_name = "NAME")]
    pub skill_disable: Vec<String>,
    /// Load no skills
    #[arg(long)]
    pub no_skills: bool,
    /// Load this prompt template, by name or path, in place of the usual ones
    #[arg(long, value_name = "NAME")]
    pub prompt_template: Option<String>,
    /// Load prompt templates [default: true]
    #[arg(skip)]
    pub prompt_templates: Option<bool>,
    /// Load no prompt templates
    #[arg(long)]
    pub no_prompt_templates: bool,
    /// Run no hooks
    #[arg(long)]
    pub no_hooks: bool,
    /// Also load this Lua extension
    #[arg(short, long, value_name = "FILE")]
    pub extension: Vec<PathBuf>,
    /// Load no extensions
    #[arg(long)]
    pub no_extensions: bool,
    /// MCP servers, by name
    #[arg(skip)]
    #[serde(rename = "mcpServers")]
    #[schemars(with = "BTreeMap<String, WrittenServer>")]
    pub mcp_servers: BTreeMap<String, Value>,

    /// Read this file in place of ~/.kit.yml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Store nothing of this session
    #[arg(long)]
    pub no_session: bool,
    /// When plain `kit` runs its session in the daemon [default: auto]
    #[arg(long, value_name = "WHEN")]
    pub daemon_mode: Option<DaemonMode>,
    /// Run in this process, daemon or no daemon
    #[arg(long)]
    pub no_daemon: bool,
    /// The relay for remote sessions: an iroh relay's address, or none [default: iroh's public ones]
    #[arg(long, value_name = "URL|none")]
    pub relay: Option<String>,
    /// Print the final answer alone
    #[arg(short, long)]
    pub quiet: bool,
    /// Show progress as plain lines, on a terminal or not
    #[arg(long)]
    pub compact: bool,
    /// Log to stderr
    #[arg(long)]
    pub debug: bool,
    /// The terminal UI's colours: a theme's name, a theme file, or colours to override
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Ok::<_, String>(Value::from(name)))]
    pub theme: Option<Value>,
    /// The terminal UI's keys, by action
    #[arg(skip)]
    pub keys: BTreeMap<String, Value>,
}

impl Settings {
    /// The settings that differ from their defaults, under their keys.
    pub fn given(&self) -> Map<String, Value> {
        let (unset, mut given) = (Self::default().to_map(), self.to_map());
        given.retain(|key, value| unset.get(key) != Some(value));
        given
    }

    pub(super) fn to_map(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(map)) => map,
            _ => Map::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

/// What runs without asking, strictest first.
#[derive(
    Clone, Copy, Debug, PartialEq, PartialOrd, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Approval {
    /// Read and explore; change nothing
    Plan,
    /// Ask before each edit and command
    Ask,
    /// Edit the workspace freely; ask before commands
    AutoEdit,
    /// Never ask; run commands in the sandbox
    Auto,
}

/// What confines commands, strictest first.
#[derive(
    Clone, Copy, Debug, PartialEq, PartialOrd, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Sandbox {
    /// Commands write only to the workspace, and have no network
    Offline,
    /// Commands write only to the workspace
    Online,
    /// Commands can do all that you can
    Off,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Permissions {
    /// Calls that run without asking
    pub allow: Vec<String>,
    /// Calls that always ask
    pub ask: Vec<String>,
    /// Calls that never run
    pub deny: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DaemonMode {
    /// If one is running
    Auto,
    /// Starting one if need be
    Always,
    /// As with --no-daemon
    Never,
}
