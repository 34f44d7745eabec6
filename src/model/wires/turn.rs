//! The parts of a conversation as the wires read them.

use std::borrow::Cow;

use serde_json::Value;

use super::json;
use crate::model::{Assistant, BlockContent, Media, ToolCall, ToolResult};

/// No turn is empty, and no text in one is blank.
pub enum Turn<'a> {
    User(Vec<Piece<'a>>),
    Assistant(Vec<Said<'a>>),
    /// The results of all calls of the turn before.
    Results(Vec<(&'a ToolResult, Vec<Piece<'a>>)>),
}

pub enum Piece<'a> {
    Text(Cow<'a, str>),
    Media(&'a Media),
}

/// A block of a reply, with its native data: null unless that may be replayed.
pub enum Said<'a> {
    Text(&'a str, &'a Value),
    Thought(&'a str, &'a Value),
    Call(&'a ToolCall, &'a Value),
}

impl<'a> Turn<'a> {
    pub fn pieces_mut(&mut self) -> Vec<&mut Piece<'a>> {
        match self {
            Turn::User(pieces) => pieces.iter_mut().collect(),
            Turn::Results(results) => results.iter_mut().flat_map(|(_, pieces)| pieces).collect(),
            Turn::Assistant(_) => Vec::new(),
        }
    }
}

impl<'a> Said<'a> {
    pub fn text(&self) -> Option<&'a str> {
        if let Said::Text(text, _) = self { Some(text) } else { None }
    }

    pub fn thought(&self) -> Option<&'a str> {
        if let Said::Thought(text, _) = self { Some(text) } else { None }
    }

    pub fn call(&self) -> Option<(&'a ToolCall, &'a Value)> {
        if let Said::Call(call, native) = self { Some((call, native)) } else { None }
    }
}

impl Piece<'_> {
    pub fn text(&self) -> Option<&str> {
        if let Piece::Text(text) = self { Some(text) } else { None }
    }

    pub fn media(&self) -> Option<&Media> {
        if let Piece::Media(media) = self { Some(media) } else { None }
    }
}

/// The text among some pieces, for a place that takes nothing else.
pub fn text_among<'a>(pieces: &'a [Piece]) -> Cow<'a, str> {
    let text = json::join(pieces.iter().filter_map(Piece::text), "\n\n");
    if text.is_empty() { "[See the attachment.]".into() } else { text }
}

/// Providers reject reasoning that led to nothing.
pub fn without_trailing_thoughts<'a, 'b>(said: &'a [Said<'b>]) -> &'a [Said<'b>] {
    let trailing = said.iter().rev().take_while(|said| said.thought().is_some()).count();
    &said[..said.len() - trailing]
}

pub fn said(reply: &Assistant, replays: bool) -> Vec<Said<'_>> {
    let blocks = reply.blocks.iter().filter_map(|block| {
        let native = block.native.as_ref().filter(|_| replays).unwrap_or(&Value::Null);
        match &block.content {
            BlockContent::Text(text) => (!is_blank(text)).then_some(Said::Text(text, native)),
            BlockContent::Thought(text) => replays.then_some(Said::Thought(text, native)),
            BlockContent::Call(call) => Some(Said::Call(call, native)),
        }
    });
    blocks.collect()
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}
