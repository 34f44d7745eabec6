//! A conversation in the shape that every wire accepts, borrowed from the request's messages.
//!
//! The roles alternate, the model never speaks first or last, and no text is blank.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::{Assistant, BlockContent, Media, ToolCall, ToolResult};

#[derive(Default)]
pub struct History<'a> {
    pub items: Vec<Item<'a>>,
}

pub enum Item<'a> {
    User(Vec<Content<'a>>),
    Assistant(Vec<ReplyBlock<'a>>),
    /// The results of all calls in the item before.
    Results(Vec<CallResult<'a>>),
}

/// A result, with those of its parts that the model can take.
pub type CallResult<'a> = (&'a ToolResult, Vec<Content<'a>>);

pub enum Content<'a> {
    Text(Cow<'a, str>),
    Media(&'a Media),
}

/// A block of a reply with its native data, which is null unless it may be sent to this model.
pub enum ReplyBlock<'a> {
    Text(&'a str, &'a Value),
    Thought(&'a str, &'a Value),
    Call(&'a ToolCall, &'a Value),
}

impl<'a> History<'a> {
    pub fn push_user(&mut self, contents: Vec<Content<'a>>) {
        match self.items.last_mut() {
            _ if contents.is_empty() => {}
            Some(Item::User(so_far)) => so_far.extend(contents),
            _ => self.items.push(Item::User(contents)),
        }
    }

    pub fn push_result(&mut self, result: CallResult<'a>) {
        match self.items.last_mut() {
            Some(Item::Results(so_far)) => so_far.push(result),
            _ => self.items.push(Item::Results(vec![result])),
        }
    }

    /// Without `with_reasoning`, the reply's thoughts and native data are left out.
    pub fn push_reply(&mut self, reply: &'a Assistant, with_reasoning: bool) {
        let blocks = reply.blocks.iter().filter_map(|block| {
            let native = block.native.as_ref().filter(|_| with_reasoning).unwrap_or(&Value::Null);
            match &block.content {
                BlockContent::Text(text) if is_blank(text) => None,
                BlockContent::Text(text) => Some(ReplyBlock::Text(text, native)),
                BlockContent::Thought(_) if !with_reasoning => None,
                BlockContent::Thought(text) => Some(ReplyBlock::Thought(text, native)),
                BlockContent::Call(call) => Some(ReplyBlock::Call(call, native)),
            }
        });
        let blocks: Vec<_> = blocks.collect();
        if !without_trailing_thoughts(&blocks).is_empty() {
            self.prepare_for_reply();
            self.items.push(Item::Assistant(blocks));
        }
    }

    /// Providers let a model speak only after the user or a tool has.
    pub fn prepare_for_reply(&mut self) {
        if let None | Some(Item::Assistant(_)) = self.items.last() {
            self.push_user(vec![Content::Text("Continue.".into())]);
        }
    }

    /// Everything that came from the user and from tools.
    pub fn contents(&self) -> impl Iterator<Item = &Content<'a>> {
        self.items.iter().flat_map(|item| {
            let (own, results): (&[_], &[_]) = match item {
                Item::User(contents) => (contents, &[]),
                Item::Assistant(_) => (&[], &[]),
                Item::Results(results) => (&[], results),
            };
            own.iter().chain(results.iter().flat_map(|(_, contents)| contents))
        })
    }

    /// Whether any thought or native data goes back to the model.
    pub fn has_reasoning(&self) -> bool {
        let is_reasoning = |block: &ReplyBlock| match block {
            ReplyBlock::Thought(..) => true,
            ReplyBlock::Text(_, native) | ReplyBlock::Call(_, native) => !native.is_null(),
        };
        self.items.iter().any(|it| matches!(it, Item::Assistant(it) if it.iter().any(is_reasoning)))
    }
}

impl<'a> ReplyBlock<'a> {
    pub fn text(&self) -> Option<&'a str> {
        if let Self::Text(text, _) = self { Some(text) } else { None }
    }

    pub fn thought(&self) -> Option<&'a str> {
        if let Self::Thought(text, _) = self { Some(text) } else { None }
    }

    pub fn call(&self) -> Option<(&'a ToolCall, &'a Value)> {
        if let Self::Call(call, native) = self { Some((call, native)) } else { None }
    }
}

impl<'a> Content<'a> {
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn media(&self) -> Option<&'a Media> {
        if let Self::Media(media) = self { Some(media) } else { None }
    }
}

pub fn has_media<'a>(contents: impl IntoIterator<Item = &'a Content<'a>>) -> bool {
    contents.into_iter().any(|content| content.media().is_some())
}

/// Providers reject reasoning that led to nothing.
pub fn without_trailing_thoughts<'a, 'b>(blocks: &'a [ReplyBlock<'b>]) -> &'a [ReplyBlock<'b>] {
    let trailing = blocks.iter().rev().take_while(|block| block.thought().is_some()).count();
    &blocks[..blocks.len() - trailing]
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}
