//! The start of an answer, where local models leave `<think>` tags and write calls as text.

use super::written_call;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct Opening {
    stage: Stage,
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    AfterThinking,
    Past,
}

impl Opening {
    pub fn is_past(&self) -> bool {
        self.stage == Stage::Past
    }

    /// Takes more text, and returns what is now known to be thought and to be answer.
    pub fn push(&mut self, more: &str, has_tools: bool) -> (String, String) {
        self.held.push_str(more);
        let mut thought = String::new();
        if self.stage == Stage::Start
            && let Some(rest) = self.held.trim_start().strip_prefix(OPEN)
        {
            (self.stage, self.held) = (Stage::Thinking, rest.into());
        }
        if self.stage == Stage::Thinking {
            let Some((inside, rest)) = self.held.split_once(CLOSE) else {
                let is_tag =
                    |at: &usize| CLOSE.as_bytes().starts_with(&self.held.as_bytes()[*at..]);
                let known = self.held.rfind('<').filter(is_tag).unwrap_or(self.held.len());
                return (self.held.drain(..known).collect(), String::new());
            };
            (thought, self.held, self.stage) = (inside.into(), rest.into(), Stage::AfterThinking);
        }
        if self.stage == Stage::AfterThinking {
            self.held.drain(..self.held.len() - self.held.trim_start().len());
        }
        let start = self.held.trim_start();
        let may_be_tag = OPEN.starts_with(start) && self.held.len() < 256;
        if may_be_tag || has_tools && written_call::may_start(&self.held) {
            return (thought, String::new());
        }
        self.stage = Stage::Past;
        (thought, std::mem::take(&mut self.held))
    }

    /// Gives up what is held, as thought and answer.
    pub fn end(&mut self) -> (String, String) {
        let held = std::mem::take(&mut self.held);
        match self.stage {
            Stage::Thinking => (held, String::new()),
            _ if held.is_empty() => Default::default(),
            _ => {
                self.stage = Stage::Past;
                (String::new(), held)
            }
        }
    }
}
