//! Asking a local server which models it has, and how much they really hold.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::provider::{LLAMA_CPP, LM_STUDIO, OLLAMA, Provider};
use super::{Models, Notify};
use crate::base::json::items;
use crate::base::{Environment, http};
use crate::config::Wire;
use crate::model::{Endpoint, ModelInfo};

const TIMEOUT: Duration = Duration::from_millis(1500);
const MAX_RESPONSE: usize = 8 << 20;
/// What Ollama advises for agents. Left to itself it may choose 4,096, and cut the rest.
const OLLAMA_CONTEXT: u64 = 65_536;
/// Below this, the system prompt, the tools and one file fill the window.
const MIN_USEFUL_CONTEXT: u64 = 8192;

/// The context window to ask Ollama for, unless the model was trained on less.
pub fn ollama_context(env: &Environment) -> u64 {
    let set = env.get("OLLAMA_CONTEXT_LENGTH").and_then(|tokens| tokens.trim().parse().ok());
    set.filter(|tokens| *tokens > 0).unwrap_or(OLLAMA_CONTEXT)
}

pub async fn list_models(models: &Models, provider: Provider<'_>) -> Result<Vec<ModelInfo>> {
    let key = models.accounts().key(provider, &models.stored_keys());
    // Many other programs listen on llama-server's port, and it lists its models to anyone.
    let key = key.filter(|_| provider.id != LLAMA_CPP);
    let endpoint = Endpoint {
        wire: provider.wire,
        url: provider.address(&models.config)?,
        credential: key.map(|(key, _)| key).unwrap_or_default(),
        network: models.config.network(),
    };
    let answer = fetch_json(&endpoint, models_path(provider.id), None).await;
    let answer =
        answer.with_context(|| format!("{} does not answer at {}", provider.name, endpoint.url))?;
    let guess = |name: &Value| {
        let name = name.as_str().filter(|name| !name.contains(char::is_control))?;
        Some(models.entry(provider, name).info)
    };
    if endpoint.wire == Wire::Ollama {
        let named: Vec<_> = items(&answer["models"]).filter_map(|it| guess(&it["name"])).collect();
        let details =
            join_all(named.iter().map(|info| ollama_details(&endpoint, &info.name))).await;
        let usable = named.into_iter().zip(details).filter_map(|(mut info, details)| {
            learn_from_ollama(&mut info, &details.ok()?).then_some(info)
        });
        return Ok(usable.collect());
    }
    let is_chat_model = |model: &&Value| match provider.id {
        LLAMA_CPP => model["owned_by"] == "llamacpp",
        _ => model["type"] != "embeddings",
    };
    let mut served: Vec<_> = items(&answer["data"]).filter(is_chat_model).collect();
    served.sort_by_key(|model| model["state"] != "loaded");
    let describe = |model: &Value| {
        let mut info = guess(&model["id"])?;
        info.context = served_context(model).unwrap_or(info.context);
        Some(info)
    };
    Ok(served.into_iter().filter_map(describe).collect())
}

/// Corrects `info` by one request to its server, if that is nearby. A server that does not
/// answer changes nothing. `configured` is the context window that the user stated.
pub async fn refine(
    info: &mut ModelInfo,
    configured: Option<u64>,
    endpoint: &Endpoint,
    notify: Notify<'_>,
) -> Result<()> {
    if endpoint.wire == Wire::Ollama {
        info.context = configured.unwrap_or_else(|| ollama_context(&endpoint.network.env));
        let details = ollama_details(endpoint, &info.name).await.unwrap_or_default();
        ensure!(
            learn_from_ollama(info, &details),
            "{} cannot call tools; `kit models ollama` lists the models that can",
            info.id()
        );
    } else if endpoint.is_nearby() {
        let answer =
            fetch_json(endpoint, models_path(&info.provider), None).await.unwrap_or_default();
        learn_from_list(info, configured, &answer, notify);
    }
    let (id, context) = (info.id(), info.context);
    if configured.is_some_and(|stated| context < stated) {
        notify(format!("The server gives {id} only {context} tokens, fewer than configured."));
    } else if configured.is_none() && context < MIN_USEFUL_CONTEXT {
        notify(format!(
            "The server gives {id} a context of only {context} tokens. \
             Load it with 32768 or more to do real work."
        ));
    }
    Ok(())
}

fn learn_from_list(info: &mut ModelInfo, configured: Option<u64>, answer: &Value, notify: Notify) {
    let served: Vec<_> = items(&answer["data"]).collect();
    // A server with one model answers to any name.
    let only = served.first().filter(|_| served.len() == 1);
    let Some(model) = served.iter().find(|model| model["id"] == info.name).or(only) else { return };
    if let Some(real) = served_context(model) {
        info.context = configured.map_or(real, |stated| stated.min(real));
    } else if model["owned_by"] == "library" {
        notify(format!(
            "This looks like Ollama, which cuts long prompts in silence on this API. \
             Use `--model ollama/{}` without a /v1 address.",
            info.name
        ));
    }
    if let [only] = items(&answer["models"]).as_slice()
        && only["capabilities"].is_array()
    {
        info.takes_images &= items(&only["capabilities"]).any(|it| it == "multimodal");
    }
}

/// Corrects `info` by what Ollama says of the model, and returns whether it can call tools.
fn learn_from_ollama(info: &mut ModelInfo, details: &Value) -> bool {
    let mut facts = details["model_info"].as_object().into_iter().flatten();
    let trained = facts.find(|(name, _)| name.ends_with(".context_length"));
    if let Some(trained) = trained.and_then(|(_, tokens)| tokens.as_u64()).filter(|it| *it > 0) {
        info.context = info.context.min(trained);
    }
    let Some(capabilities) = details["capabilities"].as_array() else { return true };
    let can = |capability: &str| capabilities.iter().any(|it| it == capability);
    info.takes_images = can("vision");
    if !can("thinking") {
        info.thinking_levels.clear();
    }
    can("tools")
}

/// The context window, under the names that llama-server, vLLM, LM Studio and gateways give it.
fn served_context(model: &Value) -> Option<u64> {
    let places = [
        "/meta/n_ctx",
        "/max_model_len",
        "/loaded_context_length",
        "/max_context_length",
        "/context_length",
    ];
    places.iter().find_map(|place| model.pointer(place)?.as_u64().filter(|tokens| *tokens > 0))
}

fn models_path(provider: &str) -> &'static str {
    match provider {
        OLLAMA => "api/tags",
        // It tells the context size only on its own API.
        LM_STUDIO => "api/v0/models",
        _ => "v1/models",
    }
}

async fn ollama_details(endpoint: &Endpoint, name: &str) -> Result<Value> {
    fetch_json(endpoint, "api/show", Some(json!({"model": name}))).await
}

/// `path` starts from the server's root, above any version segment.
async fn fetch_json(endpoint: &Endpoint, path: &str, body: Option<Value>) -> Result<Value> {
    let mut url = endpoint.url.clone();
    let base = endpoint.url.path().trim_end_matches('/');
    let root = base.strip_suffix("/v1").or(base.strip_suffix("/api")).unwrap_or(base);
    url.set_path(&format!("{root}/{path}"));

    let client = endpoint.network.client(&url)?;
    let mut request = match body {
        Some(body) => client.post(url).json(&body),
        None => client.get(url),
    };
    if let Some(token) = endpoint.credential.token().await? {
        request = request.bearer_auth(token);
    }
    let response = request.timeout(TIMEOUT).send().await?;
    let (status, body) = (response.status(), http::read_body(response, MAX_RESPONSE).await?);
    ensure!(status == StatusCode::OK, "the server answered {status}");
    Ok(serde_json::from_slice(&body)?)
}
