//! The body of a Gemini request.

use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::SIGNATURE;
use crate::model::wires::Prompt;
use crate::model::wires::body::{Joined, encode};
use crate::model::wires::history::{CallResult, Content, Item, ReplyBlock};
use crate::model::{Media, Model};

/// Google's stand-in for the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";
const MAX_THINKING_BUDGET: u64 = 24_576;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Tool<'a> {
    FunctionDeclarations(Vec<Function<'a>>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a Value,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Payload<'a>,
    thought: Option<bool>,
    thought_signature: Option<&'a str>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Payload<'a> {
    Text(&'a str),
    InlineData { mime_type: &'a str, data: &'a str },
    FunctionCall { id: Option<&'a str>, name: &'a str, args: &'a Value },
    FunctionResponse(FunctionResponse<'a>),
}

#[skip_serializing_none]
#[derive(Serialize)]
struct FunctionResponse<'a> {
    id: Option<&'a str>,
    name: &'a str,
    response: Outcome<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome<'a> {
    Output(Joined<'a>),
    Error(Joined<'a>),
}

pub fn body(prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
    let Model { info, options, .. } = prompt.model;
    let wanted = &options.generation;
    let budget = prompt.thinking.budget().filter(|_| info.thinks_by_budget);
    let level = prompt.thinking.level().filter(|_| !info.thinks_by_budget);
    let shows_thoughts = !info.thinking_levels.is_empty() && !options.thinking_off;
    let functions = prompt.tools.iter().map(|tool| Function {
        name: tool.name,
        description: tool.description,
        parameters_json_schema: &tool.parameters,
    });
    let tool = (!prompt.tools.is_empty()).then(|| Tool::FunctionDeclarations(functions.collect()));
    let fields = json!({
        "generationConfig": {
            "maxOutputTokens": wanted.max_tokens,
            "temperature": wanted.temperature,
            "topP": wanted.top_p,
            "topK": wanted.top_k,
            "stopSequences": wanted.stop_sequences,
            "thinkingConfig": {
                "includeThoughts": shows_thoughts.then_some(true),
                "thinkingBudget": budget.map(|budget| budget.min(MAX_THINKING_BUDGET)),
                "thinkingLevel": level.map(str::to_uppercase),
            },
        },
        "systemInstruction": prompt.system.map(|text| json!({ "parts": [{ "text": text }] })),
    });
    encode(fields, tool.as_slice(), "contents", &messages(prompt))
}

fn messages<'a>(prompt: &'a Prompt) -> Vec<Message<'a>> {
    // Call ids, required signatures and media in results came with Gemini 3.
    let is_recent = !prompt.model.info.name.contains("gemini-2");
    let mut messages = Vec::with_capacity(prompt.history.items.len());
    let mut push = |role, parts| messages.push(Message { role, parts });
    for item in &prompt.history.items {
        match item {
            Item::User(contents) => push("user", contents.iter().map(content_part).collect()),
            Item::Assistant(blocks) => push("model", reply_parts(blocks, is_recent)),
            Item::Results(results) => {
                let (responses, other_media) = result_parts(results, is_recent);
                push("user", responses);
                if !other_media.is_empty() {
                    push("user", other_media);
                }
            }
        }
    }
    messages
}

/// The function responses, and the media that cannot go inside them.
fn result_parts<'a>(results: &'a [CallResult], is_recent: bool) -> (Vec<Part<'a>>, Vec<Part<'a>>) {
    let (mut responses, mut other_media) = (Vec::new(), Vec::new());
    for (result, contents) in results {
        let mut parts = Vec::new();
        for media in contents.iter().filter_map(Content::media) {
            if is_recent && !media.mime.starts_with("audio/") {
                parts.push(media_part(media));
            } else {
                other_media.push(media_part(media));
            }
        }
        let text = Joined::text_of(contents);
        responses.push(part(Payload::FunctionResponse(FunctionResponse {
            id: is_recent.then_some(&result.call_id),
            name: &result.tool,
            response: if result.failed { Outcome::Error(text) } else { Outcome::Output(text) },
            parts,
        })));
    }
    (responses, other_media)
}

fn reply_parts<'a>(blocks: &[ReplyBlock<'a>], is_recent: bool) -> Vec<Part<'a>> {
    // Of parallel calls, only the first is signed.
    let mut stand_in = is_recent.then_some(UNSIGNED);
    let parts = blocks.iter().filter_map(|block| {
        let (data, thought_signature) = match *block {
            ReplyBlock::Text(text, native) => (Payload::Text(text), native[SIGNATURE].as_str()),
            ReplyBlock::Thought(text, native) => {
                (Payload::Text(text), Some(native[SIGNATURE].as_str()?))
            }
            ReplyBlock::Call(call, native) => {
                let id = is_recent.then_some(call.id.as_str());
                let data = Payload::FunctionCall { id, name: &call.name, args: &call.arguments };
                (data, native[SIGNATURE].as_str().or(stand_in.take()))
            }
        };
        Some(Part { data, thought: block.thought().map(|_| true), thought_signature })
    });
    parts.collect()
}

fn content_part<'a>(content: &'a Content) -> Part<'a> {
    match content {
        Content::Text(text) => part(Payload::Text(text)),
        Content::Media(media) => media_part(media),
    }
}

fn media_part(media: &Media) -> Part<'_> {
    part(Payload::InlineData { mime_type: &media.mime, data: &media.data })
}

fn part(data: Payload) -> Part {
    Part { data, thought: None, thought_signature: None }
}
