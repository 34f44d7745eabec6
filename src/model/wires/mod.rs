//! The five provider protocols, or wires.
//!
//! A request is first fitted to its model as a [`Prompt`]. The wire's [`Codec`] turns that into an
//! HTTP request, and feeds the events of the response to a [`ReplyBuilder`]. Everything else is
//! shared: [`attempt`] does the sending and streaming, and [`ProviderError`] classifies failures.

mod anthropic;
mod attachments;
mod attempt;
mod body;
mod builder;
mod chat;
mod error;
mod framing;
mod gemini;
mod history;
mod leading_text;
mod ollama;
mod partial_call;
mod prompt;
mod responses;
mod schema;
mod text_call;
mod thinking;
mod workaround;

#[cfg(test)]
mod tests;

pub use attempt::{AttemptError, attempt};
pub use error::Cause;
pub use prompt::Prompt;
use serde_json::Value;
use url::Url;
pub use workaround::Workaround;

use super::Model;
use crate::config::Wire;
use builder::ReplyBuilder;
use error::ProviderError;

/// Encodes one request and decodes its reply. The value holds the state of decoding.
trait Codec: Send {
    fn url(&self, prompt: &Prompt) -> Url;

    fn headers(&self, _prompt: &Prompt, token: Option<&str>) -> Vec<(&'static str, String)> {
        token.map(bearer).into_iter().collect()
    }

    fn body(&self, prompt: &Prompt) -> serde_json::Result<Vec<u8>>;

    /// Takes one event of a stream, or the whole of a reply that is not streamed. Servers omit
    /// fields and vary their types, so they are read as a `Value`, which accepts anything.
    fn decode(&mut self, event: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError>;
}

fn codec(model: &Model) -> Box<dyn Codec> {
    match model.endpoint.wire {
        Wire::Chat => Box::new(chat::Chat::default()),
        Wire::Responses => Box::new(responses::Responses::new(model)),
        Wire::Anthropic => Box::new(anthropic::Anthropic::default()),
        Wire::Gemini => Box::new(gemini::Gemini::default()),
        Wire::Ollama => Box::new(ollama::Ollama),
    }
}

/// An event as a JSON object, or else the error that it reports.
fn parse_event(json: &str) -> Result<Value, ProviderError> {
    let event = Value::Object(serde_json::from_str(json)?);
    match &event["error"] {
        Value::Null => Ok(event),
        error => Err(ProviderError::from_error(error)),
    }
}

fn bearer(token: &str) -> (&'static str, String) {
    ("authorization", format!("Bearer {token}"))
}

/// Streamed token counts are running totals, and an event may leave any of them out.
fn update_count(count: &mut u64, value: &Value) {
    *count = value.as_u64().unwrap_or(*count);
}

/// `route` under `base`. Users give a base with or without its version, or with the whole route.
fn address(base: &Url, version: &str, route: &str) -> Url {
    let path = base.path().trim_end_matches('/');
    let path = path.strip_suffix(route).unwrap_or(path);
    let mut url = base.clone();
    url.set_path(&format!("{}{version}{route}", path.strip_suffix(version).unwrap_or(path)));
    url
}

/// Servers that follow OpenAI put their version anywhere in the path, so only a bare host gets one.
fn openai_address(prompt: &Prompt, route: &str) -> Url {
    let base = &prompt.model.endpoint.url;
    address(base, if base.path() == "/" && !prompt.is_for_copilot() { "/v1" } else { "" }, route)
}
