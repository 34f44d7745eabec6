//! A conversation as the wires read it. A few flat lists hold it, however long it is.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::writer::{Json, joined};
use crate::model::{Assistant, BlockContent, Media, ToolCall, ToolResult};

/// No turn is empty, and no text in one is blank.
#[derive(Clone, Copy)]
pub enum Turn<'a> {
    User(&'a [Piece<'a>]),
    Assistant(&'a [Said<'a>]),
    /// The results of all calls of the turn before.
    Results(Results<'a>),
}

#[derive(Clone, Copy)]
pub struct Results<'a> {
    results: &'a [(&'a ToolResult, Range<usize>)],
    all_pieces: &'a [Piece<'a>],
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

pub struct Turns<'a> {
    /// Each turn's place in the list of its kind.
    spans: Vec<(Kind, Range<usize>)>,
    /// Of the user's turns and of the results, in order.
    pub pieces: Vec<Piece<'a>>,
    pub said: Vec<Said<'a>>,
    results: Vec<(&'a ToolResult, Range<usize>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    User,
    Assistant,
    Results,
}

impl<'a> Turns<'a> {
    pub fn with_room_for(messages: usize) -> Self {
        Self {
            spans: Vec::with_capacity(messages),
            pieces: Vec::with_capacity(messages),
            said: Vec::with_capacity(messages),
            results: Vec::new(),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Turn<'_>> {
        self.spans.iter().cloned().map(|(kind, span)| match kind {
            Kind::User => Turn::User(&self.pieces[span]),
            Kind::Assistant => Turn::Assistant(&self.said[span]),
            Kind::Results => {
                Turn::Results(Results { results: &self.results[span], all_pieces: &self.pieces })
            }
        })
    }

    /// For each turn of the user's or of results, how many `pieces` there are up to its end.
    pub fn piece_ends(&self) -> Vec<usize> {
        let ends = self.spans.iter().filter_map(|(kind, span)| match kind {
            Kind::User => Some(span.end),
            Kind::Assistant => None,
            Kind::Results => Some(self.results[span.clone()].last()?.1.end),
        });
        ends.collect()
    }

    pub fn add_user(&mut self, pieces: impl IntoIterator<Item = Piece<'a>>) {
        let span = append(&mut self.pieces, pieces);
        self.add(Kind::User, span);
    }

    pub fn add_result(&mut self, result: &'a ToolResult, pieces: impl Iterator<Item = Piece<'a>>) {
        let pieces = append(&mut self.pieces, pieces);
        let span = append(&mut self.results, [(result, pieces)]);
        self.add(Kind::Results, span);
    }

    /// Its reasoning and native data are kept only if it `replays`.
    pub fn add_reply(&mut self, reply: &'a Assistant, replays: bool) {
        let blocks = reply.blocks.iter().filter_map(|block| {
            let native = block.native.as_ref().filter(|_| replays).unwrap_or(&Value::Null);
            match &block.content {
                BlockContent::Text(text) => (!is_blank(text)).then_some(Said::Text(text, native)),
                BlockContent::Thought(text) => replays.then_some(Said::Thought(text, native)),
                BlockContent::Call(call) => Some(Said::Call(call, native)),
            }
        });
        let span = append(&mut self.said, blocks);
        if without_trailing_thoughts(&self.said[span.clone()]).is_empty() {
            return self.said.truncate(span.start);
        }
        self.hand_over();
        self.add(Kind::Assistant, span);
    }

    /// A model speaks only after the user or a tool has.
    pub fn hand_over(&mut self) {
        if let None | Some((Kind::Assistant, _)) = self.spans.last() {
            self.add_user([Piece::Text("Continue.".into())]);
        }
    }

    /// Neighbours of one kind are one turn: some servers insist that the roles alternate.
    fn add(&mut self, kind: Kind, span: Range<usize>) {
        match self.spans.last_mut() {
            _ if span.is_empty() => {}
            Some((last, so_far)) if *last == kind => so_far.end = span.end,
            _ => self.spans.push((kind, span)),
        }
    }

    /// About how long they are in a request, but for the arguments of calls.
    pub fn bytes(&self) -> usize {
        const FRAMING: usize = 160;
        let pieces = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.len() + text.len() / 8,
            Piece::Media(media) => media.data.len(),
        });
        let said = self.said.iter().map(|it| it.text().or(it.thought()).map_or(0, str::len));
        pieces.chain(said).map(|bytes| bytes + FRAMING).sum()
    }
}

fn append<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Range<usize> {
    let start = list.len();
    list.extend(items);
    start..list.len()
}

impl<'a> Results<'a> {
    pub fn iter(self) -> impl Iterator<Item = (&'a ToolResult, &'a [Piece<'a>])> {
        self.results.iter().map(move |(result, span)| (*result, &self.all_pieces[span.clone()]))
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
}

pub fn media_among<'a>(pieces: &'a [Piece<'a>]) -> impl Iterator<Item = &'a Media> {
    pieces.iter().filter_map(|piece| if let Piece::Media(it) = piece { Some(*it) } else { None })
}

pub fn has_media(pieces: &[Piece]) -> bool {
    media_among(pieces).next().is_some()
}

/// The text among some pieces, for a place that takes nothing else.
pub fn text_among<'a>(pieces: &'a [Piece<'a>]) -> impl Json {
    let texts = pieces.iter().filter_map(Piece::text);
    let stand_in = texts.clone().next().is_none().then_some("[See the attachment.]");
    joined(texts.chain(stand_in), "\n\n")
}

/// Providers reject reasoning that led to nothing.
pub fn without_trailing_thoughts<'a, 'b>(said: &'a [Said<'b>]) -> &'a [Said<'b>] {
    let trailing = said.iter().rev().take_while(|said| said.thought().is_some()).count();
    &said[..said.len() - trailing]
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}
