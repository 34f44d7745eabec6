//! The body of an Anthropic Messages request.

use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::model::wires::body::{CacheControl, Joined, TextOrParts, is_default};
use crate::model::wires::history::{
    CallResult, Content, History, Item, ReplyBlock, without_trailing_thoughts,
};
use crate::model::wires::{Prompt, thinking};
use crate::model::{Media, Model};

/// The API insists on a limit, and every current model allows this much.
const DEFAULT_OUTPUT_LIMIT: u64 = 8192;
const MIN_THINKING_BUDGET: u64 = 1024;

#[skip_serializing_none]
#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    temperature: Option<f64>,
    top_p: Option<f64>,
    top_k: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    stop_sequences: &'a [String],
    thinking: Option<Thinking>,
    output_config: Option<OutputConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    system: Option<[Block<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Enabled { budget_tokens: u64 },
    Adaptive { display: &'static str },
    Disabled,
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    effort: &'a str,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
    /// Without this, a long call arrives all at once, after what looks like a stall.
    #[serde(skip_serializing_if = "is_default")]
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
    #[serde(skip_serializing_if = "is_default")]
    is_error: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn body<'a>(prompt: &'a Prompt) -> Body<'a> {
    let Model { info, options, .. } = prompt.model;
    let max_tokens = prompt.output_limit().unwrap_or(DEFAULT_OUTPUT_LIMIT);
    let effort = prompt.thinking.level().filter(|_| !info.thinks_by_budget);
    let budget = (prompt.thinking.budget())
        .filter(|_| info.thinks_by_budget && may_start_thinking(&prompt.history))
        .map(|budget| budget.min(max_tokens / 2))
        .filter(|budget| *budget >= MIN_THINKING_BUDGET);
    let thinking = match (budget, effort) {
        (Some(budget_tokens), _) => Some(Thinking::Enabled { budget_tokens }),
        (_, Some(_)) => Some(Thinking::Adaptive { display: "summarized" }),
        _ => (prompt.thinking == thinking::Thinking::Off).then_some(Thinking::Disabled),
    };
    let takes_sampling = budget.is_none() && effort.is_none();
    let tools = prompt.tools.iter().map(|tool| Tool {
        name: tool.name,
        description: tool.description,
        input_schema: &tool.parameters,
        eager_input_streaming: options.stream && info.provider == "anthropic",
    });
    let cache_control = Some(CacheControl::Ephemeral);
    Body {
        model: &info.name,
        stream: options.stream,
        max_tokens,
        temperature: options.temperature.filter(|_| takes_sampling),
        top_p: options.top_p.filter(|_| takes_sampling && options.temperature.is_none()),
        top_k: options.top_k.filter(|_| takes_sampling),
        stop_sequences: &options.stop_sequences,
        thinking,
        output_config: effort.map(|effort| OutputConfig { effort }),
        tools: tools.collect(),
        system: prompt.system.map(|text| [Block { kind: BlockKind::Text { text }, cache_control }]),
        messages: messages(&prompt.history),
    }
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
