//! What a request gave up to be accepted. The reply carries the record of it, so that the next
//! request, even after a restart, starts with the same bytes and is not refused again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Prompt;
use super::refusal::{Cause, Refusal};
use super::thinking::Thinking;
use super::turn::{Said, has_media};
use crate::model::Assistant;

const KEY: &str = "concessions";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concession {
    /// All media so far became notes.
    Media,
    /// All reasoning so far was left out.
    Reasoning,
    /// Every reply carries `reasoning_content`, even if it is empty.
    ReasoningField,
    /// The provider would not take this tool's schema.
    Tool(String),
    /// The server cut the prompt, and the user has been told.
    SmallWindow,
    /// The model cannot stop thinking.
    LeastThinking,
    /// The server takes no word about thinking less.
    UsualThinking,
}

impl Concession {
    /// What could be given up to get past a refusal. Each concession removes its own ground.
    pub fn for_refusal(prompt: &Prompt, refusal: &Refusal) -> Option<Self> {
        let curbs_thinking =
            prompt.model.options.thinking_off && prompt.thinking != Thinking::Unsaid;
        let is_replayed = |said: &Said| match said {
            Said::Thought(..) => true,
            Said::Text(_, native) | Said::Call(_, native) => !native.is_null(),
        };
        if refusal.cause() == Cause::Invalid {
            if let Some(tool) = refusal.blamed_tool(&prompt.tools) {
                return Some(Self::Tool(tool.into()));
            } else if refusal.demands_reasoning_field() && !prompt.needs_reasoning_content {
                return Some(Self::ReasoningField);
            } else if curbs_thinking && refusal.blames_thinking_option() {
                let was_off = prompt.thinking == Thinking::Off;
                return Some(if was_off { Self::LeastThinking } else { Self::UsualThinking });
            } else if refusal.blames_reasoning() && prompt.turns.said.iter().any(is_replayed) {
                return Some(Self::Reasoning);
            }
        }
        if has_media(&prompt.turns.pieces) && refusal.may_blame_media() {
            return Some(Self::Media);
        }
        (curbs_thinking && refusal.is_bad_request()).then_some(Self::UsualThinking)
    }

    pub fn explain(&self) -> String {
        match self {
            Self::Media => "Going on without the attachments.".into(),
            Self::Reasoning => "Going on without the earlier reasoning.".into(),
            Self::ReasoningField => "Sending `reasoning_content` from now on.".into(),
            Self::Tool(name) => format!("Going on without the tool {name}."),
            Self::SmallWindow => "Restart the server with a larger context window.".into(),
            Self::LeastThinking => "Going on with as little thinking as it allows.".into(),
            Self::UsualThinking => "Going on without turning thinking off.".into(),
        }
    }

    pub fn record(concessions: &[Self], reply: &mut Assistant) {
        if let ([_, ..], Some(block)) = (concessions, reply.blocks.first_mut())
            && let Value::Object(native) = block.native.get_or_insert_with(|| json!({}))
        {
            native.insert(KEY.into(), json!(concessions));
        }
    }

    pub fn recorded(reply: &Assistant) -> Vec<Self> {
        let record = reply.blocks.first().and_then(|block| block.native.as_ref()?.get(KEY));
        record.and_then(|record| Vec::deserialize(record).ok()).unwrap_or_default()
    }
}
