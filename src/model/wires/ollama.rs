//! Ollama's own API: the only one of its wires that can set the context size.

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::json::{Json, items, join, list, text, update};
use super::refusal::Refusal;
use super::turn::{Piece, Said, Turn, text_among};
use super::{Dialect, Draft, Prompt, address, chat};
use crate::model::{Finish, Model};

pub struct Ollama;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    message: Message,
    done: bool,
    done_reason: Value,
    prompt_eval_count: Value,
    prompt_eval_cached_count: Value,
    eval_count: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    content: Value,
    thinking: Value,
    tool_calls: Value,
}

impl Dialect for Ollama {
    fn url(&self, prompt: &Prompt) -> Url {
        let mut base = prompt.model.endpoint.url.clone();
        // People know Ollama by the address of its OpenAI wire.
        base.set_path(
            prompt.model.endpoint.url.path().trim_end_matches('/').trim_end_matches("/v1"),
        );
        address(&base, "/api", "/chat")
    }

    fn body<'a>(&self, prompt: &'a Prompt) -> Json<'a> {
        let Model { info, options, .. } = prompt.model;
        let think = match options.thinking.as_deref() {
            Some(level @ ("low" | "medium" | "high")) if info.name.contains("gpt-oss") => {
                level.into()
            }
            _ => Json::from(prompt.thinking_switch()),
        };
        let system = prompt.system.map(|system| object! { "role": "system", "content": system });
        object! {
            "model": &info.name,
            "stream": options.stream,
            "think": think,
            // Or else Ollama drops the oldest messages of a long prompt, and says nothing.
            "truncate": false,
            "shift": false,
            "options": object! {
                "num_ctx": info.context,
                "num_predict": options.max_tokens,
                "temperature": options.temperature,
                "top_p": options.top_p,
                "top_k": options.top_k,
                "frequency_penalty": options.frequency_penalty,
                "presence_penalty": options.presence_penalty,
                "stop": list(&options.stop_sequences),
            },
            "tools": list(prompt.tools.iter().map(chat::tool)),
            "messages": list(system.into_iter().chain(prompt.turns.iter().flat_map(messages))),
        }
    }

    fn decode(&mut self, event: &str, draft: &mut Draft) -> Result<(), Refusal> {
        let event: Event = serde_json::from_str(event)?;
        if !event.error.is_null() {
            return Err(Refusal::from_error(&event.error));
        }
        draft.thought(text(&event.message.thinking));
        draft.text(text(&event.message.content));
        for call in items(&event.message.tool_calls) {
            let function = &call["function"];
            draft.call(None, text(&call["id"]), text(&function["name"]), &function["arguments"]);
        }
        if event.done {
            update(&mut draft.usage.input, &event.prompt_eval_count);
            update(&mut draft.usage.cache_read, &event.prompt_eval_cached_count);
            update(&mut draft.usage.output, &event.eval_count);
            draft.finish = (event.done_reason == "length").then_some(Finish::Length);
            draft.end();
        }
        Ok(())
    }
}

fn messages<'a>(turn: &'a Turn) -> Vec<Json<'a>> {
    match turn {
        Turn::User(pieces) => {
            vec![
                object! { "role": "user", "content": text_among(pieces), "images": images(pieces) },
            ]
        }
        Turn::Assistant(said) => {
            let calls = said.iter().filter_map(Said::call).map(|(call, _)| {
                let function = object! { "name": &call.name, "arguments": &call.arguments };
                object! { "id": &call.id, "function": function }
            });
            let thinking = Json::from(join(said.iter().filter_map(Said::thought), ""));
            vec![object! {
                "role": "assistant",
                "content": join(said.iter().filter_map(Said::text), ""),
                "thinking": thinking.unless_empty(),
                "tool_calls": list(calls),
            }]
        }
        Turn::Results(results) => {
            let messages = results.iter().map(|(result, pieces)| {
                object! {
                    "role": "tool",
                    "tool_name": &result.tool,
                    "tool_call_id": &result.call_id,
                    "content": text_among(pieces),
                    "images": images(pieces),
                }
            });
            messages.collect()
        }
    }
}

fn images<'a>(pieces: &'a [Piece]) -> Json<'a> {
    list(pieces.iter().filter_map(Piece::media).map(|media| &media.data))
}
