//! Commands that run at set points of a session, and can block or rewrite what happens there.

use std::path::Path;

use serde_json::Value;

use crate::workspace::process::Processes;

pub struct Hooks {}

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

pub struct HookSession<'a> {
    pub id: &'a str,
    pub cwd: &'a Path,
    pub journal: Option<&'a Path>,
    pub approval: crate::config::Approval,
    pub processes: &'a Processes,
}

/// What all the hooks of one event decided together.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Why the prompt or call must not go on. After a call it is feedback for the model, and on a
    /// stop it is the reason to keep working.
    pub blocked: Option<String>,
    /// Why the whole turn must end.
    pub halt: Option<String>,
    /// Spares a question or forces one. It never lifts a refusal or the sandbox.
    pub permission: Option<Permission>,
    /// A call's new arguments, or as a string the new prompt or tool output.
    pub rewritten: Option<Value>,
    /// For the model.
    pub context: Vec<String>,
    /// For the user.
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    Allow,
    Ask,
}

impl Hooks {
    /// Costs nothing when no hook listens.
    pub async fn fire(&self, _event: HookEvent<'_>, _session: &HookSession<'_>) -> Outcome {
        Outcome::default()
    }
}
