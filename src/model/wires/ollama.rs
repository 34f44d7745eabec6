//! Ollama's own API: the only one of its wires that can set the context size.

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::json::{Raw, items, text, update};
use super::refusal::Refusal;
use super::turn::{Piece, Said, Turn, media_among, text_among};
use super::writer::{Json, Out, array, joined, list};
use super::{Dialect, Draft, Prompt, address, chat};
use crate::model::{Finish, Model, ToolCall};

pub struct Ollama;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    message: Message<'a>,
    done: bool,
    done_reason: Value,
    prompt_eval_count: Value,
    prompt_eval_cached_count: Value,
    eval_count: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    #[serde(borrow)]
    content: Raw<'a>,
    thinking: Raw<'a>,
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

    fn body(&self, prompt: &Prompt, out: &mut Out) {
        let Model { info, options, .. } = prompt.model;
        let think = |out: &mut Out| match prompt.thinking.level() {
            Some(level) if info.name.contains("gpt-oss") => out.put(level),
            _ => out.put(prompt.thinking.is_on()),
        };
        let messages = array(|out: &mut Out| {
            out.put(prompt.system.map(|system| object! { "role": "system", "content": system }));
            prompt.turns.iter().for_each(|turn| messages(turn, out));
        });
        out.put(object! {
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
                "stop": list(&options.stop_sequences, Json::write),
            },
            "tools": list(&prompt.tools, chat::tool),
            "messages": messages,
        });
    }

    fn decode(&mut self, event: &str, draft: &mut Draft) -> Result<(), Refusal> {
        let event: Event = serde_json::from_str(event)?;
        if !event.error.is_null() {
            return Err(Refusal::from_error(&event.error));
        }
        draft.thought(&event.message.thinking.text());
        draft.text(&event.message.content.text());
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

fn messages(turn: Turn, out: &mut Out) {
    match turn {
        Turn::User(pieces) => out.put(object! {
            "role": "user",
            "content": text_among(pieces),
            "images": images(pieces),
        }),
        Turn::Assistant(said) => {
            let thoughts = said.iter().filter_map(Said::thought);
            let has_thought = thoughts.clone().any(|thought| !thought.is_empty());
            out.put(object! {
                "role": "assistant",
                "content": joined(said.iter().filter_map(Said::text), ""),
                "thinking": has_thought.then(|| joined(thoughts, "")),
                "tool_calls": list(said.iter().filter_map(Said::call), call),
            });
        }
        Turn::Results(results) => {
            for (result, pieces) in results.iter() {
                out.put(object! {
                    "role": "tool",
                    "tool_name": &result.tool,
                    "tool_call_id": &result.call_id,
                    "content": text_among(pieces),
                    "images": images(pieces),
                });
            }
        }
    }
}

fn call((call, _): (&ToolCall, &Value), out: &mut Out) {
    let function = object! { "name": &call.name, "arguments": &call.arguments };
    out.put(object! { "id": &call.id, "function": function });
}

fn images<'a>(pieces: &'a [Piece<'a>]) -> impl Json {
    list(media_among(pieces), |media, out| out.put(&media.data))
}
