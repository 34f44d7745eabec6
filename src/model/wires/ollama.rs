//! Ollama's own API: the only one of its wires that can set the context size.

use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;
use url::Url;

use super::body::{Joined, encode};
use super::chat::request::tools;
use super::history::{Content, Item, ReplyBlock};
use super::{Codec, Prompt, ProviderError, ReplyBuilder, address, parse_event, update_count};
use crate::base::json::{items, text};
use crate::model::{Finish, Model};

pub struct Ollama;

impl Codec for Ollama {
    fn url(&self, prompt: &Prompt) -> Url {
        let given = &prompt.model.endpoint.url;
        let mut base = given.clone();
        // Users often give the address of its OpenAI-compatible API instead.
        base.set_path(given.path().trim_end_matches('/').trim_end_matches("/v1"));
        address(&base, "/api", "/chat")
    }

    fn body(&self, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        let Model { info, options, .. } = prompt.model;
        let wanted = &options.generation;
        let think = match prompt.thinking.level() {
            Some(level) if info.name.contains("gpt-oss") => json!(level),
            _ => json!(prompt.thinking.is_on()),
        };
        let fields = json!({
            "model": info.name,
            "stream": options.stream,
            "think": think,
            // Unless these two are off, Ollama silently drops the oldest messages of a long prompt.
            "truncate": false,
            "shift": false,
            "options": {
                "num_ctx": info.context,
                "num_predict": wanted.max_tokens,
                "temperature": wanted.temperature,
                "top_p": wanted.top_p,
                "top_k": wanted.top_k,
                "frequency_penalty": wanted.frequency_penalty,
                "presence_penalty": wanted.presence_penalty,
                "stop": wanted.stop_sequences,
            },
        });
        encode(fields, &tools(prompt), "messages", &messages(prompt))
    }

    fn decode(&mut self, event: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError> {
        let event = parse_event(event)?;
        let message = &event["message"];
        reply.push_thought(text(&message["thinking"]));
        reply.push_text(text(&message["content"]));
        for call in items(&message["tool_calls"]) {
            let (id, function) = (text(&call["id"]), &call["function"]);
            reply.start_call(None, id, text(&function["name"]), &function["arguments"]);
        }
        if event["done"] == true {
            update_count(&mut reply.usage.input, &event["prompt_eval_count"]);
            update_count(&mut reply.usage.cache_read, &event["prompt_eval_cached_count"]);
            update_count(&mut reply.usage.output, &event["eval_count"]);
            reply.finish = (event["done_reason"] == "length").then_some(Finish::Length);
            reply.end();
        }
        Ok(())
    }
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct Message<'a> {
    role: &'static str,
    tool_name: Option<&'a str>,
    tool_call_id: Option<&'a str>,
    content: Joined<'a>,
    #[serde(skip_serializing_if = "Joined::is_empty")]
    thinking: Joined<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a Value,
}

fn messages<'a>(prompt: &'a Prompt) -> Vec<Message<'a>> {
    let mut messages = Vec::with_capacity(prompt.history.items.len() + 1);
    if let Some(system) = prompt.system {
        let content = Joined::concat([system]);
        messages.push(Message { role: "system", content, ..Message::default() });
    }
    for item in &prompt.history.items {
        match item {
            Item::User(contents) => messages.push(message("user", contents)),
            Item::Assistant(blocks) => messages.push(reply(blocks)),
            Item::Results(results) => {
                messages.extend(results.iter().map(|(result, contents)| Message {
                    tool_name: Some(&result.tool),
                    tool_call_id: Some(&result.call_id),
                    ..message("tool", contents)
                }));
            }
        }
    }
    messages
}

fn message<'a>(role: &'static str, contents: &'a [Content]) -> Message<'a> {
    let images = contents.iter().filter_map(Content::media).map(|image| image.data.as_str());
    let content = Joined::text_of(contents);
    Message { role, content, images: images.collect(), ..Message::default() }
}

fn reply<'a>(blocks: &'a [ReplyBlock]) -> Message<'a> {
    let calls = blocks.iter().filter_map(ReplyBlock::call).map(|(call, _)| Call {
        id: &call.id,
        function: Function { name: &call.name, arguments: &call.arguments },
    });
    Message {
        role: "assistant",
        content: Joined::answer_of(blocks),
        thinking: Joined::thoughts_of(blocks),
        tool_calls: calls.collect(),
        ..Message::default()
    }
}
