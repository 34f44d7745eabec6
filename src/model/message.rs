//! A conversation in no wire's terms. These types are stored in journals.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most levels in any JSON value here. A journal's line or a frame adds some of its own, and
/// must stay within the 128 that can be read back.
pub(super) const MAX_NESTING: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Media(Media),
}

impl Part {
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

/// An image, a PDF or a recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Media {
    pub mime: String,
    /// Base64.
    pub data: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Media {
    pub fn is_image(&self) -> bool {
        self.mime.starts_with("image/")
    }
}

/// The text among some parts, as paragraphs.
pub fn text_of(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::Media(_) => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

/// One reply of a model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assistant {
    /// Its author, as provider/name. Reasoning and `native` data are replayed to that model alone.
    pub model: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    pub content: BlockContent,
    /// What the wire must echo with this block, such as a signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlockContent {
    Text(String),
    Thought(String),
    Call(ToolCall),
}

impl Assistant {
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| match &block.content {
            BlockContent::Call(call) => Some(call),
            _ => None,
        })
    }

    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match &block.content {
            BlockContent::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Adds to the last block if that is of the same kind, or else starts a new one.
    pub fn append(&mut self, content: BlockContent) {
        use BlockContent::{Text, Thought};
        match (self.blocks.last_mut().map(|block| &mut block.content), content) {
            (Some(Text(so_far)), Text(more)) | (Some(Thought(so_far)), Thought(more)) => {
                so_far.push_str(&more)
            }
            (_, content) => self.blocks.push(Block { content, native: None }),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    /// Unique in its session.
    pub id: String,
    pub name: String,
    /// Always an object: `{}` when the call has a `fault`.
    pub arguments: Value,
    /// Why the call must not run, in words for the model: its arguments were cut off or not JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// A call id that every wire accepts.
pub fn new_call_id() -> String {
    format!("call_{}", uuid::Uuid::new_v4().simple())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub tool: String,
    /// Never empty or blank.
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema whose root is an object.
    pub parameters: Value,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Every token of the request, cached or not.
    pub input: u64,
    /// Reasoning included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// In US dollars; zero when the price is unknown.
    pub cost: f64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cost += other.cost;
    }
}
