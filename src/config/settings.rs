//! Every setting, declared once with its default and what a project may do with it. A field yields
//! the flag, the `KIT_*` variable, the key, the schema and the manual.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smart_default::SmartDefault;

use super::mcp::WrittenServer;
use super::project::ProjectMay;
use super::{CustomModel, CustomProvider, Generation};

#[derive(Clone, SmartDefault, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// The model, as provider/name
    #[arg(short, long)]
    #[schemars(transform = ProjectMay::Set)]
    pub model: Option<String>,
    /// Where to reach the model's provider
    #[arg(long, value_name = "URL")]
    #[schemars(transform = ProjectMay::Set)]
    pub provider_url: Option<String>,
    /// The key for the model's provider
    #[arg(long, value_name = "KEY")]
    #[schemars(transform = ProjectMay::Set)]
    pub provider_api_key: Option<String>,
    /// The API that a custom provider speaks [default: chat]
    #[arg(long)]
    #[schemars(transform = ProjectMay::Set)]
    pub wire_api: Option<Wire>,
    /// Run a local model with llama-server: a Hugging Face repository or a GGUF file
    #[arg(long, value_name = "MODEL", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    #[schemars(transform = ProjectMay::Set)]
    pub local: Option<String>,
    /// Models that take over, in order, when a provider stays down
    #[arg(long, value_name = "MODELS", value_delimiter = ',')]
    #[schemars(transform = ProjectMay::Set)]
    pub fallback_models: Vec<String>,
    /// Describes images for a model that cannot see
    #[arg(long, value_name = "MODEL")]
    #[schemars(transform = ProjectMay::Set)]
    pub vision_model: Option<String>,
    /// Does side work, such as titles
    #[arg(long, value_name = "MODEL")]
    #[schemars(transform = ProjectMay::Set)]
    pub utility_model: Option<String>,
    /// How hard the model thinks, such as off, low, medium or high [default: the model decides]
    #[arg(long, value_name = "LEVEL")]
    #[schemars(transform = ProjectMay::Set)]
    pub thinking_level: Option<String>,
    /// The most tokens in one reply [default: the model's limit]
    #[arg(long, value_name = "N")]
    #[schemars(transform = ProjectMay::Set)]
    pub max_tokens: Option<u64>,
    /// Sampling temperature
    #[arg(long, value_name = "X")]
    #[schemars(transform = ProjectMay::Set)]
    pub temperature: Option<f64>,
    /// Sample from the likeliest tokens that add up to this probability
    #[arg(long, value_name = "X")]
    #[schemars(transform = ProjectMay::Set)]
    pub top_p: Option<f64>,
    /// Sample from this many of the likeliest tokens
    #[arg(long, value_name = "N")]
    #[schemars(transform = ProjectMay::Set)]
    pub top_k: Option<u64>,
    /// Penalty on tokens by how often they have appeared
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    #[schemars(transform = ProjectMay::Set)]
    pub frequency_penalty: Option<f64>,
    /// Penalty on tokens that have appeared at all
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    #[schemars(transform = ProjectMay::Set)]
    pub presence_penalty: Option<f64>,
    /// Texts that end a reply
    #[arg(long, value_name = "TEXTS", value_delimiter = ',')]
    #[schemars(transform = ProjectMay::Set)]
    pub stop_sequences: Vec<String>,
    /// Stream replies as they are written
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", action = ArgAction::Set, default_value_t = Settings::default().stream)]
    #[schemars(transform = ProjectMay::Set)]
    #[default(true)]
    pub stream: bool,
    /// Retry a reply that has made no progress for this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::default().stream_timeout)]
    #[schemars(transform = ProjectMay::Set)]
    #[default(300.0)]
    pub stream_timeout: f64,
    /// How often to retry a failed model request
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_retries)]
    #[schemars(transform = ProjectMay::Set)]
    #[default(5)]
    pub max_retries: usize,
    /// Accept any TLS certificate
    #[arg(long)]
    #[schemars(transform = ProjectMay::NotSet)]
    pub tls_skip_verify: bool,
    /// A PEM file of certificates to trust beside the system's
    #[arg(long, value_name = "FILE")]
    #[schemars(transform = ProjectMay::NotSet)]
    pub ca_file: Option<PathBuf>,
    /// Models that the catalogue does not list, each used as custom/NAME
    #[arg(skip)]
    #[serde(rename = "customModels")]
    #[schemars(transform = ProjectMay::Set)]
    pub custom_models: BTreeMap<String, CustomModel>,
    /// Defaults for single models, by provider/name
    #[arg(skip)]
    #[serde(rename = "modelSettings")]
    #[schemars(transform = ProjectMay::Set)]
    pub model_settings: BTreeMap<String, Generation>,
    /// Providers that the catalogue does not list, by id; `kit connect` adds one
    #[arg(skip)]
    #[schemars(transform = ProjectMay::NotSet)]
    pub providers: BTreeMap<String, CustomProvider>,

    /// Replaces kit's system prompt: the text, or a file that holds it
    #[arg(long, value_name = "TEXT|FILE")]
    #[schemars(transform = ProjectMay::Set)]
    pub system_prompt: Option<String>,
    /// Run the session as this named agent
    #[arg(long, value_name = "NAME")]
    #[schemars(transform = ProjectMay::Set)]
    pub agent: Option<String>,
    /// The most model requests in one turn; 0 for no limit
    #[arg(long, value_name = "N")]
    #[schemars(transform = ProjectMay::Set)]
    pub max_steps: Option<u64>,
    /// The most tokens, in and out, for one turn with its subagents; 0 for no limit
    #[arg(long, value_name = "N")]
    #[schemars(transform = ProjectMay::Set)]
    pub token_budget: Option<u64>,

    /// What runs without asking; a one-shot run defaults to auto
    #[arg(long, value_name = "MODE", value_enum, default_value_t = Settings::default().approval)]
    #[schemars(transform = ProjectMay::Tighten)]
    #[default(Approval::Ask)]
    pub approval: Approval,
    /// What confines commands in auto mode
    #[arg(long, value_name = "MODE", value_enum, default_value_t = Settings::default().sandbox)]
    #[schemars(transform = ProjectMay::Tighten)]
    #[default(Sandbox::Offline)]
    pub sandbox: Sandbox,
    /// More paths that sandboxed commands may write to
    #[arg(long, value_name = "PATH")]
    #[schemars(transform = ProjectMay::NotSet)]
    pub sandbox_write: Vec<PathBuf>,
    /// Model key variables that commands may see
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[schemars(transform = ProjectMay::NotSet)]
    pub pass_env: Vec<String>,
    /// Rules such as `shell(cargo test *)`, `edit(docs/**)` and `fetch(docs.rs)`
    #[arg(skip)]
    #[schemars(transform = ProjectMay::Set)]
    pub permissions: Permissions,
    /// Use the project's own config, hooks, servers and skills without asking
    #[arg(long)]
    #[schemars(transform = ProjectMay::NotSet)]
    pub trust_project: bool,

    /// Load no instructions, skills, templates, hooks, agents, extensions or MCP servers
    #[arg(long)]
    #[schemars(transform = ProjectMay::NotSet)]
    pub bare: bool,
    /// Load this skill file or folder, in place of the usual ones
    #[arg(long, value_name = "PATH")]
    #[schemars(transform = ProjectMay::Set)]
    pub skill: Vec<PathBuf>,
    /// Look for skills in this folder, in place of the usual ones
    #[arg(long, value_name = "DIR")]
    #[schemars(transform = ProjectMay::Set)]
    pub skills_dir: Option<PathBuf>,
    /// Hide this skill from the model; its slash command still works
    #[arg(long, value_name = "NAME")]
    #[schemars(transform = ProjectMay::Set)]
    pub skill_disable: Vec<String>,
    /// Load no skills
    #[arg(long)]
    #[schemars(transform = ProjectMay::Set)]
    pub no_skills: bool,
    /// Load this prompt template, by name or path, in place of the usual ones
    #[arg(long, value_name = "NAME")]
    #[schemars(transform = ProjectMay::Set)]
    pub prompt_template: Option<String>,
    /// Load prompt templates
    #[arg(skip)]
    #[schemars(transform = ProjectMay::Set)]
    #[default(true)]
    pub prompt_templates: bool,
    /// Load no prompt templates
    #[arg(long)]
    #[schemars(transform = ProjectMay::Set)]
    pub no_prompt_templates: bool,
    /// Run no hooks
    #[arg(long)]
    #[schemars(transform = ProjectMay::NotSet)]
    pub no_hooks: bool,
    /// Also load this Lua extension
    #[arg(short, long, value_name = "FILE")]
    #[schemars(transform = ProjectMay::Set)]
    pub extension: Vec<PathBuf>,
    /// Load no extensions
    #[arg(long)]
    #[schemars(transform = ProjectMay::NotSet)]
    pub no_extensions: bool,
    /// MCP servers, by name
    #[arg(skip)]
    #[serde(rename = "mcpServers")]
    #[schemars(with = "BTreeMap<String, WrittenServer>")]
    #[schemars(transform = ProjectMay::Set)]
    pub mcp_servers: BTreeMap<String, Value>,

    /// Read this file in place of ~/.kit.yml
    #[arg(long, value_name = "FILE")]
    #[schemars(transform = ProjectMay::NotSet)]
    pub config: Option<PathBuf>,
    /// Store nothing of this session
    #[arg(long)]
    #[schemars(transform = ProjectMay::NotSet)]
    pub no_session: bool,
    /// When plain `kit` runs its session in the daemon
    #[arg(long, value_name = "WHEN", value_enum, default_value_t = Settings::default().daemon_mode)]
    #[schemars(transform = ProjectMay::NotSet)]
    #[default(DaemonMode::Auto)]
    pub daemon_mode: DaemonMode,
    /// Run in this process, daemon or no daemon
    #[arg(long)]
    #[schemars(transform = ProjectMay::NotSet)]
    pub no_daemon: bool,
    /// The relay for remote sessions: an iroh relay's address, or none [default: iroh's public ones]
    #[arg(long, value_name = "URL|none")]
    #[schemars(transform = ProjectMay::NotSet)]
    pub relay: Option<String>,
    /// Print the final answer alone
    #[arg(short, long)]
    #[schemars(transform = ProjectMay::Set)]
    pub quiet: bool,
    /// Show progress as plain lines, on a terminal or not
    #[arg(long)]
    #[schemars(transform = ProjectMay::Set)]
    pub compact: bool,
    /// Log to stderr
    #[arg(long)]
    #[schemars(transform = ProjectMay::Set)]
    pub debug: bool,
    /// The terminal UI's colours: a theme's name, a theme file, or colours to override
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Ok::<_, String>(Value::from(name)))]
    #[schemars(transform = ProjectMay::Set)]
    pub theme: Option<Value>,
    /// The terminal UI's keys, by action
    #[arg(skip)]
    #[schemars(transform = ProjectMay::Set)]
    pub keys: BTreeMap<String, Value>,
}

impl Settings {
    /// The settings that the command line gave, under their keys.
    pub fn given_in(&self, matches: &ArgMatches) -> Map<String, Value> {
        let mut given = self.to_map();
        given.retain(|key, _| {
            let id = key.replace('-', "_");
            // A setting that has no flag is an unknown id to clap.
            matches.try_contains_id(&id).is_ok_and(|is_set| is_set)
                && matches.value_source(&id) == Some(ValueSource::CommandLine)
        });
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

/// How a mode or a wire is written in flags, files and ACP.
pub fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}
