//! A reply being put together from any wire's events.

use serde_json::{Value, json};

use super::opening::Opening;
use super::{Prompt, written_call};
use crate::base::json::nests_beyond;
use crate::base::text::{elide, mend_surrogates};
use crate::model::message::MAX_NESTING;
use crate::model::{Assistant, Block, BlockContent, Finish, Reply, ToolCall, Usage, new_call_id};

/// What a call counts for towards the limit on a reply, which thereby bounds their number too.
const CALL_SIZE: usize = 8 << 10;

#[derive(Default)]
pub struct Draft {
    pub usage: Usage,
    /// Set once the provider has said why the model stopped.
    pub finish: Option<Finish>,
    /// No more events will follow.
    pub is_over: bool,
    /// Grows with every event that is real progress.
    pub size: usize,
    blocks: Vec<Block>,
    pub calls: Vec<OpenCall>,
    /// What the listener has yet to hear.
    news: Vec<BlockContent>,
    opening: Opening,
    has_tools: bool,
}

#[derive(Default)]
pub struct OpenCall {
    /// The wire's number for it, if there is one.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub native: Option<Value>,
    /// How many blocks came before it.
    place: usize,
}

impl Draft {
    pub fn new(has_tools: bool) -> Self {
        Self { has_tools, ..Self::default() }
    }

    pub fn text(&mut self, text: &str) {
        self.size += text.len();
        if self.opening.is_past() {
            self.write(text, false);
        } else if !text.is_empty() {
            let known = self.opening.push(text, self.has_tools);
            self.write_both(known);
        }
    }

    pub fn thought(&mut self, text: &str) {
        self.size += text.len();
        self.write(text, true);
    }

    fn write_both(&mut self, (thought, answer): (String, String)) {
        self.write(&thought, true);
        self.write(&answer, false);
    }

    fn write(&mut self, text: &str, is_thought: bool) {
        if text.is_empty() {
            return;
        }
        let content = if is_thought { BlockContent::Thought } else { BlockContent::Text };
        match (self.news.last_mut(), is_thought) {
            (Some(BlockContent::Text(so_far)), false)
            | (Some(BlockContent::Thought(so_far)), true) => so_far.push_str(text),
            _ => self.news.push(content(text.into())),
        }
        match self.open_block(is_thought) {
            Some((so_far, _)) => so_far.push_str(text),
            None => self.blocks.push(Block { content: content(text.into()), native: None }),
        }
    }

    /// The last block, if it is of this kind and neither a seal nor a call has ended it.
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
    pub fn seal_thought(&mut self, native: Value) {
        self.size += 1;
        let native = Some(native);
        // Some servers start the answer before they end the thought.
        match self
            .blocks
            .iter_mut()
            .rfind(|block| matches!(block.content, BlockContent::Thought(_)))
        {
            Some(thought) if thought.native.is_none() => thought.native = native,
            _ => self.blocks.push(Block { content: BlockContent::Thought(String::new()), native }),
        }
    }

    pub fn seal_text(&mut self, native: Value) {
        if let Some((_, slot)) = self.open_block(false) {
            *slot = Some(native);
        }
    }

    /// Starts a call, and returns its position in `calls`.
    pub fn call(&mut self, index: Option<u64>, id: &str, name: &str, arguments: &Value) -> usize {
        let held = self.opening.end();
        self.write_both(held);
        self.size += CALL_SIZE + id.len() + name.len();
        let (id, name, place) = (id.into(), name.into(), self.blocks.len());
        let at = self.calls.len();
        self.calls.push(OpenCall { index, id, name, place, ..OpenCall::default() });
        self.arguments(at, arguments);
        at
    }

    /// Adds to a call's arguments, which servers send as pieces of text or as one object.
    pub fn arguments(&mut self, call: usize, more: &Value) {
        match more {
            Value::Null => {}
            Value::String(more) => self.more_arguments(call, more),
            whole => {
                self.calls[call].arguments.clear();
                self.more_arguments(call, &whole.to_string());
            }
        }
    }

    pub fn more_arguments(&mut self, call: usize, more: &str) {
        self.calls[call].arguments.push_str(more);
        self.size += more.len();
    }

    /// The wire's last event has come.
    pub fn end(&mut self) {
        self.finish.get_or_insert(Finish::Complete);
        self.is_over = true;
    }

    pub fn has_whole_calls(&self) -> bool {
        !self.calls.is_empty() && self.calls.iter().all(|call| call.whole_arguments().is_some())
    }

    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    pub fn take_news(&mut self) -> impl Iterator<Item = BlockContent> {
        self.news.drain(..)
    }

    /// Decides on the text that was held back.
    pub fn settle(&mut self, prompt: &Prompt) {
        let (thought, answer) = self.opening.end();
        let is_whole = self.calls.is_empty() && self.finish == Some(Finish::Complete);
        match written_call::parse(&answer, &prompt.tools).filter(|_| is_whole) {
            Some((name, arguments)) => {
                self.call(None, "", name, &arguments);
            }
            None => self.write_both((thought, answer)),
        }
    }

    pub fn into_reply(self, model: String) -> Reply {
        let finish = self.finish.unwrap_or(Finish::Complete);
        let mut blocks = Vec::with_capacity(self.blocks.len() + self.calls.len());
        let (mut others, mut placed) = (self.blocks.into_iter(), 0);
        let is_real = |call: &OpenCall| !(call.name.is_empty() && call.arguments.is_empty());
        let mut calls = self.calls.into_iter().filter(is_real).peekable();
        while let Some(call) = calls.next() {
            blocks.extend(others.by_ref().take(call.place - placed));
            placed = call.place;
            blocks.push(call.close(finish != Finish::Complete && calls.peek().is_none()));
        }
        blocks.extend(others);
        for block in &mut blocks {
            block.native.take_if(|native| nests_beyond(native, MAX_NESTING));
        }
        Reply { message: Assistant { model, blocks }, usage: self.usage, finish }
    }
}

impl OpenCall {
    /// The arguments, once they are a whole object.
    pub fn whole_arguments(&self) -> Option<Value> {
        self.arguments.trim_end().ends_with('}').then(|| parse_arguments(&self.arguments).ok())?
    }

    fn close(self, was_interrupted: bool) -> Block {
        const CUT: &str = "The arguments were cut off, so the call did not run. Call it again; if \
                           they were long, split the work into smaller calls.";
        let too_deep = || {
            format!("The arguments nest more than {MAX_NESTING} levels, so the call did not run.")
        };
        let (arguments, fault) = match parse_arguments(&self.arguments) {
            // Some servers close the braces of a call that they cut off.
            _ if was_interrupted => Err(CUT.into()),
            Ok(arguments) if nests_beyond(&arguments, MAX_NESTING) => Err(too_deep()),
            Ok(arguments) => Ok(arguments),
            Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
            Err(error) if error.is_eof() => Err(CUT.into()),
            Err(error) => Err(format!(
                "The arguments were not a valid JSON object ({}), so the call did not run. \
                 Call it again.",
                elide(&error.to_string(), 200)
            )),
        }
        .map_or_else(|fault| (json!({}), Some(fault)), |arguments| (arguments, None));

        // The call stays in the history, so its id and name must suit every wire.
        let is_portable = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let keeps_id = (1..=40).contains(&self.id.len()) && self.id.chars().all(is_portable);
        let id = if keeps_id { self.id } else { new_call_id() };
        let name = self.name.trim().chars().take(64).map(|c| if is_portable(c) { c } else { '_' });
        let name = Some(name.collect::<String>()).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| "unnamed".into());
        let content = BlockContent::Call(ToolCall { id, name, arguments, fault });
        Block { content, native: self.native }
    }
}

pub fn parse_arguments(text: &str) -> serde_json::Result<Value> {
    if text.trim().is_empty() {
        return Ok(json!({}));
    }
    match serde_json::from_str(&mend_surrogates(text))? {
        Value::Null => Ok(json!({})),
        Value::String(encoded_twice) => serde_json::from_str(&encoded_twice).map(Value::Object),
        other => serde_json::from_value(other).map(Value::Object),
    }
}
