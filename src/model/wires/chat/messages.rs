//! The messages of a Chat Completions request.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Serialize;
use serde_json::Value;
use serde_with::json::JsonString;
use serde_with::{As, skip_serializing_none};

use super::REASONING_FIELDS;
use crate::model::Media;
use crate::model::wires::Prompt;
use crate::model::wires::body::{Joined, TextOrParts, file_name};
use crate::model::wires::history::{CallResult, Content, Item, ReplyBlock};

type UserContent<'a> = TextOrParts<'a, Part<'a>>;

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message<'a> {
    System { content: &'a str },
    User { content: UserContent<'a> },
    Assistant(Reply<'a>),
    Tool { tool_call_id: Cow<'a, str>, content: Joined<'a> },
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
pub struct Reply<'a> {
    content: Joined<'a>,
    /// The thoughts, under whichever of the [`REASONING_FIELDS`] the server uses.
    #[serde(flatten)]
    thoughts: BTreeMap<&'static str, Joined<'a>>,
    reasoning_details: Option<&'a Value>,
    reasoning_opaque: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(with = "As::<JsonString>")]
    arguments: &'a Value,
}

/// On the wire each has its name twice, as in `{"type": "text", "text": …}`.
#[derive(Serialize)]
pub struct Part<'a> {
    r#type: &'static str,
    #[serde(flatten)]
    data: Data<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Data<'a> {
    Text(Cow<'a, str>),
    ImageUrl { url: Joined<'a> },
    InputAudio { data: &'a str, format: &'a str },
    File { filename: &'a str, file_data: Joined<'a> },
}

pub fn messages<'a>(prompt: &'a Prompt) -> Vec<Message<'a>> {
    let mut messages = Vec::with_capacity(prompt.history.items.len() + 1);
    if let Some(content) = prompt.system {
        messages.push(Message::System { content });
    }
    for item in &prompt.history.items {
        match item {
            Item::User(contents) => {
                push_user(&mut messages, TextOrParts::new(contents, content_part), prompt)
            }
            Item::Assistant(blocks) => messages.push(Message::Assistant(reply(prompt, blocks))),
            Item::Results(results) => push_results(&mut messages, results, prompt),
        }
    }
    messages
}

fn push_user<'a>(messages: &mut Vec<Message<'a>>, content: UserContent<'a>, prompt: &Prompt) {
    // Mistral rejects a user's message that follows a result.
    if is_mistral(prompt) && matches!(messages.last(), Some(Message::Tool { .. })) {
        let content = Joined::concat(["Noted."]);
        messages.push(Message::Assistant(Reply { content, ..Reply::default() }));
    }
    messages.push(Message::User { content });
}

/// A result holds only text, so its media follow in a message from the user.
fn push_results<'a>(messages: &mut Vec<Message<'a>>, results: &'a [CallResult], prompt: &Prompt) {
    let mut attachments = Vec::new();
    for (result, contents) in results {
        let tool_call_id = call_id(prompt, &result.call_id);
        for media in contents.iter().filter_map(Content::media) {
            let label = format!("Attached to the result of {tool_call_id}:");
            attachments.extend([text_part(label.into()), media_part(media)]);
        }
        messages.push(Message::Tool { tool_call_id, content: Joined::text_of(contents) });
    }
    if !attachments.is_empty() {
        push_user(messages, TextOrParts::Parts(attachments), prompt);
    }
}

fn reply<'a>(prompt: &Prompt, blocks: &'a [ReplyBlock]) -> Reply<'a> {
    let calls = blocks.iter().filter_map(ReplyBlock::call).map(|(call, native)| Call {
        id: call_id(prompt, &call.id),
        function: Function { name: &call.name, arguments: &call.arguments },
        extra_content: native.get("extra_content"),
    });
    let native_field = |key: &str| {
        blocks.iter().find_map(|block| match block {
            ReplyBlock::Thought(_, native) => native.get(key),
            _ => None,
        })
    };
    let thoughts_field = if prompt.needs_reasoning_content {
        Some("reasoning_content")
    } else {
        native_field("field").and_then(|name| REASONING_FIELDS.into_iter().find(|it| name == it))
    };
    let thoughts = thoughts_field.map(|name| (name, Joined::thoughts_of(blocks)));
    Reply {
        content: Joined::answer_of(blocks),
        thoughts: BTreeMap::from_iter(thoughts),
        reasoning_details: native_field("reasoning_details"),
        reasoning_opaque: native_field("reasoning_opaque"),
        tool_calls: calls.collect(),
    }
}

fn is_mistral(prompt: &Prompt) -> bool {
    prompt.model.info.provider == "mistral"
}

/// Mistral takes only ids of nine letters and digits.
fn call_id<'a>(prompt: &Prompt, id: &'a str) -> Cow<'a, str> {
    let hash = || BuildHasherDefault::<DefaultHasher>::default().hash_one(id);
    if is_mistral(prompt) { format!("{:09x}", hash() >> 28).into() } else { id.into() }
}

fn content_part<'a>(content: &'a Content) -> Part<'a> {
    match content {
        Content::Text(text) => text_part(Cow::Borrowed(text)),
        Content::Media(media) => media_part(media),
    }
}

fn text_part(text: Cow<str>) -> Part {
    Part { r#type: "text", data: Data::Text(text) }
}

fn media_part(media: &Media) -> Part<'_> {
    let url = Joined::data_url(media);
    let (r#type, data) = match media.mime.split_once('/') {
        Some(("image", _)) => ("image_url", Data::ImageUrl { url }),
        Some(("audio", format)) => {
            let format = if format == "mpeg" { "mp3" } else { format.trim_start_matches("x-") };
            ("input_audio", Data::InputAudio { data: &media.data, format })
        }
        _ => ("file", Data::File { filename: file_name(media), file_data: url }),
    };
    Part { r#type, data }
}
