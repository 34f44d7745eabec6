//! The settings that belong to one model or provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Wire;

/// How one model generates.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Generation {
    /// Sampling temperature
    pub temperature: Option<f64>,
    /// The most tokens in one reply
    pub max_tokens: Option<u64>,
    /// Sample from the likeliest tokens that add up to this probability
    pub top_p: Option<f64>,
    /// Sample from this many of the likeliest tokens
    pub top_k: Option<u64>,
    /// Penalty on tokens by how often they have appeared
    pub frequency_penalty: Option<f64>,
    /// Penalty on tokens that have appeared at all
    pub presence_penalty: Option<f64>,
    /// Texts that end a reply
    pub stop_sequences: Vec<String>,
    /// How hard the model thinks
    pub thinking_level: Option<String>,
    /// Replaces kit's system prompt: the text, or a file that holds it
    pub system_prompt: Option<String>,
}

/// A model that the catalogue does not list, used as `custom/NAME`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomModel {
    /// The name to show
    pub name: Option<String>,
    /// Where to reach it
    pub base_url: Option<String>,
    /// The key to send there
    pub api_key: Option<String>,
    /// The API that it speaks [default: chat]
    pub wire_api: Option<Wire>,
    /// It can think
    pub reasoning: bool,
    /// It accepts a temperature [default: true]
    pub temperature: Option<bool>,
    /// It takes images [default: true]
    pub attachment: Option<bool>,
    /// Its prices
    pub cost: Cost,
    /// Its sizes
    pub limit: Limit,
    /// Its defaults, which `modelSettings` overrides
    pub params: Generation,
}

/// What a custom model costs.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cost {
    /// US dollars per thousand input tokens
    pub input: f64,
    /// US dollars per thousand output tokens
    pub output: f64,
}

/// How much a custom model holds.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limit {
    /// The context window, in tokens
    pub context: Option<u64>,
    /// The most tokens in one reply
    pub output: Option<u64>,
}

/// A provider that the catalogue does not list. Its key is stored under its id.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CustomProvider {
    /// Where to reach it
    pub url: String,
    /// The API that it speaks [default: chat]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wire: Option<Wire>,
    /// The name to show
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The models to offer in lists; any other name works too
    #[serde(default)]
    pub models: Vec<String>,
}

impl Generation {
    pub(super) fn or(self, lower: Self) -> Self {
        let stop_sequences = Some(self.stop_sequences).filter(|stops| !stops.is_empty());
        Self {
            temperature: self.temperature.or(lower.temperature),
            max_tokens: self.max_tokens.or(lower.max_tokens),
            top_p: self.top_p.or(lower.top_p),
            top_k: self.top_k.or(lower.top_k),
            frequency_penalty: self.frequency_penalty.or(lower.frequency_penalty),
            presence_penalty: self.presence_penalty.or(lower.presence_penalty),
            stop_sequences: stop_sequences.unwrap_or(lower.stop_sequences),
            thinking_level: self.thinking_level.or(lower.thinking_level),
            system_prompt: self.system_prompt.or(lower.system_prompt),
        }
    }
}
