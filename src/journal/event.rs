//! The journal's format. Stored sessions must keep opening, so only add to it.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Card, Content, Property};
use crate::model::{Assistant, Part, ToolResult, ToolSpec, Usage, text_of};
use crate::workspace::files::FileChange;

pub type EntryId = u32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Ids rise through the file.
    pub id: EntryId,
    /// The entry that this one follows. Going back starts a second branch.
    pub parent: Option<EntryId>,
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The system prompt and tools of every request from here on.
    Prefix(Arc<Prefix>),
    Prompt(Prompt),
    /// For the model alone, such as a folder's instructions or the end of a job.
    Context {
        parts: Arc<[Part]>,
        /// Compaction must keep it word for word.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pinned: bool,
        /// It tells the model that plan mode is now on, or off.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        plan_mode: Option<bool>,
    },
    Reply {
        message: Arc<Assistant>,
        usage: Usage,
        /// The client saw it, but a retry replaced it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        void: bool,
    },
    /// A call's card, as first shown.
    Call {
        id: String,
        card: Card,
    },
    /// How a call ended. `shown` replaces the card's content; see `tools::Output`.
    Result {
        result: Arc<ToolResult>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shown: Option<Vec<Content>>,
    },
    Plan(Vec<Step>),
    /// Written just before a tool changes a file, so that the change can be undone.
    FileChange(FileChange),
    /// For the user alone.
    Notice {
        severity: Severity,
        text: String,
    },
    /// A slash command that needed no model, and what it said.
    Command {
        typed: String,
        answer: String,
    },
    /// The conversation left `from` for this entry's parent.
    Moved {
        from: Option<EntryId>,
        undo: bool,
    },
    /// The model no longer sees the output of tools before this entry.
    Pruned {
        before: EntryId,
    },
    /// The model sees `summary` in place of everything before `keep_from`.
    Compacted {
        summary: Arc<[Part]>,
        keep_from: EntryId,
    },
    /// Tokens used beside the conversation: by subagents, summaries and titles.
    Spent(Usage),
    Set(Property),
}

/// A piece of what is still streaming. It is no entry, since the whole supersedes it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Chunk<'a> {
    Text(Cow<'a, str>),
    Thought(Cow<'a, str>),
    /// What a running call has shown.
    Output {
        call: Cow<'a, str>,
        text: Cow<'a, str>,
    },
}

impl Chunk<'_> {
    /// Whether a line holds a chunk. Most lines do, and few of them ever need parsing.
    pub fn begins(line: &[u8]) -> bool {
        [&br#"{"text":"#[..], br#"{"thought":"#, br#"{"output":"#]
            .iter()
            .any(|tag| line.starts_with(tag))
    }
}

impl Entry {
    /// The prompt, if this entry begins a turn.
    pub fn turn_start(&self) -> Option<&Prompt> {
        match &self.event {
            Event::Prompt(prompt) if !prompt.steering => Some(prompt),
            _ => None,
        }
    }
}

impl Event {
    pub fn context(text: impl Into<String>) -> Self {
        Self::Context { parts: [Part::Text(text.into())].into(), pinned: false, plan_mode: None }
    }

    pub fn usage(&self) -> Usage {
        match self {
            Self::Reply { usage, .. } | Self::Spent(usage) => *usage,
            _ => Usage::default(),
        }
    }
}

/// The user's message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prompt {
    pub parts: Arc<[Part]>,
    /// What to show, if a command or an attachment made `parts` differ from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub typed: Option<String>,
    /// It holds a skill, which compaction must keep.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// It joined a running turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub steering: bool,
}

impl Prompt {
    pub fn text(text: impl Into<String>) -> Self {
        Self { parts: [Part::Text(text.into())].into(), ..Self::default() }
    }

    pub fn as_typed(&self) -> String {
        self.typed.clone().unwrap_or_else(|| text_of(&self.parts))
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    /// A digest of the choices that it was made for, such as the model.
    #[serde(rename = "recipe")]
    pub made_for: String,
    pub system: String,
    pub tools: Vec<ToolSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    #[serde(alias = "step")]
    pub content: String,
    #[serde(default)]
    pub status: StepStatus,
}

impl Step {
    /// A plan, as Markdown.
    pub fn checklist(steps: &[Self]) -> String {
        let line = |step: &Self| match step.status {
            StepStatus::Pending => format!("- [ ] {}\n", step.content),
            StepStatus::InProgress => format!("- [ ] {} (in progress)\n", step.content),
            StepStatus::Completed => format!("- [x] {}\n", step.content),
        };
        steps.iter().map(line).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    #[default]
    Pending,
    InProgress,
    Completed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
}
