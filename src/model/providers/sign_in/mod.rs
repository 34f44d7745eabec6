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

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE: usize = 1 << 20;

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

    /// Opens the browser, waits for the user and stores the result. `notify` is told the address
    /// to visit. Dropping the future gives up, and changes nothing.
    pub async fn run(
        self,
        models: &Models,
        client_id: Option<&str>,
        notify: Notify<'_>,
    ) -> Result<()> {
        let (env, network) = (&models.config.env, models.config.network());
        // A damaged store should show before the user has done any work.
        let known = Store::read(env)?.registration();
        let flow = Flow { network, browser_env: models.child_environment(), notify };
        let (stored, registration) = match self {
            Self::ChatGpt => {
                let (stored, registration) = chatgpt::sign_in(&flow, known).await?;
                (stored, Some(registration))
            }
            Self::OpenRouter => (openrouter::sign_in(&flow).await?, None),
            Self::Copilot => (copilot::sign_in(&flow, client_id).await?, None),
        };
        let mut locked = Store::lock(env)?;
        locked.store.set(self.provider(), &stored);
        if let Some(registration) = registration {
            locked.store.register(&registration);
        }
        locked.save()
    }
}

/// What every sign-in works with.
struct Flow<'a> {
    network: Network,
    browser_env: Environment,
    notify: Notify<'a>,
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
struct StatusError {
    status: StatusCode,
    reason: String,
}

/// The status and the JSON of the response. A body that is not JSON reads as null.
async fn send(request: RequestBuilder) -> Result<(StatusCode, Value)> {
    let response = request.timeout(TIMEOUT).send().await?;
    let (status, body) = (response.status(), http::read_body(response, MAX_RESPONSE).await?);
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}

/// The JSON of a successful response. Any other is a [`StatusError`].
async fn fetch_json(request: RequestBuilder) -> Result<Value> {
    let (status, body) = send(request.header(header::ACCEPT, "application/json")).await?;
    if status.is_success() {
        return Ok(body);
    }
    let places = [&body["error_description"], &body["error"]["message"], &body["error"]];
    let reason = places.into_iter().find_map(Value::as_str);
    let reason = reason.map(|it| format!(": {}", text::one_line(it, 300))).unwrap_or_default();
    Err(StatusError { status, reason }.into())
}

fn required<'a>(body: &'a Value, field: &str) -> Result<&'a str> {
    let value = body[field].as_str().filter(|value| !value.is_empty());
    value.with_context(|| format!("the server's answer has no `{field}`"))
}
