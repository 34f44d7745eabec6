//! The options of a Chat Completions request, which differ from server to server.

use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::messages::{Message, messages};
use crate::model::wires::Prompt;
use crate::model::wires::body::{CacheControl, is_default};
use crate::model::{Model, Options};

/// The ids of the providers that turn thinking on and off with `thinking.type` start with these.
const USE_THINKING_TYPE: [&str; 4] = ["deepseek", "zai", "zhipuai", "moonshotai"];

#[skip_serializing_none]
#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: Option<Value>,
    max_tokens: Option<u64>,
    /// OpenAI's own reasoning models reject `max_tokens`.
    max_completion_tokens: Option<u64>,
    #[serde(flatten)]
    sampling: Sampling<'a>,
    #[serde(flatten)]
    thinking: ThinkingOptions<'a>,
    prompt_cache_key: Option<&'a str>,
    cache_control: Option<CacheControl>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
pub struct Sampling<'a> {
    temperature: Option<f64>,
    top_p: Option<f64>,
    top_k: Option<u64>,
    frequency_penalty: Option<f64>,
    presence_penalty: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    stop: &'a [String],
}

/// Each server understands one or two of these.
#[skip_serializing_none]
#[derive(Default, Serialize)]
struct ThinkingOptions<'a> {
    reasoning_effort: Option<&'a str>,
    reasoning: Option<Value>,
    thinking: Option<Value>,
    enable_thinking: Option<bool>,
    chat_template_kwargs: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
pub enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

pub fn body<'a>(prompt: &'a Prompt) -> Body<'a> {
    let Model { info, options, endpoint } = prompt.model;
    let is_openai = matches!(info.provider.as_str(), "openai" | "azure")
        || endpoint.url.domain() == Some("api.openai.com");
    let caches_on_request = info.provider == "openrouter" && info.name.contains("anthropic/");
    Body {
        model: &info.name,
        stream: options.stream,
        stream_options: options.stream.then(|| json!({ "include_usage": true })),
        max_tokens: prompt.output_limit().filter(|_| !is_openai),
        max_completion_tokens: prompt.output_limit().filter(|_| is_openai),
        sampling: Sampling {
            top_k: options.top_k.filter(|_| !is_openai),
            ..Sampling::new(options)
        },
        thinking: thinking_options(prompt),
        prompt_cache_key: prompt.cache_key().filter(|_| is_openai),
        cache_control: caches_on_request.then_some(CacheControl::Ephemeral),
        tools: tools(prompt),
        messages: messages(prompt),
    }
}

impl<'a> Sampling<'a> {
    pub fn new(options: &'a Options) -> Self {
        let Options { temperature, top_p, top_k, frequency_penalty, presence_penalty, .. } =
            *options;
        let stop = &options.stop_sequences;
        Self { temperature, top_p, top_k, frequency_penalty, presence_penalty, stop }
    }
}

fn thinking_options<'a>(Prompt { model, thinking, .. }: &Prompt<'a>) -> ThinkingOptions<'a> {
    let mut options = ThinkingOptions { reasoning_effort: thinking.level(), ..Default::default() };
    let Some(is_on) = thinking.is_on() else { return options };
    let template_switch = Some(json!({ "enable_thinking": is_on }));
    match model.info.provider.as_str() {
        "openrouter" => {
            options.reasoning_effort = None;
            options.reasoning = Some(json!({ "effort": thinking.effort() }));
        }
        "llamacpp" | "local" => options.chat_template_kwargs = template_switch,
        provider if USE_THINKING_TYPE.iter().any(|id| provider.starts_with(id)) => {
            options.thinking = Some(json!({ "type": if is_on { "enabled" } else { "disabled" } }));
        }
        provider if provider.starts_with("alibaba") => options.enable_thinking = Some(is_on),
        _ => {
            options.reasoning_effort = thinking.effort();
            // A nearby server may be llama-server or vLLM, where the model's template decides.
            if !is_on && model.endpoint.is_nearby() {
                options.chat_template_kwargs = template_switch;
            }
        }
    }
    options
}

pub fn tools<'a>(prompt: &'a Prompt) -> Vec<Tool<'a>> {
    let tools = prompt.tools.iter().map(|tool| Tool::Function {
        name: tool.name,
        description: tool.description,
        parameters: &tool.parameters,
    });
    tools.collect()
}
