//! All that a wire needs to know about a model.

use url::{Host, Url};

use super::Usage;
use super::providers::Credential;
use crate::base::http::{self, Network};
use crate::config::{Generation, Wire};

/// The thinking level that leaves it to the model.
pub const DEFAULT_THINKING: &str = "default";
pub const NO_THINKING: &str = "off";

/// A model that is ready to be asked.
#[derive(Clone)]
pub struct Model {
    pub info: ModelInfo,
    pub endpoint: Endpoint,
    pub options: Options,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelInfo {
    pub provider: String,
    /// The name that the provider knows it by.
    pub name: String,
    /// The name to show.
    pub label: String,
    /// The context window, in tokens.
    pub context: u64,
    pub max_output: Option<u64>,
    pub takes_images: bool,
    pub takes_pdf: bool,
    pub takes_audio: bool,
    /// The thinking levels that it accepts, lowest first, without `off`. Empty if it cannot think.
    pub thinking_levels: Vec<String>,
    /// It takes a budget of thinking tokens, not a named effort.
    pub thinks_by_budget: bool,
    /// On Chat Completions, it wants that field back with each of its replies.
    pub needs_reasoning_content: bool,
    /// Sorted by `above`; empty if unknown.
    pub prices: Vec<Price>,
}

impl ModelInfo {
    /// provider/name
    pub fn id(&self) -> String {
        format!("{}/{}", self.provider, self.name)
    }

    /// The thinking levels that a user can pick for it.
    pub fn thinking_choices(&self) -> Vec<&str> {
        let levels = self.thinking_levels.iter().map(String::as_str);
        [DEFAULT_THINKING].into_iter().chain(levels).chain([NO_THINKING]).collect()
    }

    /// In US dollars, or zero if the prices are unknown.
    pub(super) fn cost(&self, usage: &Usage) -> f64 {
        let prices = &self.prices;
        let Some(price) = prices.iter().rfind(|price| usage.input > price.above).or(prices.first())
        else {
            return 0.0;
        };
        let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let items = [
            (fresh, price.input),
            (usage.cache_read, price.cache_read),
            (usage.cache_write, price.cache_write),
            (usage.output, price.output),
        ];
        items.iter().map(|(tokens, rate)| *tokens as f64 * rate).sum::<f64>() / 1e6
    }
}

/// US dollars per million tokens, for requests of more than `above` input tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    pub above: u64,
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

#[derive(Clone)]
pub struct Endpoint {
    pub wire: Wire,
    /// The base address, with or without the wire's version segment, such as `/v1`.
    pub url: Url,
    pub credential: Credential,
    pub network: Network,
}

impl Endpoint {
    /// It is on this machine or a private network.
    pub(super) fn is_nearby(&self) -> bool {
        let is_private = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_private(),
            Some(Host::Ipv6(address)) => address.is_unique_local(),
            Some(Host::Domain(name)) => !name.contains('.') || name.ends_with(".local"),
            None => false,
        };
        is_private || http::is_loopback(&self.url)
    }
}

/// What the user set. An unset option is not sent.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Fitted to the model: the thinking level, if set, is one of its `thinking_levels`.
    pub generation: Generation,
    /// The user turned thinking off, as against leaving it to the model.
    pub thinking_off: bool,
    pub stream: bool,
    pub stream_timeout: std::time::Duration,
    pub max_retries: usize,
}

impl Options {
    /// One of [`ModelInfo::thinking_choices`].
    pub fn thinking_choice(&self) -> &str {
        let unset = if self.thinking_off { NO_THINKING } else { DEFAULT_THINKING };
        self.generation.thinking_level.as_deref().unwrap_or(unset)
    }
}
