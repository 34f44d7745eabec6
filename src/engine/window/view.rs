//! The model's view of the journal: always a valid conversation, whatever the journal holds.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::journal::{Entries, Entry, EntryId, Event, Prefix};
use crate::model::{Assistant, Block, BlockContent, Message, Part, ToolCall, ToolResult};
use crate::tool_registry::{self, ACTIVATE_SKILL};

/// A rough figure that overestimates the tokens of code and of most languages.
pub const BYTES_PER_TOKEN: u64 = 3;
const BYTES_PER_ATTACHMENT: u64 = 1_500 * BYTES_PER_TOKEN;
/// No real tokenizer packs text tighter than this, whatever a server reports.
const MOST_BYTES_PER_TOKEN: u64 = 6;
pub const INTERRUPTED: &str =
    "The call was interrupted before it finished. It may have taken effect in part.";
const PRUNED: &str = "[Old output, removed to save room. Call again if you need it.]";

/// The part of the current branch that the model still sees.
#[derive(Default)]
pub struct View<'a> {
    pub prefix: Option<Arc<Prefix>>,
    pub summary: Option<Arc<[Part]>>,
    /// Oldest first.
    pub entries: Vec<&'a Entry>,
    /// Tool output before this entry is left out.
    pub pruned_before: EntryId,
    /// The latest entry that changed what stands before older replies. Providers bind reasoning
    /// and token counts to that, so neither holds for those replies any more.
    rewritten_at: EntryId,
}

/// What fills the window, in tokens.
pub struct ContextUse {
    pub system: u64,
    pub tools: u64,
    pub conversation: u64,
    pub tool_output: u64,
    /// From the provider's own count where there is one, so not always the sum of the estimates.
    pub total: u64,
}

impl<'a> View<'a> {
    pub fn of(entries: &'a Entries) -> Self {
        let mut view = Self::default();
        let mut keep_from = 0;
        for entry in entries.backwards() {
            match &entry.event {
                _ if entry.id < keep_from => break,
                Event::Prefix(prefix) if view.prefix.is_none() && view.summary.is_none() => {
                    view.prefix = Some(prefix.clone())
                }
                Event::Pruned { before } => view.pruned_before = view.pruned_before.max(*before),
                Event::Compacted { summary, keep_from: first } if view.summary.is_none() => {
                    (view.summary, keep_from) = (Some(summary.clone()), *first);
                }
                _ => {
                    view.entries.push(entry);
                    continue;
                }
            }
            view.rewritten_at = view.rewritten_at.max(entry.id);
        }
        view.entries.reverse();
        view
    }

    pub fn messages(&self) -> Vec<Message> {
        let results = self.entries.iter().filter_map(|entry| match &entry.event {
            Event::Result { result, .. } => Some((result.call_id.as_str(), (entry.id, result))),
            _ => None,
        });
        let results: HashMap<_, _> = results.collect();
        let mut messages: Vec<_> = self.summary.iter().cloned().map(Message::User).collect();
        for entry in &self.entries {
            match &entry.event {
                Event::Prompt(prompt) => messages.push(Message::User(prompt.parts.clone())),
                Event::Context { parts, .. } => messages.push(Message::User(parts.clone())),
                Event::Reply { message, void: false, .. } => {
                    let is_stale = entry.id < self.rewritten_at;
                    let reply = if is_stale { without_reasoning(message) } else { message.clone() };
                    messages.push(Message::Assistant(reply));
                    for call in message.calls() {
                        let recorded = results.get(call.id.as_str()).copied();
                        messages.push(Message::Result(self.result_of(call, recorded)));
                    }
                }
                _ => {}
            }
        }
        messages
    }

    /// Every call needs a result that names its tool, even if none was recorded.
    fn result_of(
        &self,
        call: &ToolCall,
        recorded: Option<(EntryId, &Arc<ToolResult>)>,
    ) -> Arc<ToolResult> {
        let named = |result| Arc::new(ToolResult { tool: call.name.clone(), ..result });
        match recorded {
            Some((id, result)) if self.prunes(id, result) => pruned(result),
            Some((_, result)) if result.tool == call.name => result.clone(),
            // A result that kit recorded for an interrupted call names no tool.
            Some((_, result)) => named(ToolResult::clone(result)),
            None => named(interrupted(&call.id)),
        }
    }

    /// Whether the model still sees this note, by itself or kept in a summary.
    pub fn has_note(&self, note: &Part) -> bool {
        let notes = self.entries.iter().filter_map(|entry| match &entry.event {
            Event::Context { parts, .. } => Some(parts),
            _ => None,
        });
        self.summary.iter().chain(notes).any(|parts| parts.contains(note))
    }

    /// Whether the last that the model has seen about plan mode is that it is on.
    pub fn is_told_to_plan(&self) -> bool {
        let latest = self.entries.iter().rev().find_map(|entry| match entry.event {
            Event::Context { plan_mode, .. } => plan_mode,
            _ => None,
        });
        latest.unwrap_or(false)
    }

    pub fn context_use(&self) -> ContextUse {
        let system = self.prefix.as_ref().map_or(0, |prefix| prefix.system.len() as u64);
        let tools = self.prefix.iter().flat_map(|prefix| &prefix.tools);
        let tools: u64 = tools
            .map(|tool| {
                (tool.name.len() + tool.description.len()) as u64 + json_bytes(&tool.parameters)
            })
            .sum();
        let (mut conversation, mut tool_output) = (self.summary.as_deref().map_or(0, bytes_of), 0);
        // The provider's latest count that still holds, and the bytes that it covers.
        let mut counted = None;
        for entry in &self.entries {
            match entry.event {
                Event::Result { .. } => tool_output += self.bytes(entry),
                _ => conversation += self.bytes(entry),
            }
            if let Event::Reply { usage, void: false, .. } = &entry.event
                && usage.input > 0
                && entry.id > self.rewritten_at
            {
                counted = Some((usage.total(), conversation + tool_output));
            }
        }
        let bytes = system + tools + conversation + tool_output;
        let total = counted.map_or(bytes / BYTES_PER_TOKEN, |(tokens, bytes_then)| {
            let since = (conversation + tool_output - bytes_then) / BYTES_PER_TOKEN;
            tokens.saturating_add(since).max(bytes / MOST_BYTES_PER_TOKEN)
        });
        let [system, tools, conversation, tool_output] =
            [system, tools, conversation, tool_output].map(|bytes| bytes / BYTES_PER_TOKEN);
        ContextUse { system, tools, conversation, tool_output, total }
    }

    /// What an entry adds to a request.
    pub fn bytes(&self, entry: &Entry) -> u64 {
        const FRAMING: u64 = 24;
        let block_bytes = |block: &Block| match &block.content {
            BlockContent::Text(text) | BlockContent::Thought(text) => text.len() as u64,
            BlockContent::Call(call) => FRAMING + json_bytes(&call.arguments),
        };
        let content = match &entry.event {
            Event::Prompt(prompt) => bytes_of(&prompt.parts),
            Event::Context { parts, .. } => bytes_of(parts),
            Event::Reply { message, void: false, .. } => {
                message.blocks.iter().map(block_bytes).sum()
            }
            Event::Result { result, .. } if self.prunes(entry.id, result) => PRUNED.len() as u64,
            Event::Result { result, .. } => bytes_of(&result.parts),
            _ => return 0,
        };
        FRAMING + content
    }

    fn prunes(&self, id: EntryId, result: &ToolResult) -> bool {
        id < self.pruned_before
            && !holds_skill(result)
            && bytes_of(&result.parts) > 2 * PRUNED.len() as u64
    }
}

pub fn holds_skill(result: &ToolResult) -> bool {
    tool_registry::canonical(&result.tool) == ACTIVATE_SKILL && !result.failed
}

pub fn bytes_of(parts: &[Part]) -> u64 {
    let bytes = |part: &Part| match part {
        Part::Text(text) => text.len() as u64,
        Part::Media(_) => BYTES_PER_ATTACHMENT,
    };
    parts.iter().map(bytes).sum()
}

/// About the length of `value` as JSON, without writing it out.
fn json_bytes(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.len() as u64 + 2,
        Value::Array(items) => items.iter().map(json_bytes).sum::<u64>() + 2,
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| name.len() as u64 + 4 + json_bytes(field)).sum()
        }
        _ => 4,
    }
}

pub fn interrupted(call_id: &str) -> ToolResult {
    let parts = vec![Part::Text(INTERRUPTED.into())];
    ToolResult { call_id: call_id.into(), tool: String::new(), parts, failed: true }
}

fn pruned(ToolResult { call_id, tool, failed, .. }: &ToolResult) -> Arc<ToolResult> {
    Arc::new(ToolResult {
        call_id: call_id.clone(),
        tool: tool.clone(),
        parts: vec![Part::Text(PRUNED.into())],
        failed: *failed,
    })
}

/// The wires leave out the reasoning of a reply that names no model, so this removes the name.
fn without_reasoning(message: &Arc<Assistant>) -> Arc<Assistant> {
    let has_reasoning = message
        .blocks
        .iter()
        .any(|block| block.native.is_some() || matches!(block.content, BlockContent::Thought(_)));
    if has_reasoning {
        Arc::new(Assistant { model: String::new(), blocks: message.blocks.clone() })
    } else {
        message.clone()
    }
}
