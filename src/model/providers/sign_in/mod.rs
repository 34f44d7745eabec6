//! Connecting a provider in the browser. Only sign-ins that the provider permits are here.

pub(super) mod chatgpt;
mod copilot;
mod id_token;
mod openrouter;

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{RequestBuilder, StatusCode, header};
use serde_json::Value;
use url::Url;

use super::provider::{COPILOT, OPENAI, OPENROUTER};
use super::store::Store;
use super::{Models, Notify};
use crate::base::http::{self, Network};
use crate::base::{Environment, callback, text};

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_ANSWER: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SignIn {
    ChatGpt,
    OpenRouter,
    /// Needs the id of an OAuth app that GitHub has approved for Copilot.
    Copilot,
}

impl SignIn {
    /// Those that need nothing but a browser.
    pub const IN_BROWSER: [Self; 2] = [Self::ChatGpt, Self::OpenRouter];

    pub fn of(provider: &str) -> Option<Self> {
        Self::IN_BROWSER.into_iter().chain([Self::Copilot]).find(|it| it.provider() == provider)
    }

    pub fn provider(self) -> &'static str {
        match self {
            Self::ChatGpt => OPENAI,
            Self::OpenRouter => OPENROUTER,
            Self::Copilot => COPILOT,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::ChatGpt => "Continue with ChatGPT",
            Self::OpenRouter => "Sign in to OpenRouter",
            Self::Copilot => "Sign in to GitHub",
        }
    }
}

/// What every sign-in works with.
struct Flow<'a> {
    network: Network,
    browser_env: Environment,
    notify: Notify<'a>,
}

impl Models {
    /// Opens the browser, waits for the user and stores the result. `notify` is told the address
    /// to visit. Dropping the future gives up, and changes nothing.
    pub async fn sign_in(
        &self,
        method: SignIn,
        client_id: Option<&str>,
        notify: Notify<'_>,
    ) -> Result<()> {
        let env = &self.config.env;
        // A damaged store should show before the user has done any work.
        let known = Store::read(env)?.registration();
        let flow =
            Flow { network: self.config.network(), browser_env: self.child_environment(), notify };
        let (stored, registration) = match method {
            SignIn::ChatGpt => chatgpt::sign_in(&flow, known).await.map(|(a, b)| (a, Some(b)))?,
            SignIn::OpenRouter => (openrouter::sign_in(&flow).await?, None),
            SignIn::Copilot => (copilot::sign_in(&flow, client_id).await?, None),
        };
        let mut locked = Store::lock(env)?;
        locked.store.set(method.provider(), &stored);
        if let Some(registration) = registration {
            locked.store.register(&registration);
        }
        locked.save()
    }
}

impl Flow<'_> {
    fn visit(&self, url: &Url) {
        (self.notify)(format!("Finish in your browser. If it does not open, go to:\n{url}"));
        callback::open_browser(url, &self.browser_env);
    }
}

fn post(network: &Network, address: &str) -> Result<RequestBuilder> {
    let url = Url::parse(address)?;
    Ok(network.client(&url)?.post(url))
}

#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}{reason}")]
struct Refused {
    status: StatusCode,
    reason: String,
}

/// The JSON that a request is answered with. An error status is a [`Refused`].
async fn answer(request: RequestBuilder) -> Result<Value> {
    let request = request.header(header::ACCEPT, "application/json").timeout(PATIENCE);
    let response = request.send().await?;
    let status = response.status();
    let body = serde_json::from_slice(&http::read_body(response, MAX_ANSWER).await?);
    let body: Value = body.unwrap_or_default();
    if status.is_success() {
        return Ok(body);
    }
    let reason = reason(&body).map(|reason| format!(": {reason}")).unwrap_or_default();
    Err(Refused { status, reason }.into())
}

fn reason(body: &Value) -> Option<String> {
    let places = [&body["error_description"], &body["error"]["message"], &body["error"]];
    places.into_iter().find_map(Value::as_str).map(|reason| text::one_line(reason, 300))
}

fn required<'a>(body: &'a Value, field: &str) -> Result<&'a str> {
    let value = body[field].as_str().filter(|value| !value.is_empty());
    value.with_context(|| format!("the server's answer has no `{field}`"))
}
