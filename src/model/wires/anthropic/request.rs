//! The body of an Anthropic Messages request.

use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::model::wires::Prompt;
use crate::model::wires::body::{CacheControl, Joined, TextOrParts, encode};
use crate::model::wires::history::{
    CallResult, Content, History, Item, ReplyBlock, without_trailing_thoughts,
};
use crate::model::wires::thinking::Thinking;
use crate::model::{Media, Model};

/// The API insists on a limit, and every current model allows this much.
const DEFAULT_OUTPUT_LIMIT: u64 = 8192;
const MIN_THINKING_BUDGET: u64 = 1024;

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
    /// Without this, a long call arrives all at once, after what looks like a stall.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Block<'a> {
    #[serde(flatten)]
    kind: BlockKind<'a>,
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum BlockKind<'a> {
    Text { text: &'a str },
    Image { source: Source<'a> },
    Document { source: Source<'a> },
    Thinking { thinking: &'a str, signature: &'a Value },
    RedactedThinking { data: &'a Value },
    ToolUse { id: &'a str, name: &'a str, input: &'a Value },
    ToolResult(ToolResult<'a>),
}

#[derive(Serialize)]
struct ToolResult<'a> {
    tool_use_id: &'a str,
    content: TextOrParts<'a, BlockKind<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn body(prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
    let Model { info, options, .. } = prompt.model;
    let wanted = &options.generation;
    let max_tokens = prompt.output_limit().unwrap_or(DEFAULT_OUTPUT_LIMIT);
    let effort = prompt.thinking.level().filter(|_| !info.thinks_by_budget);
    let budget = (prompt.thinking.budget())
        .filter(|_| info.thinks_by_budget && may_start_thinking(&prompt.history))
        .map(|budget| budget.min(max_tokens / 2))
        .filter(|budget| *budget >= MIN_THINKING_BUDGET);
    let thinking = match (budget, effort) {
        (Some(budget), _) => json!({ "type": "enabled", "budget_tokens": budget }),
        (_, Some(_)) => json!({ "type": "adaptive", "display": "summarized" }),
        _ if prompt.thinking == Thinking::Off => json!({ "type": "disabled" }),
        _ => Value::Null,
    };
    let takes_sampling = budget.is_none() && effort.is_none();
    let tools = prompt.tools.iter().map(|tool| Tool {
        name: tool.name,
        description: tool.description,
        input_schema: &tool.parameters,
        eager_input_streaming: options.stream && info.provider == "anthropic",
    });
    let cache_control = Some(CacheControl::Ephemeral);
    let system = |text| [Block { kind: BlockKind::Text { text }, cache_control }];
    let fields = json!({
        "model": info.name,
        "stream": options.stream,
        "max_tokens": max_tokens,
        "temperature": wanted.temperature.filter(|_| takes_sampling),
        "top_p": wanted.top_p.filter(|_| takes_sampling && wanted.temperature.is_none()),
        "top_k": wanted.top_k.filter(|_| takes_sampling),
        "stop_sequences": wanted.stop_sequences,
        "thinking": thinking,
        "output_config": { "effort": effort },
        "system": prompt.system.map(system),
    });
    encode(fields, &Vec::from_iter(tools), "messages", &messages(&prompt.history))
}

/// With a budget, a run of tool calls that began without thinking must go on without it.
fn may_start_thinking(history: &History) -> bool {
    match history.items.iter().rev().take_while(|item| !matches!(item, Item::User(_))).last() {
        Some(Item::Assistant(blocks)) => matches!(blocks.first(), Some(ReplyBlock::Thought(..))),
        _ => true,
    }
}

fn messages<'a>(history: &'a History) -> Vec<Message<'a>> {
    let mut messages: Vec<Message> = Vec::with_capacity(history.items.len());
    for item in &history.items {
        let (role, kinds) = match item {
            Item::User(contents) => ("user", contents.iter().map(content_block).collect()),
            Item::Results(results) => ("user", result_blocks(results)),
            Item::Assistant(blocks) => {
                let blocks = without_trailing_thoughts(blocks).iter();
                ("assistant", blocks.filter_map(reply_block).collect())
            }
        };
        let blocks = kinds.into_iter().map(|kind| Block { kind, cache_control: None });
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(blocks),
            _ => messages.push(Message { role, content: blocks.collect() }),
        }
    }
    // The mark at the end writes the cache. The one where the previous request ended finds that
    // request's cache, however many blocks have been added since.
    for message in messages.iter_mut().rev().filter(|message| message.role == "user").take(2) {
        if let Some(block) = message.content.last_mut() {
            block.cache_control = Some(CacheControl::Ephemeral);
        }
    }
    messages
}

/// An error can hold only text, so its media follow the results.
fn result_blocks<'a>(results: &'a [CallResult]) -> Vec<BlockKind<'a>> {
    let (mut blocks, mut media) = (Vec::new(), Vec::new());
    for (result, contents) in results {
        let content = if result.failed {
            media.extend(contents.iter().filter_map(Content::media).map(media_block));
            TextOrParts::Text(Joined::text_of(contents))
        } else {
            TextOrParts::Parts(contents.iter().map(content_block).collect())
        };
        let result = ToolResult { tool_use_id: &result.call_id, content, is_error: result.failed };
        blocks.push(BlockKind::ToolResult(result));
    }
    blocks.extend(media);
    blocks
}

fn reply_block<'a>(block: &ReplyBlock<'a>) -> Option<BlockKind<'a>> {
    Some(match *block {
        ReplyBlock::Text(text, _) => BlockKind::Text { text },
        ReplyBlock::Thought(thinking, native) => match native.get("signature") {
            Some(signature) => BlockKind::Thinking { thinking, signature },
            None => BlockKind::RedactedThinking { data: native.get("redacted")? },
        },
        ReplyBlock::Call(call, _) => {
            BlockKind::ToolUse { id: &call.id, name: &call.name, input: &call.arguments }
        }
    })
}

fn content_block<'a>(content: &'a Content) -> BlockKind<'a> {
    match content {
        Content::Text(text) => BlockKind::Text { text },
        Content::Media(media) => media_block(media),
    }
}

fn media_block(media: &Media) -> BlockKind<'_> {
    let source = Source { media_type: &media.mime, data: &media.data };
    if media.is_image() { BlockKind::Image { source } } else { BlockKind::Document { source } }
}
