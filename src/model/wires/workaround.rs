//! Changes to a request that get it past a provider's error, such as leaving out its images.
//!
//! The reply that follows stores them in its native data. So the next request, even after a
//! restart, starts with the same bytes and is not rejected again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::history::has_media;
use super::thinking::Thinking;
use super::{Cause, Prompt, ProviderError};
use crate::model::{Assistant, Message};

/// Journals hold this key and the serialized names below, so they cannot change.
const NATIVE_KEY: &str = "concessions";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Workaround {
    /// All media so far are replaced by notes.
    #[serde(rename = "media")]
    DropMedia,
    /// All reasoning so far is left out.
    #[serde(rename = "reasoning")]
    DropReasoning,
    /// Every reply carries `reasoning_content`, even if it is empty.
    #[serde(rename = "reasoning_field")]
    SendReasoningContent,
    /// The provider rejects this tool's schema.
    #[serde(rename = "tool")]
    DropTool(String),
    /// The server cut the prompt, and the user has been told.
    #[serde(rename = "small_window")]
    TruncationReported,
    /// The model cannot stop thinking, so it gets its lowest level.
    #[serde(rename = "least_thinking")]
    LowestThinking,
    /// The server rejects every option that reduces thinking.
    #[serde(rename = "usual_thinking")]
    DefaultThinking,
}

impl Workaround {
    /// What to try after `error`. None is offered twice, because each removes its own condition.
    pub fn for_error(prompt: &Prompt, error: &ProviderError) -> Option<Self> {
        let reduces_thinking =
            prompt.model.options.thinking_off && prompt.thinking != Thinking::Unset;
        if error.cause() == Cause::Invalid {
            if let Some(tool) = error.blamed_tool(&prompt.tools) {
                return Some(Self::DropTool(tool.into()));
            } else if error.demands_reasoning_content() && !prompt.needs_reasoning_content {
                return Some(Self::SendReasoningContent);
            } else if reduces_thinking && error.blames_thinking_option() {
                let was_off = prompt.thinking == Thinking::Off;
                return Some(if was_off { Self::LowestThinking } else { Self::DefaultThinking });
            } else if error.blames_reasoning() && prompt.history.has_reasoning() {
                return Some(Self::DropReasoning);
            }
        }
        if has_media(prompt.history.contents()) && error.may_blame_media() {
            return Some(Self::DropMedia);
        }
        (reduces_thinking && error.is_bad_request()).then_some(Self::DefaultThinking)
    }

    pub fn explain(&self) -> String {
        match self {
            Self::DropMedia => "Going on without the attachments.".into(),
            Self::DropReasoning => "Going on without the earlier reasoning.".into(),
            Self::SendReasoningContent => "Sending `reasoning_content` from now on.".into(),
            Self::DropTool(name) => format!("Going on without the tool {name}."),
            Self::TruncationReported => "Restart the server with a larger context window.".into(),
            Self::LowestThinking => "Going on with as little thinking as it allows.".into(),
            Self::DefaultThinking => "Going on without turning thinking off.".into(),
        }
    }

    pub fn record(workarounds: &[Self], reply: &mut Assistant) {
        if !workarounds.is_empty()
            && let Some(block) = reply.blocks.first_mut()
            && let Value::Object(native) = block.native.get_or_insert_with(|| json!({}))
        {
            native.insert(NATIVE_KEY.into(), json!(workarounds));
        }
    }
}

/// Those in force for one model, each with the position of the message at which it was adopted.
pub struct Workarounds(Vec<(usize, Workaround)>);

impl Workarounds {
    /// Those that the replies of `model` have recorded, and then the newly `adopted` ones.
    pub fn collect(model: &str, messages: &[Message], adopted: &[Workaround]) -> Self {
        let mut all = Vec::new();
        for (at, message) in messages.iter().enumerate() {
            if let Message::Assistant(reply) = message
                && reply.model == model
                && let Some(native) = reply.blocks.first().and_then(|block| block.native.as_ref())
                && let Some(Ok(recorded)) = native.get(NATIVE_KEY).map(Vec::deserialize)
            {
                all.extend(recorded.into_iter().map(|workaround| (at, workaround)));
            }
        }
        all.extend(adopted.iter().map(|workaround| (messages.len(), workaround.clone())));
        Self(all)
    }

    pub fn adopted_at(&self, wanted: &Workaround) -> Option<usize> {
        self.0.iter().rfind(|(_, workaround)| workaround == wanted).map(|(at, _)| *at)
    }

    pub fn has(&self, wanted: &Workaround) -> bool {
        self.adopted_at(wanted).is_some()
    }

    pub fn drops_tool(&self, name: &str) -> bool {
        self.0.iter().any(|(_, it)| matches!(it, Workaround::DropTool(tool) if tool == name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_in_stored_journals_are_understood() {
        let stored = r#"["media", "reasoning", "reasoning_field", {"tool": "odd"}, "small_window",
            "least_thinking", "usual_thinking"]"#;
        serde_json::from_str::<Vec<Workaround>>(stored).unwrap();
    }
}
