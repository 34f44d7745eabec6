//! Tells the hooks and extensions of an agent's events, and acts on what they say.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::agent::Agent;
use super::extensions::ExtensionHost;
use super::gate::{ActiveCall, Gate, Stage};
use super::setup::Setup;
use super::turn::TurnHooks;
use crate::customize::hooks::{HookEvent, HookSession, Outcome};
use crate::journal::{Entry, Prompt};
use crate::model::{Part, text_of};
use crate::tools::Output;

pub struct HookRunner {
    agent: Arc<Agent>,
    setup: Arc<Setup>,
    /// What an extension runs in answer to an event passes this gate.
    gate: Weak<Gate>,
    /// Why a hook wants the turn to end.
    halt: Mutex<Option<String>>,
}

impl HookRunner {
    pub fn new(agent: Arc<Agent>, setup: Arc<Setup>, gate: Weak<Gate>) -> Self {
        Self { agent, setup, gate, halt: Mutex::default() }
    }

    /// For events during which extensions can run nothing and ask nothing.
    pub fn without_gate(agent: Arc<Agent>, setup: Arc<Setup>) -> Self {
        Self::new(agent, setup, Weak::new())
    }

    /// What the hooks say to the user and to the model is passed on. The rest is the caller's.
    pub async fn fire(&self, event: HookEvent<'_>) -> Outcome {
        let Agent { project, conversation, .. } = &*self.agent;
        if self.has_untrusted_hook(event) {
            let reason = "what this project's hooks run has changed since you trusted it; review it, then /reload";
            conversation.warn(&format!("No hook ran: {reason}."));
            return Outcome { halt: Some(reason.into()), ..Outcome::default() };
        }
        let journal = conversation.journal().path().map(PathBuf::from);
        let session = HookSession {
            id: &conversation.id,
            cwd: &project.workspace.cwd,
            journal: journal.as_deref(),
            approval: project.mode().approval,
            processes: &project.processes,
        };
        let gate = self.gate.upgrade();
        let host = ExtensionHost::new(project, conversation, gate.as_deref());
        let Setup { extensions, custom, .. } = &*self.setup;
        let mut outcome = extensions.fire(&custom.hooks, event, &session, &host).await;
        for notice in outcome.notices.drain(..) {
            conversation.warn(&notice);
        }
        for note in outcome.context.drain(..) {
            conversation.inbox.post(note);
        }
        outcome
    }

    /// Hooks run unconfined, and the model can edit a script that one of the project's names.
    fn has_untrusted_hook(&self, event: HookEvent<'_>) -> bool {
        let workspace = &self.agent.project.workspace;
        let trusted = self.setup.trusted.as_ref();
        self.setup.custom.hooks.project_listens(event)
            && !trusted.is_some_and(|it| it.still_holds(&workspace.cwd, &workspace.env))
    }

    /// Lets the hooks rewrite a user's message. Returns their reason if they block it.
    pub async fn check_prompt(&self, prompt: &mut Prompt) -> Option<String> {
        // A subagent's prompt is a model's words, not the user's.
        if self.agent.subagent.is_some() {
            return None;
        }
        self.start_session().await;
        let outcome =
            self.fire(HookEvent::UserPromptSubmit { prompt: &text_of(&prompt.parts) }).await;
        if let Some(Value::String(rewritten)) = outcome.rewritten {
            prompt.typed = Some(prompt.as_typed());
            let media = prompt.parts.iter().filter(|part| matches!(part, Part::Media(_))).cloned();
            prompt.parts = std::iter::once(Part::Text(rewritten)).chain(media).collect();
        }
        outcome.halt.or(outcome.blocked)
    }

    /// For hooks, a session starts with its first message. Editors open many that get none.
    async fn start_session(&self) {
        if self.agent.has_started.swap(true, Ordering::Relaxed) {
            return;
        }
        let is_turn = |entry: &Entry| entry.turn_start().is_some();
        let is_resumed = self.agent.conversation.journal().entries().all().iter().any(is_turn);
        let source = if is_resumed { "resume" } else { "startup" };
        self.fire(HookEvent::SessionStart { source }).await;
    }

    pub async fn end_session(&self) {
        if self.agent.has_started.load(Ordering::Relaxed) {
            self.fire(HookEvent::SessionEnd).await;
        }
    }

    pub fn wants_halt(&self) -> bool {
        self.halt.lock().is_some()
    }

    fn note_halt(&self, outcome: &Outcome) {
        if outcome.halt.is_some() {
            self.halt.lock().clone_from(&outcome.halt);
        }
    }
}

#[async_trait]
impl Stage for HookRunner {
    async fn before(&self, call: &mut ActiveCall) {
        let (tool, call_id, input) = (&call.tool, &call.context.call_id, &call.arguments);
        let outcome = self.fire(HookEvent::PreToolUse { tool, call_id, input }).await;
        self.note_halt(&outcome);
        call.rewritten = outcome.rewritten;
        call.permission = outcome.permission;
        if let Some(reason) = outcome.halt.or(outcome.blocked) {
            call.refusal = Some(format!("A hook blocked this call: {reason}"));
        }
    }

    async fn after(&self, call: &ActiveCall, output: &mut Output) {
        let event = HookEvent::PostToolUse {
            tool: &call.tool,
            call_id: &call.context.call_id,
            input: &call.arguments,
            output: &text_of(&output.parts),
            failed: output.failed,
        };
        let outcome = self.fire(event).await;
        self.note_halt(&outcome);
        if let Some(Value::String(rewritten)) = outcome.rewritten {
            output.parts = vec![Part::Text(rewritten)];
        }
        if let Some(feedback) = outcome.blocked {
            output.parts.push(Part::Text(format!("A hook says: {feedback}")));
        }
    }
}

#[async_trait]
impl TurnHooks for HookRunner {
    fn take_halt(&self) -> Option<String> {
        self.halt.lock().take()
    }

    async fn reason_to_continue(&self, response: &str, continued: bool) -> Option<String> {
        let event = match &self.agent.subagent {
            Some(profile) => HookEvent::SubagentStop { agent: &profile.name, continued, response },
            None => HookEvent::Stop { continued, response },
        };
        let outcome = self.fire(event).await;
        outcome.blocked.filter(|_| outcome.halt.is_none())
    }
}
