//! Anthropic Messages.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::json::{Raw, items, text, update};
use super::prompt::Tool;
use super::refusal::Refusal;
use super::thinking::Thinking;
use super::turn::{Piece, Said, Turn, Turns, media_among, text_among, without_trailing_thoughts};
use super::writer::{Json, Out, array, list};
use super::{Dialect, Draft, Prompt, address, bearer};
use crate::model::{Finish, Media, Model};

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
struct Event<'a> {
    #[serde(borrow)]
    r#type: Raw<'a>,
    index: Option<u64>,
    message: Value,
    content_block: Value,
    delta: Delta<'a>,
    usage: Value,
    error: Value,
    content: Value,
    stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Raw<'a>,
    thinking: Raw<'a>,
    signature: Raw<'a>,
    partial_json: Raw<'a>,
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

    fn body(&self, prompt: &Prompt, out: &mut Out) {
        let Model { info, options, .. } = prompt.model;
        let limit = prompt.output_limit().unwrap_or(OUTPUT_LIMIT);
        let effort = prompt.thinking.level().filter(|_| !info.thinks_by_budget);
        let budget = (prompt.thinking.budget())
            .filter(|_| info.thinks_by_budget && may_start_thinking(&prompt.turns))
            .map(|budget| budget.min(limit / 2))
            .filter(|budget| *budget >= LEAST_BUDGET);
        let samples = budget.is_none() && effort.is_none();
        let kind = (budget.map(|_| "enabled").or(effort.map(|_| "adaptive")))
            .or((prompt.thinking == Thinking::Off).then_some("disabled"));
        // Otherwise a long call arrives all at once, after what looks like a stall.
        let is_eager = options.stream && info.provider == "anthropic";
        let tool = |tool: &Tool, out: &mut Out| {
            out.put(object! {
                "name": tool.name,
                "description": tool.description,
                "input_schema": &*tool.parameters,
                "eager_input_streaming": is_eager.then_some(true),
            })
        };
        let system = |system, out: &mut Out| {
            text_block(system, out);
            mark_for_cache(out);
        };
        out.put(object! {
            "model": &info.name,
            "stream": options.stream,
            "max_tokens": limit,
            "temperature": options.temperature.filter(|_| samples),
            "top_p": options.top_p.filter(|_| samples && options.temperature.is_none()),
            "top_k": options.top_k.filter(|_| samples),
            "stop_sequences": list(&options.stop_sequences, Json::write),
            "thinking": object! {
                "type": kind,
                "budget_tokens": budget,
                "display": effort.map(|_| "summarized"),
            },
            "output_config": object! { "effort": effort },
            "tools": list(&prompt.tools, tool),
            "system": list(prompt.system, system),
            "messages": array(|out: &mut Out| messages(&prompt.turns, out)),
        });
    }

    fn decode(&mut self, event: &str, draft: &mut Draft) -> Result<(), Refusal> {
        let event: Event = serde_json::from_str(event)?;
        let delta = &event.delta;
        match &*event.r#type.text() {
            _ if !event.error.is_null() => return Err(Refusal::from_error(&event.error)),
            "message_start" => self.count(&event.message["usage"], draft),
            "content_block_start" => start_block(event.index, &event.content_block, draft),
            "content_block_delta" => {
                draft.text(&delta.text.text());
                think(&delta.thinking.text(), &delta.signature.text(), draft);
                if let Some(call) = draft.calls.iter().rposition(|call| call.index == event.index) {
                    draft.more_arguments(call, &delta.partial_json.text());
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
        "thinking" => think(text(&block["thinking"]), text(&block["signature"]), draft),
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

fn think(thought: &str, signature: &str, draft: &mut Draft) {
    draft.thought(thought);
    if !signature.is_empty() {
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
fn may_start_thinking(turns: &Turns) -> bool {
    match turns.iter().rev().take_while(|turn| !matches!(turn, Turn::User(_))).last() {
        Some(Turn::Assistant(said)) => matches!(said.first(), Some(Said::Thought(..))),
        _ => true,
    }
}

fn messages(turns: &Turns, out: &mut Out) {
    let is_reply = |turn: &Turn| matches!(turn, Turn::Assistant(_));
    let turns: Vec<_> = turns.iter().collect();
    let mut replies_left = turns.iter().filter(|turn| is_reply(turn)).count();
    for group in turns.chunk_by(|a, b| is_reply(a) == is_reply(b)) {
        let is_reply = group.iter().any(is_reply);
        replies_left -= usize::from(is_reply);
        let content = array(|out: &mut Out| {
            group.iter().for_each(|turn| blocks(*turn, out));
            // One mark writes the cache; one where the last request ended finds it however far back.
            if !is_reply && replies_left <= 1 {
                mark_for_cache(out);
            }
        });
        out.put(
            object! { "role": if is_reply { "assistant" } else { "user" }, "content": content },
        );
    }
}

fn blocks(turn: Turn, out: &mut Out) {
    match turn {
        Turn::User(pieces) => pieces.iter().for_each(|it| piece(it, out)),
        Turn::Assistant(said) => {
            without_trailing_thoughts(said).iter().for_each(|said| reply_block(said, out))
        }
        Turn::Results(results) => {
            for (result, pieces) in results.iter() {
                let content = |out: &mut Out| match result.failed {
                    true => out.put(text_among(pieces)),
                    false => out.put(list(pieces, piece)),
                };
                out.put(object! {
                    "type": "tool_result",
                    "tool_use_id": &result.call_id,
                    "content": content,
                    "is_error": result.failed.then_some(true),
                });
            }
            // An error holds only text, so its media follow.
            for (_, pieces) in results.iter().filter(|(result, _)| result.failed) {
                media_among(pieces).for_each(|media| media_block(media, out));
            }
        }
    }
}

fn reply_block(said: &Said, out: &mut Out) {
    match *said {
        Said::Text(text, _) => text_block(text, out),
        Said::Thought(text, native) => match (native.get("signature"), native.get("redacted")) {
            (Some(signed), _) => {
                out.put(object! { "type": "thinking", "thinking": text, "signature": signed })
            }
            (_, Some(data)) => out.put(object! { "type": "redacted_thinking", "data": data }),
            _ => {}
        },
        Said::Call(call, _) => out.put(object! {
            "type": "tool_use",
            "id": &call.id,
            "name": &call.name,
            "input": &call.arguments,
        }),
    }
}

fn piece(piece: &Piece, out: &mut Out) {
    match piece {
        Piece::Text(text) => text_block(text, out),
        Piece::Media(media) => media_block(media, out),
    }
}

fn text_block(text: &str, out: &mut Out) {
    out.put(object! { "type": "text", "text": text });
}

fn media_block(media: &Media, out: &mut Out) {
    out.put(object! {
        "type": if media.mime.starts_with("image/") { "image" } else { "document" },
        "source": object! { "type": "base64", "media_type": &media.mime, "data": &media.data },
    });
}

fn mark_for_cache(out: &mut Out) {
    out.amend("cache_control", object! { "type": "ephemeral" });
}
