//! Anthropic Messages.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::json::{Json, items, list, text, update};
use super::prompt::Tool;
use super::refusal::Refusal;
use super::turn::{Piece, Said, Turn, text_among, without_trailing_thoughts};
use super::{Dialect, Draft, Prompt, address, bearer, thinking_budget};
use crate::model::{Finish, Model};

/// Later versions reject the sampling options, and gateways may not know them.
const VERSION: &str = "2023-06-01";
/// The API insists on a limit, and every current model allows this much.
const OUTPUT_LIMIT: u64 = 8192;
const LEAST_BUDGET: u64 = 1024;

#[derive(Default)]
pub struct Anthropic {
    /// This wire alone counts cached tokens apart.
    uncached: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    index: Option<u64>,
    message: Value,
    content_block: Value,
    delta: Delta,
    usage: Value,
    error: Value,
    content: Value,
    stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    text: Value,
    thinking: Value,
    signature: Value,
    partial_json: Value,
    stop_reason: Option<String>,
}

impl Dialect for Anthropic {
    fn url(&self, prompt: &Prompt) -> Url {
        address(&prompt.model.endpoint.url, "/v1", "/messages")
    }

    fn headers(&self, prompt: &Prompt, token: Option<&str>) -> Vec<(&'static str, String)> {
        let key = |token: &str| ("x-api-key", token.into());
        let key = token.map(if prompt.is_for_copilot() { bearer } else { key });
        key.into_iter().chain([("anthropic-version", VERSION.into())]).collect()
    }

    fn body<'a>(&self, prompt: &'a Prompt) -> Json<'a> {
        let Model { info, options, .. } = prompt.model;
        let limit = prompt.output_limit().unwrap_or(OUTPUT_LIMIT);
        let level = options.thinking.as_deref();
        let effort = level.filter(|_| !info.thinks_by_budget);
        let budget = level
            .filter(|_| info.thinks_by_budget && may_start_thinking(&prompt.turns))
            .map(|level| thinking_budget(level).min(limit / 2))
            .filter(|budget| *budget >= LEAST_BUDGET);
        let thinking = budget
            .map(|budget| object! { "type": "enabled", "budget_tokens": budget })
            .or(effort.map(|_| object! { "type": "adaptive", "display": "summarized" }));
        let samples = thinking.is_none();
        // Otherwise a long call arrives all at once, after what looks like a stall.
        let is_eager = options.stream && info.provider == "anthropic";
        let tool = |tool: &'a Tool| {
            object! {
                "name": tool.name,
                "description": tool.description,
                "input_schema": &*tool.parameters,
                "eager_input_streaming": is_eager.then_some(true),
            }
        };
        object! {
            "model": &info.name,
            "stream": options.stream,
            "max_tokens": limit,
            "temperature": options.temperature.filter(|_| samples),
            "top_p": options.top_p.filter(|_| samples && options.temperature.is_none()),
            "top_k": options.top_k.filter(|_| samples),
            "stop_sequences": list(&options.stop_sequences),
            "thinking": thinking,
            "output_config": effort.map(|effort| object! { "effort": effort }),
            "tools": list(prompt.tools.iter().map(tool)),
            "system": prompt.system.map(|system| cached(vec![text_block(system)])),
            "messages": messages(&prompt.turns),
        }
    }

    fn decode(&mut self, event: &str, draft: &mut Draft) -> Result<(), Refusal> {
        let event: Event = serde_json::from_str(event)?;
        let delta = &event.delta;
        match event.r#type.as_str() {
            _ if !event.error.is_null() => return Err(Refusal::from_error(&event.error)),
            "message_start" => self.count(&event.message["usage"], draft),
            "content_block_start" => start_block(event.index, &event.content_block, draft),
            "content_block_delta" => {
                draft.text(text(&delta.text));
                think(&delta.thinking, &delta.signature, draft);
                if let Some(call) = draft.calls.iter().rposition(|call| call.index == event.index) {
                    draft.arguments(call, &delta.partial_json);
                }
            }
            "message_delta" => {
                self.count(&event.usage, draft);
                draft.finish = delta.stop_reason.as_deref().map(finish).transpose()?;
            }
            "message_stop" => draft.end(),
            "message" => {
                items(&event.content).iter().for_each(|block| start_block(None, block, draft));
                self.count(&event.usage, draft);
                draft.finish = event.stop_reason.as_deref().map(finish).transpose()?;
                draft.end();
            }
            _ => {}
        }
        Ok(())
    }
}

impl Anthropic {
    fn count(&mut self, counts: &Value, draft: &mut Draft) {
        let usage = &mut draft.usage;
        update(&mut self.uncached, &counts["input_tokens"]);
        update(&mut usage.output, &counts["output_tokens"]);
        update(&mut usage.cache_read, &counts["cache_read_input_tokens"]);
        update(&mut usage.cache_write, &counts["cache_creation_input_tokens"]);
        usage.input =
            self.uncached.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
    }
}

fn start_block(index: Option<u64>, block: &Value, draft: &mut Draft) {
    match text(&block["type"]) {
        "text" => draft.text(text(&block["text"])),
        "thinking" => think(&block["thinking"], &block["signature"], draft),
        "redacted_thinking" => draft.seal_thought(json!({ "redacted": block["data"] })),
        "tool_use" => {
            // In a stream, the input here is an empty stand-in.
            let input = Some(&block["input"]).filter(|input| **input != json!({}));
            draft.call(
                index,
                text(&block["id"]),
                text(&block["name"]),
                input.unwrap_or(&Value::Null),
            );
        }
        _ => {}
    }
}

fn think(thought: &Value, signature: &Value, draft: &mut Draft) {
    draft.thought(text(thought));
    if !text(signature).is_empty() {
        draft.seal_thought(json!({ "signature": signature }));
    }
}

fn finish(reason: &str) -> Result<Finish, Refusal> {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Ok(Finish::Length),
        "refusal" => Ok(Finish::Refusal),
        "schema_enforcement_failed" => Err(Refusal::stopped(reason)),
        _ => Ok(Finish::Complete),
    }
}

/// With a budget, a run of tool calls that began without thinking must go on without it.
fn may_start_thinking(turns: &[Turn]) -> bool {
    let run = turns.rsplit(|turn| matches!(turn, Turn::User(_))).next().unwrap_or_default();
    match run.first() {
        Some(Turn::Assistant(said)) => matches!(said.first(), Some(Said::Thought(..))),
        _ => true,
    }
}

fn messages<'a>(turns: &'a [Turn]) -> Vec<Json<'a>> {
    let is_reply = |turn: &Turn| matches!(turn, Turn::Assistant(_));
    let groups: Vec<_> = turns.chunk_by(|a, b| is_reply(a) == is_reply(b)).collect();
    let message = |(at, group): (usize, &&'a [Turn])| {
        let content: Vec<_> = group.iter().flat_map(blocks).collect();
        if group.iter().any(is_reply) {
            return object! { "role": "assistant", "content": content };
        }
        // One mark writes the cache; one where the last request ended finds it however far back.
        let content = if at + 3 >= groups.len() { cached(content) } else { content };
        object! { "role": "user", "content": content }
    };
    groups.iter().enumerate().map(message).collect()
}

fn blocks<'a>(turn: &'a Turn) -> Vec<Json<'a>> {
    match turn {
        Turn::User(pieces) => pieces.iter().map(piece).collect(),
        Turn::Assistant(said) => without_trailing_thoughts(said).iter().map(reply_block).collect(),
        Turn::Results(results) => {
            let (mut blocks, mut attached) = (Vec::new(), Vec::new());
            for (result, pieces) in results {
                // An error holds only text.
                let content = if result.failed {
                    attached.extend(pieces.iter().filter(|p| p.media().is_some()).map(piece));
                    text_among(pieces).into()
                } else {
                    list(pieces.iter().map(piece))
                };
                blocks.push(object! {
                    "type": "tool_result",
                    "tool_use_id": &result.call_id,
                    "content": content,
                    "is_error": result.failed.then_some(true),
                });
            }
            blocks.extend(attached);
            blocks
        }
    }
}

fn reply_block<'a>(said: &Said<'a>) -> Json<'a> {
    match *said {
        Said::Text(text, _) => text_block(text),
        Said::Thought(text, native) => match (native.get("signature"), native.get("redacted")) {
            (Some(signed), _) => {
                object! { "type": "thinking", "thinking": text, "signature": signed }
            }
            (_, Some(data)) => object! { "type": "redacted_thinking", "data": data },
            _ => Json::Absent,
        },
        Said::Call(call, _) => object! {
            "type": "tool_use",
            "id": &call.id,
            "name": &call.name,
            "input": &call.arguments,
        },
    }
}

fn piece<'a>(piece: &'a Piece) -> Json<'a> {
    match piece {
        Piece::Text(text) => text_block(text),
        Piece::Media(media) => object! {
            "type": if media.mime.starts_with("image/") { "image" } else { "document" },
            "source": object! { "type": "base64", "media_type": &media.mime, "data": &media.data },
        },
    }
}

fn text_block(text: &str) -> Json<'_> {
    object! { "type": "text", "text": text }
}

fn cached(mut blocks: Vec<Json>) -> Vec<Json> {
    if let Some(Json::Object(last)) = blocks.last_mut() {
        last.push(("cache_control", object! { "type": "ephemeral" }));
    }
    blocks
}
