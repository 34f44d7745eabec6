//! The options of a Chat Completions request, which differ from server to server.

use serde::Serialize;
use serde_json::{Value, json};

use super::messages::messages;
use crate::model::Model;
use crate::model::wires::body::{CacheControl, encode};
use crate::model::wires::prompt::{Prompt, Tool};

/// The ids of the providers that turn thinking on and off with `thinking.type` start with these.
const USE_THINKING_TYPE: [&str; 4] = ["deepseek", "zai", "zhipuai", "moonshotai"];

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct FunctionTool<'a> {
    function: &'a Tool<'a>,
}

pub fn body(prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
    let Model { info, options, endpoint } = prompt.model;
    let wanted = &options.generation;
    let is_openai = matches!(info.provider.as_str(), "openai" | "azure")
        || endpoint.url.domain() == Some("api.openai.com");
    // OpenAI's own reasoning models reject `max_tokens`.
    let limit_key = if is_openai { "max_completion_tokens" } else { "max_tokens" };
    let caches_on_request = info.provider == "openrouter" && info.name.contains("anthropic/");
    let mut fields = json!({
        "model": info.name,
        "stream": options.stream,
        "stream_options": { "include_usage": options.stream.then_some(true) },
        limit_key: prompt.output_limit(),
        "temperature": wanted.temperature,
        "top_p": wanted.top_p,
        "top_k": wanted.top_k.filter(|_| !is_openai),
        "frequency_penalty": wanted.frequency_penalty,
        "presence_penalty": wanted.presence_penalty,
        "stop": wanted.stop_sequences,
        "prompt_cache_key": prompt.cache_key().filter(|_| is_openai),
        "cache_control": caches_on_request.then_some(CacheControl::Ephemeral),
    });
    add_thinking(&mut fields, prompt);
    encode(fields, &tools(prompt), "messages", &messages(prompt))
}

/// Each server has its own words for it.
fn add_thinking(fields: &mut Value, Prompt { model, thinking, .. }: &Prompt) {
    let Some(is_on) = thinking.is_on() else { return };
    let template_switch = json!({ "enable_thinking": is_on });
    fields["reasoning_effort"] = json!(thinking.level());
    match model.info.provider.as_str() {
        "openrouter" => {
            fields["reasoning_effort"] = Value::Null;
            fields["reasoning"] = json!({ "effort": thinking.effort() });
        }
        "llamacpp" | "local" => fields["chat_template_kwargs"] = template_switch,
        provider if USE_THINKING_TYPE.iter().any(|id| provider.starts_with(id)) => {
            fields["thinking"] = json!({ "type": if is_on { "enabled" } else { "disabled" } });
        }
        provider if provider.starts_with("alibaba") => fields["enable_thinking"] = json!(is_on),
        _ => {
            fields["reasoning_effort"] = json!(thinking.effort());
            // A nearby server may be llama-server or vLLM, where the model's template decides.
            if !is_on && model.endpoint.is_nearby() {
                fields["chat_template_kwargs"] = template_switch;
            }
        }
    }
}

pub fn tools<'a>(prompt: &'a Prompt) -> Vec<FunctionTool<'a>> {
    prompt.tools.iter().map(|function| FunctionTool { function }).collect()
}
