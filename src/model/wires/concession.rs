//! What a request gave up to be accepted. The reply carries the record of it, so that the next
//! request, even after a restart, starts with the same bytes and is not refused again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
}

impl Concession {
    pub fn explain(&self) -> String {
        match self {
            Self::Media => "Going on without the attachments.".into(),
            Self::Reasoning => "Going on without the earlier reasoning.".into(),
            Self::ReasoningField => "Sending `reasoning_content` from now on.".into(),
            Self::Tool(name) => format!("Going on without the tool {name}."),
            Self::SmallWindow => "Restart the server with a larger context window.".into(),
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
