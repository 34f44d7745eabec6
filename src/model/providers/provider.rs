//! What a provider is, and the ones that are built into kit.

use anyhow::{Context, Result, ensure};
use url::Url;

use crate::base::Environment;
use crate::config::{Config, CustomProvider, Wire};

pub const ANTHROPIC: &str = "anthropic";
pub const OPENAI: &str = "openai";
pub const OPENROUTER: &str = "openrouter";
pub const COPILOT: &str = "github-copilot";
pub const LLAMA_CPP: &str = "llamacpp";
pub const OLLAMA: &str = "ollama";
pub const LM_STUDIO: &str = "lmstudio";
pub const LOCAL: &str = "local";
pub const CUSTOM: &str = "custom";

#[derive(Clone, Copy)]
pub struct Provider<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub kind: Kind,
    pub wire: Wire,
    /// May hold `${VARIABLE}`. Empty if kit cannot reach it.
    pub url: &'a str,
    /// The variables that may hold its key, separated by spaces.
    pub variables: &'a str,
    pub default_model: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A service whose models are in the catalogue.
    Hosted,
    /// One that the user added with `kit connect`.
    Configured,
    /// A server that the user runs, which knows its own models.
    Server,
    /// The `llama-server` that kit starts.
    Launched,
    /// No provider at all: each model has its own address and key.
    Custom,
}

/// In order of preference. No catalogue update can change their addresses.
#[rustfmt::skip]
pub const BUILT_IN: &[Provider] = &[
    hosted(ANTHROPIC, "Anthropic", Wire::Anthropic, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-sonnet-latest"),
    hosted(OPENAI, "OpenAI", Wire::Responses, "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-sol-latest"),
    hosted("google", "Google", Wire::Gemini, "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY GOOGLE_API_KEY", "gemini-hydrogen-latest"),
    hosted(OPENROUTER, "OpenRouter", Wire::Chat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-latest"),
    hosted(COPILOT, "GitHub Copilot", Wire::Chat, "https://api.githubcopilot.com", "", "claude-sonnet-latest"),
    hosted("deepseek", "DeepSeek", Wire::Chat, "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-v4-pro"),
    hosted("xai", "xAI", Wire::Responses, "https://api.x.ai/v1", "XAI_API_KEY", "grok-latest"),
    hosted("mistral", "Mistral", Wire::Chat, "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-large-latest"),
    hosted("groq", "Groq", Wire::Chat, "https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b"),
    hosted("cerebras", "Cerebras", Wire::Chat, "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", "gpt-oss-120b"),
    self_hosted(LLAMA_CPP, "llama.cpp", Kind::Server, Wire::Chat, "http://127.0.0.1:8080/v1", "LLAMA_API_KEY"),
    self_hosted(OLLAMA, "Ollama", Kind::Server, Wire::Ollama, "http://127.0.0.1:11434", ""),
    self_hosted(LM_STUDIO, "LM Studio", Kind::Server, Wire::Chat, "http://127.0.0.1:1234/v1", "LMSTUDIO_API_KEY"),
    self_hosted(LOCAL, "Local", Kind::Launched, Wire::Chat, "", ""),
    self_hosted(CUSTOM, "Custom", Kind::Custom, Wire::Chat, "", ""),
];

/// Credentials that people hold for other work than models. Commands keep them, and kit uses one
/// only for a model that the user names.
const GENERAL_PREFIXES: &[&str] = &[
    "AWS_",
    "CLOUDFLARE_",
    "DATABRICKS_",
    "DIGITALOCEAN_",
    "GITHUB_",
    "GITLAB_",
    "HETZNER_",
    "HF_",
    "NVIDIA_",
    "OVHCLOUD_",
    "SCALEWAY_",
    "STACKIT_",
    "VULTR_",
    "WANDB_",
];

pub fn is_general_credential(variable: &str) -> bool {
    GENERAL_PREFIXES.iter().any(|prefix| variable.starts_with(prefix))
}

pub fn built_in(id: &str) -> Option<Provider<'static>> {
    BUILT_IN.iter().find(|provider| provider.id == id).copied()
}

type Text = &'static str;

const fn hosted(
    id: Text,
    name: Text,
    wire: Wire,
    url: Text,
    variables: Text,
    default_model: Text,
) -> Provider<'static> {
    let default_model = Some(default_model);
    Provider { id, name, kind: Kind::Hosted, wire, url, variables, default_model }
}

const fn self_hosted(
    id: Text,
    name: Text,
    kind: Kind,
    wire: Wire,
    url: Text,
    variables: Text,
) -> Provider<'static> {
    Provider { id, name, kind, wire, url, variables, default_model: None }
}

impl<'a> Provider<'a> {
    pub fn configured(id: &'a str, entry: &'a CustomProvider) -> Self {
        Self {
            id,
            name: entry.label.as_deref().unwrap_or(id),
            kind: Kind::Configured,
            wire: entry.wire.unwrap_or(Wire::Chat),
            url: &entry.url,
            variables: "",
            default_model: entry.models.first().map(String::as_str),
        }
    }

    pub fn key_variables(self) -> impl Iterator<Item = &'a str> {
        self.variables.split_ascii_whitespace()
    }

    /// It has an address of its own, to which a key of its own could go.
    pub fn has_address(self) -> bool {
        !self.url.is_empty()
    }

    pub fn address(self, config: &Config) -> Result<Url> {
        if self.kind == Kind::Server {
            if let Some(host) = config.env.get("OLLAMA_HOST").filter(|_| self.id == OLLAMA) {
                return ollama_address(host);
            }
            ensure!(
                config.settings.provider_url.is_none(),
                "provider-url is set for another model, so kit does not guess where {} runs; \
                 add it with `kit connect`",
                self.name
            );
        }
        expand_address(self.url, &config.env)
    }

    pub fn wire_for(self, model: &str) -> Wire {
        match self.id {
            COPILOT if model.starts_with("claude") => Wire::Anthropic,
            COPILOT if model.starts_with("gpt") => Wire::Responses,
            _ => self.wire,
        }
    }
}

/// An address as the user wrote it, less the path of a request if they pasted one.
pub fn parse_address(text: &str) -> Result<Url> {
    let trimmed = text.trim().trim_end_matches('/');
    let base = ["/chat/completions", "/responses", "/messages", "/api/chat"]
        .iter()
        .find_map(|path| trimmed.strip_suffix(path));
    let url = Url::parse(base.unwrap_or(trimmed)).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https")).with_context(|| {
        format!("`{text}` is not an address; it must start with http:// or https://")
    })
}

/// Fills in each `${VARIABLE}` of a catalogue address.
pub fn expand_address(template: &str, env: &Environment) -> Result<Url> {
    let mut pieces = template.split("${");
    let mut address = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (variable, rest) = piece.split_once('}').unwrap_or((piece, ""));
        let value = env.get(variable).unwrap_or_default();
        ensure!(!value.is_empty(), "set {variable}: it is part of the provider's address");
        if value.contains("://") {
            address.clear();
        }
        address.extend([value.trim_end_matches('/'), rest]);
    }
    parse_address(&address)
}

/// `OLLAMA_HOST` may leave out the scheme, the host or the port.
fn ollama_address(host: &str) -> Result<Url> {
    let host = host.trim();
    if host.contains("://") {
        return parse_address(host);
    }
    let machine = if host.starts_with(':') { "127.0.0.1" } else { "" };
    let mut url = parse_address(&format!("http://{machine}{host}")).context("in OLLAMA_HOST")?;
    if url.port().is_none() && !host.ends_with(":80") {
        let _ = url.set_port(Some(11434));
    }
    Ok(url)
}
