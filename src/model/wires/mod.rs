//! The five provider protocols. Each wire turns a `Prompt` into a request and its events into a
//! `Draft`; all else is shared.

#[macro_use]
mod writer;

mod anthropic;
mod attachments;
mod chat;
mod concession;
mod draft;
mod framing;
mod gemini;
mod json;
mod ollama;
mod opening;
mod prompt;
mod refusal;
mod responses;
mod schema;
mod thinking;
mod transfer;
mod turn;
mod written_call;

use url::Url;

pub use concession::Concession;
pub use prompt::Prompt;
pub use refusal::Cause;
pub use transfer::{Setback, attempt};

use super::{Media, Model};
use crate::config::Wire;
use draft::Draft;
use refusal::Refusal;
use writer::Out;

/// One exchange in a provider's protocol. The value holds the state of decoding.
trait Dialect: Send {
    fn url(&self, prompt: &Prompt) -> Url;

    fn headers(&self, _prompt: &Prompt, token: Option<&str>) -> Vec<(&'static str, String)> {
        token.map(bearer).into_iter().collect()
    }

    fn body(&self, prompt: &Prompt, out: &mut Out);

    /// Takes one event of a stream, or the whole of a reply that is not streamed.
    fn decode(&mut self, event: &str, draft: &mut Draft) -> Result<(), Refusal>;
}

fn dialect(model: &Model) -> Box<dyn Dialect> {
    match model.endpoint.wire {
        Wire::Chat => Box::new(chat::Chat::default()),
        Wire::Responses => Box::new(responses::Responses::new(model)),
        Wire::Anthropic => Box::new(anthropic::Anthropic::default()),
        Wire::Gemini => Box::new(gemini::Gemini::default()),
        Wire::Ollama => Box::new(ollama::Ollama),
    }
}

fn bearer(token: &str) -> (&'static str, String) {
    ("authorization", format!("Bearer {token}"))
}

fn file_name(pdf: &Media) -> &str {
    pdf.name.as_deref().unwrap_or("document.pdf")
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
