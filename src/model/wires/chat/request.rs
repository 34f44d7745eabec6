//! The body of a Chat Completions request, in the words of each server.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::Value;

use super::REASONING_FIELDS;
use crate::model::wires::prompt::Tool;
use crate::model::wires::thinking::Thinking;
use crate::model::wires::turn::{Piece, Results, Said, Turn, has_media, media_among, text_among};
use crate::model::wires::writer::{Json, Out, array, data_url, encoded, joined, list};
use crate::model::wires::{Prompt, file_name};
use crate::model::{Media, Model, ToolCall};

/// The ids of the providers that turn thinking on and off with `thinking.type` start with these.
const TYPED_SWITCH: [&str; 4] = ["deepseek", "zai", "zhipuai", "moonshotai"];

pub fn body(prompt: &Prompt, out: &mut Out) {
    let Model { info, options, endpoint } = prompt.model;
    let is_openai = matches!(info.provider.as_str(), "openai" | "azure")
        || endpoint.url.domain() == Some("api.openai.com");
    let limit = if is_openai { "max_completion_tokens" } else { "max_tokens" };
    let caches_on_request = info.provider == "openrouter" && info.name.contains("anthropic/");
    out.put(object! {
        "model": &info.name,
        "stream": options.stream,
        "stream_options": options.stream.then_some(object! { "include_usage": true }),
        limit: prompt.output_limit(),
        "temperature": options.temperature,
        "top_p": options.top_p,
        "top_k": options.top_k.filter(|_| !is_openai),
        "frequency_penalty": options.frequency_penalty,
        "presence_penalty": options.presence_penalty,
        "stop": list(&options.stop_sequences, Json::write),
        "prompt_cache_key": prompt.cache_key().filter(|_| is_openai),
        "cache_control": caches_on_request.then_some(object! { "type": "ephemeral" }),
        "tools": list(&prompt.tools, tool),
        "messages": array(|out: &mut Out| messages(prompt, out)),
    });
    add_thinking(prompt, out);
}

fn add_thinking(Prompt { model, thinking, .. }: &Prompt, out: &mut Out) {
    let (Some(is_on), provider) = (thinking.is_on(), model.info.provider.as_str()) else { return };
    let template = object! { "enable_thinking": is_on };
    let mut effort = thinking.level();
    match provider {
        "openrouter" => return out.amend("reasoning", object! { "effort": thinking.effort() }),
        "llamacpp" | "local" => out.amend("chat_template_kwargs", template),
        _ if TYPED_SWITCH.iter().any(|id| provider.starts_with(id)) => {
            out.amend("thinking", object! { "type": if is_on { "enabled" } else { "disabled" } })
        }
        _ if provider.starts_with("alibaba") => out.amend("enable_thinking", is_on),
        _ => {
            effort = thinking.effort();
            // llama-server and vLLM, under any name, leave it to the model's template.
            if *thinking == Thinking::Off && model.endpoint.is_nearby() {
                out.amend("chat_template_kwargs", template);
            }
        }
    }
    out.amend("reasoning_effort", effort);
}

pub fn tool(tool: &Tool, out: &mut Out) {
    let function = object! {
        "name": tool.name,
        "description": tool.description,
        "parameters": &*tool.parameters,
    };
    out.put(object! { "type": "function", "function": function });
}

fn messages(prompt: &Prompt, out: &mut Out) {
    out.put(prompt.system.map(|system| object! { "role": "system", "content": system }));
    let mut follows_result = false;
    for turn in prompt.turns.iter() {
        match turn {
            Turn::User(pieces) => {
                if follows_result {
                    interlude(prompt, out);
                }
                let content = |out: &mut Out| match has_media(pieces) {
                    true => out.put(list(pieces, part)),
                    false => out.put(text_among(pieces)),
                };
                out.put(object! { "role": "user", "content": content });
                follows_result = false;
            }
            Turn::Assistant(said) => {
                assistant(prompt, said, out);
                follows_result = false;
            }
            Turn::Results(results) => {
                for (result, pieces) in results.iter() {
                    let (id, content) = (call_id(prompt, &result.call_id), text_among(pieces));
                    out.put(object! { "role": "tool", "tool_call_id": id, "content": content });
                }
                follows_result = !results.iter().any(|(_, pieces)| has_media(pieces));
                if !follows_result {
                    attachments(prompt, results, out);
                }
            }
        }
    }
}

/// A result holds only text, so its media follow in a message of their own.
fn attachments(prompt: &Prompt, results: Results, out: &mut Out) {
    let content = list(results.iter(), |(result, pieces), out| {
        for media in media_among(pieces) {
            let label = format!("Attached to the result of {}:", call_id(prompt, &result.call_id));
            out.put(object! { "type": "text", "text": label });
            attachment(media, out);
        }
    });
    interlude(prompt, out);
    out.put(object! { "role": "user", "content": content });
}

fn is_mistral(prompt: &Prompt) -> bool {
    prompt.model.info.provider == "mistral"
}

/// Mistral refuses a user's message that follows a result.
fn interlude(prompt: &Prompt, out: &mut Out) {
    out.put(is_mistral(prompt).then_some(object! { "role": "assistant", "content": "Noted." }));
}

/// Mistral takes only ids of nine letters and digits.
fn call_id<'a>(prompt: &Prompt, id: &'a str) -> Cow<'a, str> {
    let hash = || BuildHasherDefault::<DefaultHasher>::default().hash_one(id);
    if is_mistral(prompt) { format!("{:09x}", hash() >> 28).into() } else { id.into() }
}

fn assistant(prompt: &Prompt, said: &[Said], out: &mut Out) {
    let call = |(call, native): (&ToolCall, &Value), out: &mut Out| {
        out.put(object! {
            "id": call_id(prompt, &call.id),
            "type": "function",
            "function": object! { "name": &call.name, "arguments": encoded(&call.arguments) },
            "extra_content": native.get("extra_content"),
        })
    };
    let echo = |key: &str| {
        said.iter().find_map(|said| match said {
            Said::Thought(_, native) => native.get(key),
            _ => None,
        })
    };
    let field = match prompt.needs_reasoning_content {
        true => Some("reasoning_content"),
        false => echo("field").and_then(|name| REASONING_FIELDS.into_iter().find(|it| name == it)),
    };
    let thought = field.map(|_| joined(said.iter().filter_map(Said::thought), ""));
    let field = field.unwrap_or_default();
    out.put(object! {
        "role": "assistant",
        "content": joined(said.iter().filter_map(Said::text), ""),
        field: thought,
        "reasoning_details": echo("reasoning_details"),
        "reasoning_opaque": echo("reasoning_opaque"),
        "tool_calls": list(said.iter().filter_map(Said::call), call),
    });
}

fn part(piece: &Piece, out: &mut Out) {
    match piece {
        Piece::Text(text) => out.put(object! { "type": "text", "text": &**text }),
        Piece::Media(media) => attachment(media, out),
    }
}

fn attachment(media: &Media, out: &mut Out) {
    match media.mime.split_once('/') {
        Some(("image", _)) => out
            .put(object! { "type": "image_url", "image_url": object! { "url": data_url(media) } }),
        Some(("audio", format)) => {
            let format = if format == "mpeg" { "mp3" } else { format.trim_start_matches("x-") };
            let audio = object! { "data": &media.data, "format": format };
            out.put(object! { "type": "input_audio", "input_audio": audio });
        }
        _ => {
            let file = object! { "filename": file_name(media), "file_data": data_url(media) };
            out.put(object! { "type": "file", "file": file });
        }
    }
}
