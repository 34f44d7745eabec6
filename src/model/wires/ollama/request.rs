//! The body of an Ollama chat request.

use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::model::Model;
use crate::model::wires::Prompt;
use crate::model::wires::body::Joined;
use crate::model::wires::chat::request::{Sampling, Tool, tools};
use crate::model::wires::history::{Content, Item, ReplyBlock};

#[skip_serializing_none]
#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    /// A level or a boolean.
    think: Option<Value>,
    /// Unless these two are off, Ollama silently drops the oldest messages of a long prompt.
    truncate: bool,
    shift: bool,
    options: Options<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Options<'a> {
    num_ctx: u64,
    num_predict: Option<u64>,
    #[serde(flatten)]
    sampling: Sampling<'a>,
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

pub fn body<'a>(prompt: &'a Prompt) -> Body<'a> {
    let Model { info, options, .. } = prompt.model;
    Body {
        model: &info.name,
        stream: options.stream,
        think: match prompt.thinking.level() {
            Some(level) if info.name.contains("gpt-oss") => Some(level.into()),
            _ => prompt.thinking.is_on().map(Value::Bool),
        },
        truncate: false,
        shift: false,
        options: Options {
            num_ctx: info.context,
            num_predict: options.max_tokens,
            sampling: Sampling::new(options),
        },
        tools: tools(prompt),
        messages: messages(prompt),
    }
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
