//! What listeners decide about an event, and how their decisions add up.

use serde::Deserialize;
use serde_json::Value;

use super::{EventName, compat};
use crate::base::text;
use crate::config::{Problem, decode};

/// The most bytes of one listener's text that reach the model or the user.
const MAX_TEXT: usize = 16 << 10;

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

/// In order of strictness, so that `max` picks the stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    Allow,
    Ask,
}

/// A listener's answer. Every field may also stand inside `hookSpecificOutput`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    permission_decision: Option<Decision>,
    permission_decision_reason: Option<String>,
    additional_context: Option<String>,
    updated_input: Option<serde_json::Map<String, Value>>,
    updated_prompt: Option<String>,
    updated_output: Option<String>,
    hook_specific_output: Option<Box<Reply>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    #[serde(alias = "approve")]
    Allow,
    Ask,
    #[serde(alias = "deny")]
    Block,
}

impl Outcome {
    /// Reads one listener's answer, and lists its unknown fields.
    pub fn of_reply(event: EventName, reply: &Value) -> Result<(Self, Vec<Problem>), Problem> {
        decode::<Reply>(reply).map(|(reply, unknown)| (reply.outcome(event), unknown))
    }

    /// Translates any new arguments from the field names of `payload` back to kit's own.
    pub fn with_native_arguments(mut self, payload: &Value) -> Self {
        if let Some(input) = self.rewritten.as_mut().and_then(Value::as_object_mut) {
            compat::restore(input, payload);
        }
        self
    }

    /// Whether the prompt or call has been blocked, so that later listeners need not run.
    pub fn is_final(&self, event: EventName) -> bool {
        matches!(event, EventName::PreToolUse | EventName::UserPromptSubmit)
            && self.blocked.is_some()
    }

    /// If the event cannot be blocked, the reason becomes a notice.
    pub fn blocking(event: EventName, reason: &str) -> Self {
        let reason =
            Some(reason).filter(|it| !it.trim().is_empty()).unwrap_or("Blocked by a hook.");
        if event.can_block() {
            Self { blocked: Some(clip(reason)), ..Self::default() }
        } else {
            Self { notices: vec![clip(reason)], ..Self::default() }
        }
    }

    /// The outcome of a listener that gave no answer. A call never runs without its guard's answer;
    /// other events go on.
    pub fn failed(event: EventName, reason: &str) -> Self {
        let blocked = (event == EventName::PreToolUse).then(|| clip(reason));
        Self { blocked, notices: vec![clip(reason)], ..Self::default() }
    }

    /// Like [`Self::failed`], but it blocks every event that can be blocked.
    pub fn failed_closed(event: EventName, reason: &str) -> Self {
        Self { blocked: event.can_block().then(|| clip(reason)), ..Self::failed(event, reason) }
    }

    /// Drops an `allow` that came from a source which may only restrict.
    pub fn ignore_allow(&mut self) {
        if self.permission == Some(Permission::Allow) {
            self.permission = None;
        }
    }

    /// Its strongest effect in a word, for the log.
    pub fn label(&self) -> &'static str {
        match self.permission {
            _ if self.halt.is_some() => "halted",
            _ if self.blocked.is_some() => "blocked",
            Some(Permission::Ask) => "asked",
            _ if self.rewritten.is_some() => "rewrote",
            Some(Permission::Allow) => "allowed",
            None => "passed",
        }
    }

    /// Adds a later listener's outcome. No block or question is ever taken back.
    pub fn merge(&mut self, later: Self) {
        self.blocked =
            self.blocked.take().into_iter().chain(later.blocked).reduce(|a, b| a + "\n" + &b);
        self.halt = self.halt.take().or(later.halt);
        // A call was allowed as it stood, not as it has since been rewritten.
        let earlier =
            self.permission.filter(|it| *it == Permission::Ask || later.rewritten.is_none());
        self.permission = earlier.max(later.permission);
        self.rewritten = later.rewritten.or(self.rewritten.take());
        self.context.extend(later.context);
        self.notices.extend(later.notices);
    }
}

impl Reply {
    fn outcome(self, event: EventName) -> Outcome {
        let halts = self.r#continue == Some(false);
        let mut outcome = Outcome {
            halt: halts.then(|| clip(self.stop_reason.as_deref().unwrap_or("Stopped by a hook."))),
            rewritten: match event {
                EventName::PreToolUse => self.updated_input.map(Value::from),
                EventName::UserPromptSubmit => self.updated_prompt.map(Value::from),
                EventName::PostToolUse => self.updated_output.map(Value::from),
                _ => None,
            },
            context: self.additional_context.as_deref().map(clip).into_iter().collect(),
            notices: self.system_message.as_deref().map(clip).into_iter().collect(),
            ..Outcome::default()
        };
        outcome.merge(self.hook_specific_output.map(|it| it.outcome(event)).unwrap_or_default());
        let reason = self.permission_decision_reason.or(self.reason).unwrap_or_default();
        for decision in [self.decision, self.permission_decision].into_iter().flatten() {
            let permitting = |it| Outcome { permission: Some(it), ..Outcome::default() };
            outcome.merge(match decision {
                Decision::Allow => permitting(Permission::Allow),
                Decision::Ask => permitting(Permission::Ask),
                Decision::Block => Outcome::blocking(event, &reason),
            });
        }
        outcome
    }
}

pub(super) fn clip(words: &str) -> String {
    text::elide(words.trim(), MAX_TEXT).into()
}
