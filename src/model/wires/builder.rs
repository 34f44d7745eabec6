//! Assembles a reply from the events of any wire, and queues its text for the listener.

use serde_json::Value;

use super::leading_text::{LeadingText, Split};
use super::partial_call::PartialCall;
use super::{Prompt, text_call};
use crate::base::json::nests_beyond;
use crate::model::message::MAX_NESTING;
use crate::model::{Assistant, Block, BlockContent, Finish, Reply, Usage};

/// What a call counts for towards the limit on a reply, which thereby bounds their number too.
const CALL_SIZE: usize = 8 << 10;

#[derive(Default)]
pub struct ReplyBuilder {
    pub usage: Usage,
    /// Set once the provider has said why the model stopped.
    pub finish: Option<Finish>,
    /// No more events will follow.
    pub is_done: bool,
    /// About how many bytes have arrived. An event that adds none, such as a ping, is no progress.
    pub size: usize,
    blocks: Vec<Block>,
    pub calls: Vec<PartialCall>,
    /// The text and thoughts that the listener has not been sent yet.
    pub unsent: Vec<BlockContent>,
    leading: LeadingText,
    has_tools: bool,
}

impl ReplyBuilder {
    pub fn new(has_tools: bool) -> Self {
        Self { has_tools, ..Self::default() }
    }

    pub fn push_text(&mut self, text: &str) {
        self.size += text.len();
        if self.leading.is_past() {
            self.write(text, false);
        } else if !text.is_empty() {
            let known = self.leading.push(text, self.has_tools);
            self.write_both(known);
        }
    }

    pub fn push_thought(&mut self, text: &str) {
        self.size += text.len();
        self.write(text, true);
    }

    fn write_both(&mut self, split: Split) {
        self.write(&split.thought, true);
        self.write(&split.answer, false);
    }

    fn write(&mut self, text: &str, is_thought: bool) {
        if text.is_empty() {
            return;
        }
        let content = if is_thought { BlockContent::Thought } else { BlockContent::Text };
        match (self.unsent.last_mut(), is_thought) {
            (Some(BlockContent::Text(so_far)), false)
            | (Some(BlockContent::Thought(so_far)), true) => so_far.push_str(text),
            _ => self.unsent.push(content(text.into())),
        }
        match self.open_block(is_thought) {
            Some((so_far, _)) => so_far.push_str(text),
            None => self.blocks.push(Block { content: content(text.into()), native: None }),
        }
    }

    /// The last block, if it is of this kind and neither native data nor a call has ended it.
    fn open_block(&mut self, is_thought: bool) -> Option<(&mut String, &mut Option<Value>)> {
        let follows_call = self.calls.last().is_some_and(|call| call.place == self.blocks.len());
        let block =
            self.blocks.last_mut().filter(|block| block.native.is_none() && !follows_call)?;
        match (&mut block.content, is_thought) {
            (BlockContent::Text(text), false) | (BlockContent::Thought(text), true) => {
                Some((text, &mut block.native))
            }
            _ => None,
        }
    }

    /// Ends a thought, which may have had no text, with what must be echoed for it.
    pub fn end_thought(&mut self, native: Value) {
        self.size += 1;
        let native = Some(native);
        // Some servers start the answer before they end the thought.
        let is_thought = |block: &&mut Block| matches!(block.content, BlockContent::Thought(_));
        match self.blocks.iter_mut().rfind(is_thought) {
            Some(thought) if thought.native.is_none() => thought.native = native,
            _ => self.blocks.push(Block { content: BlockContent::Thought(String::new()), native }),
        }
    }

    /// Ends the open text block with what must be echoed for it.
    pub fn end_text(&mut self, native: Value) {
        if let Some((_, slot)) = self.open_block(false) {
            *slot = Some(native);
        }
    }

    /// Starts a call, and returns its position in `calls`.
    pub fn start_call(
        &mut self,
        index: Option<u64>,
        id: &str,
        name: &str,
        arguments: &Value,
    ) -> usize {
        let held = self.leading.end();
        self.write_both(held);
        self.size += CALL_SIZE + id.len() + name.len();
        let (id, name, place) = (id.into(), name.into(), self.blocks.len());
        let at = self.calls.len();
        self.calls.push(PartialCall { index, id, name, place, ..PartialCall::default() });
        self.add_arguments(at, arguments);
        at
    }

    /// Adds to a call's arguments, which servers send as pieces of text or as one object.
    pub fn add_arguments(&mut self, call: usize, more: &Value) {
        match more {
            Value::Null => {}
            Value::String(more) => self.push_arguments(call, more),
            whole => {
                self.calls[call].arguments.clear();
                self.push_arguments(call, &whole.to_string());
            }
        }
    }

    /// Adds to the newest call that has the wire's number `index`, if there is one.
    pub fn push_arguments_by_index(&mut self, index: Option<u64>, more: &str) {
        if let Some(call) = self.calls.iter().rposition(|call| call.index == index) {
            self.push_arguments(call, more);
        }
    }

    fn push_arguments(&mut self, call: usize, more: &str) {
        self.calls[call].arguments.push_str(more);
        self.size += more.len();
    }

    /// The wire's last event has come.
    pub fn end(&mut self) {
        self.finish.get_or_insert(Finish::Complete);
        self.is_done = true;
    }

    pub fn has_whole_calls(&self) -> bool {
        !self.calls.is_empty() && self.calls.iter().all(|call| call.whole_arguments().is_some())
    }

    /// Releases the text that was held back, as a call if the whole reply spells one out.
    pub fn release_held_text(&mut self, prompt: &Prompt) {
        let held = self.leading.end();
        let is_whole = self.calls.is_empty() && self.finish == Some(Finish::Complete);
        match text_call::parse(&held.answer, &prompt.tools).filter(|_| is_whole) {
            Some((name, arguments)) => {
                self.start_call(None, "", name, &arguments);
            }
            None => self.write_both(held),
        }
    }

    pub fn into_reply(self, model: String) -> Reply {
        let finish = self.finish.unwrap_or(Finish::Complete);
        let mut blocks = Vec::with_capacity(self.blocks.len() + self.calls.len());
        let (mut others, mut placed) = (self.blocks.into_iter(), 0);
        let is_real = |call: &PartialCall| !(call.name.is_empty() && call.arguments.is_empty());
        let mut calls = self.calls.into_iter().filter(is_real).peekable();
        while let Some(call) = calls.next() {
            blocks.extend(others.by_ref().take(call.place - placed));
            placed = call.place;
            blocks.push(call.into_block(finish != Finish::Complete && calls.peek().is_none()));
        }
        blocks.extend(others);
        for block in &mut blocks {
            if block.native.as_ref().is_some_and(|native| nests_beyond(native, MAX_NESTING)) {
                block.native = None;
            }
        }
        Reply { message: Assistant { model, blocks }, usage: self.usage, finish }
    }
}
