//! Holds back the start of an answer until it is clear what it is. Local models put their thoughts
//! there, in `<think>` tags, and some write a tool call as text.

use std::mem::take;

use super::text_call;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct LeadingText {
    stage: Stage,
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    AfterThinking,
    /// The answer proper has begun, and nothing more is held back.
    Past,
}

#[derive(Default)]
pub struct Split {
    pub thought: String,
    pub answer: String,
}

impl LeadingText {
    pub fn is_past(&self) -> bool {
        self.stage == Stage::Past
    }

    /// Takes more text, and returns what is now known to be thought and to be answer.
    pub fn push(&mut self, more: &str, has_tools: bool) -> Split {
        self.held.push_str(more);
        let mut known = Split::default();
        if self.stage == Stage::Start
            && let Some(rest) = self.held.trim_start().strip_prefix(OPEN)
        {
            self.held = rest.into();
            self.stage = Stage::Thinking;
        }
        if self.stage == Stage::Thinking {
            let Some((inside, rest)) = self.held.split_once(CLOSE) else {
                let may_close =
                    |at: &usize| CLOSE.as_bytes().starts_with(&self.held.as_bytes()[*at..]);
                let end = self.held.rfind('<').filter(may_close).unwrap_or(self.held.len());
                known.thought = self.held.drain(..end).collect();
                return known;
            };
            known.thought = inside.into();
            self.held = rest.into();
            self.stage = Stage::AfterThinking;
        }
        if self.stage == Stage::AfterThinking {
            self.held.drain(..self.held.len() - self.held.trim_start().len());
        }
        let may_be_tag = OPEN.starts_with(self.held.trim_start()) && self.held.len() < 256;
        let may_be_call = has_tools && text_call::may_start(&self.held);
        if !may_be_tag && !may_be_call {
            self.stage = Stage::Past;
            known.answer = take(&mut self.held);
        }
        known
    }

    /// Gives up what is held, since no more text will follow it.
    pub fn end(&mut self) -> Split {
        let mut known = Split::default();
        if self.stage == Stage::Thinking {
            known.thought = take(&mut self.held);
        } else if !self.held.is_empty() {
            self.stage = Stage::Past;
            known.answer = take(&mut self.held);
        }
        known
    }
}
