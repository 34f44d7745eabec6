//! The points of a session that can be listened to, and what a listener is told of each.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::Approval;
use crate::workspace::process::Processes;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum EventName {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    Stop,
    SubagentStop,
    Notification,
    PreCompact,
    SessionEnd,
}

impl EventName {
    /// Whether a listener's block has any effect on this event.
    pub fn can_block(self) -> bool {
        !matches!(self, Self::SessionStart | Self::Notification | Self::SessionEnd)
    }
}

#[derive(Clone, Copy)]
pub enum HookEvent<'a> {
    /// `source` is `startup` or `resume`.
    SessionStart {
        source: &'a str,
    },
    UserPromptSubmit {
        prompt: &'a str,
    },
    PreToolUse {
        tool: &'a str,
        call_id: &'a str,
        input: &'a Value,
    },
    PostToolUse {
        tool: &'a str,
        call_id: &'a str,
        input: &'a Value,
        output: &'a str,
        failed: bool,
    },
    /// `continued` is true when a hook has already kept this turn going.
    Stop {
        continued: bool,
        response: &'a str,
    },
    SubagentStop {
        agent: &'a str,
        continued: bool,
        response: &'a str,
    },
    /// kit is waiting for the user.
    Notification {
        message: &'a str,
    },
    /// `focus` is given for `/compact`, and absent when kit compacts by itself.
    PreCompact {
        focus: Option<&'a str>,
    },
    SessionEnd,
}

/// The facts about a session that every payload carries, and its way to start a hook.
pub struct HookSession<'a> {
    pub id: &'a str,
    pub cwd: &'a Path,
    pub journal: Option<&'a Path>,
    pub approval: Approval,
    pub processes: &'a Processes,
}

impl<'a> HookEvent<'a> {
    pub fn name(self) -> EventName {
        match self {
            Self::SessionStart { .. } => EventName::SessionStart,
            Self::UserPromptSubmit { .. } => EventName::UserPromptSubmit,
            Self::PreToolUse { .. } => EventName::PreToolUse,
            Self::PostToolUse { .. } => EventName::PostToolUse,
            Self::Stop { .. } => EventName::Stop,
            Self::SubagentStop { .. } => EventName::SubagentStop,
            Self::Notification { .. } => EventName::Notification,
            Self::PreCompact { .. } => EventName::PreCompact,
            Self::SessionEnd => EventName::SessionEnd,
        }
    }

    /// The name that a matcher is tested against. An event without one ignores matchers.
    pub fn subject(self) -> Option<&'a str> {
        match self {
            Self::PreToolUse { tool, .. } | Self::PostToolUse { tool, .. } => Some(tool),
            Self::SessionStart { source } => Some(source),
            Self::SubagentStop { agent, .. } => Some(agent),
            Self::PreCompact { focus } => Some(if focus.is_some() { "manual" } else { "auto" }),
            _ => None,
        }
    }

    /// The event as an earlier listener has rewritten it.
    pub fn rewritten_as(mut self, rewritten: Option<&'a Value>) -> Self {
        match (&mut self, rewritten) {
            (Self::PreToolUse { input, .. }, Some(new)) => *input = new,
            (Self::UserPromptSubmit { prompt }, Some(Value::String(new))) => *prompt = new,
            (Self::PostToolUse { output, .. }, Some(Value::String(new))) => *output = new,
            _ => {}
        }
        self
    }

    /// The fields have the names that existing hook scripts expect.
    pub fn payload(self, session: &HookSession<'_>) -> Value {
        let mut payload = match self {
            Self::SessionStart { source } => json!({ "source": source }),
            Self::UserPromptSubmit { prompt } => json!({ "prompt": prompt }),
            Self::PreToolUse { tool, call_id, input } => {
                json!({ "tool_name": tool, "tool_use_id": call_id, "tool_input": input })
            }
            Self::PostToolUse { tool, call_id, input, output, failed } => json!({
                "tool_name": tool,
                "tool_use_id": call_id,
                "tool_input": input,
                "tool_response": { "success": !failed, "output": output },
            }),
            Self::Stop { continued, response } => {
                json!({ "stop_hook_active": continued, "last_assistant_message": response })
            }
            Self::SubagentStop { agent, continued, response } => json!({
                "agent_type": agent,
                "stop_hook_active": continued,
                "last_assistant_message": response,
            }),
            Self::Notification { message } => json!({ "message": message }),
            Self::PreCompact { focus } => {
                json!({ "trigger": self.subject(), "custom_instructions": focus.unwrap_or("") })
            }
            Self::SessionEnd => json!({}),
        };
        payload["hook_event_name"] = json!(self.name());
        payload["session_id"] = session.id.into();
        payload["cwd"] = session.cwd.to_string_lossy().into();
        payload["transcript_path"] = session.journal.map(Path::to_string_lossy).into();
        payload["permission_mode"] = json!(match session.approval {
            Approval::Plan => "plan",
            Approval::Ask => "default",
            Approval::AutoEdit => "acceptEdits",
            Approval::Auto => "auto",
        });
        payload
    }
}
