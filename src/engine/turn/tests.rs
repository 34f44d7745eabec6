//! The loop alone, with a scripted model, gate and hooks.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::Context;
use parking_lot::Mutex;
use serde_json::json;

use super::*;
use crate::engine::frontend::Frontend;
use crate::engine::{Answer, ClientId, LiveUpdate, Question};
use crate::journal::{Entry, Event, Header, Journal, Prompt};
use crate::model::{BlockContent, ToolCall, Usage, text_of};
use crate::tools::{Elicitation, Elicited};

struct Unwatched;

#[async_trait]
impl Frontend for Unwatched {
    fn show(&self, _: &Entry, _: Option<ClientId>) {}

    fn update(&self, _: LiveUpdate<'_>) {}

    async fn caught_up(&self) {}

    async fn ask(&self, _: &Question) -> Option<Answer> {
        None
    }

    async fn elicit(&self, _: Option<&str>, _: Elicitation) -> Elicited {
        Elicited::Cancelled
    }
}

/// Plays the model, the gate and the hooks. Each reply costs ten tokens.
struct Script {
    conversation: Conversation,
    replies: Mutex<VecDeque<(BlockContent, Finish)>>,
    /// Runs while the model is answering.
    meanwhile: Box<dyn Fn(&Script) + Sync + Send>,
    hook_objects: bool,
    halt: Mutex<Option<String>>,
    cancel: CancellationToken,
    totals: Totals,
    max_steps: u64,
    token_budget: u64,
}

impl Script {
    fn new(replies: impl IntoIterator<Item = (BlockContent, Finish)>) -> Self {
        let journal = Journal::new(Header::new(Path::new("/project"), &[]), None);
        Self {
            conversation: Conversation::new(journal, Arc::new(Unwatched)),
            replies: Mutex::new(replies.into_iter().collect()),
            meanwhile: Box::new(|_| {}),
            hook_objects: false,
            halt: Mutex::default(),
            cancel: CancellationToken::new(),
            totals: Totals::default(),
            max_steps: 0,
            token_budget: 0,
        }
    }

    /// Why the turn ended, and the conversation as one short line for each entry.
    async fn run(&self) -> (StopReason, Vec<String>) {
        self.conversation.inbox.open_to_steering();
        let turn = Turn {
            conversation: &self.conversation,
            model: self,
            gate: self,
            hooks: self,
            cancel: &self.cancel,
            max_steps: self.max_steps,
            budget: TokenBudget { limit: self.token_budget, totals: &self.totals },
        };
        let reason = turn.run().await.unwrap();
        let line = |entry: &Entry| match &entry.event {
            Event::Reply { message, .. } => format!("model: {}", message.text()),
            Event::Result { result, .. } => format!("ran: {}", result.tool),
            Event::Prompt(prompt) => format!("user: {}", prompt.as_typed()),
            Event::Context { parts, .. } => format!("note: {}", text_of(parts)),
            Event::Notice { text, .. } => format!("notice: {text}"),
            other => panic!("the loop recorded {other:?}"),
        };
        (reason, self.conversation.journal().entries().all().iter().map(line).collect())
    }
}

#[async_trait]
impl ReplySource for Script {
    async fn respond(&self) -> Result<(Arc<Assistant>, Finish)> {
        let (content, finish) = self.replies.lock().pop_front().context("asked once too often")?;
        (self.meanwhile)(self);
        let mut message = Assistant::default();
        message.append(content);
        let (message, usage) = (Arc::new(message), Usage { output: 10, ..Usage::default() });
        self.totals.add(usage);
        self.conversation.record(Event::Reply { message: message.clone(), usage, void: false })?;
        Ok((message, finish))
    }
}

#[async_trait]
impl CallRunner for Script {
    async fn run_calls(&self, reply: &Assistant) -> Result<Vec<Arc<ToolResult>>> {
        let run = |call: &ToolCall| {
            let (call_id, tool) = (call.id.clone(), call.name.clone());
            let result = Arc::new(ToolResult { call_id, tool, parts: Vec::new(), failed: false });
            self.conversation.record(Event::Result { result: result.clone(), shown: None })?;
            Ok(result)
        };
        reply.calls().map(run).collect()
    }
}

#[async_trait]
impl TurnHooks for Script {
    fn take_halt(&self) -> Option<String> {
        self.halt.lock().take()
    }

    async fn reason_to_continue(&self, _: &str, continued: bool) -> Option<String> {
        self.hook_objects.then(|| format!("go on (again: {continued})"))
    }
}

fn answer(text: &str) -> (BlockContent, Finish) {
    (BlockContent::Text(text.into()), Finish::Complete)
}

fn call(tool: &str) -> (BlockContent, Finish) {
    let call = ToolCall { id: "id".into(), name: tool.into(), arguments: json!({}), fault: None };
    (BlockContent::Call(call), Finish::Complete)
}

#[tokio::test]
async fn calls_run_until_the_model_answers() {
    let (reason, lines) = Script::new([call("ls"), call("read"), answer("Done.")]).run().await;
    assert_eq!(reason, StopReason::Done);
    assert_eq!(lines, ["model: ", "ran: ls", "model: ", "ran: read", "model: Done."]);
}

#[tokio::test]
async fn steering_joins_after_the_results_and_outlasts_an_answer() {
    let mut script = Script::new([call("ls"), answer("One."), answer("Two.")]);
    script.meanwhile = Box::new(|script| {
        if !script.replies.lock().is_empty() {
            assert!(script.conversation.inbox.steer(Prompt::text("more"), None));
        }
    });
    let (_, lines) = script.run().await;
    assert_eq!(
        lines,
        ["model: ", "ran: ls", "user: more", "model: One.", "user: more", "model: Two."]
    );
    assert!(!script.conversation.inbox.steer(Prompt::text("too late"), None));
}

#[tokio::test]
async fn a_reply_that_is_cut_off_or_declined_ends_the_turn() {
    for (finish, expected) in
        [(Finish::Length, StopReason::MaxTokens), (Finish::Refusal, StopReason::Refusal)]
    {
        let (reason, lines) = Script::new([(answer("Half").0, finish)]).run().await;
        assert_eq!(reason, expected);
        assert!(lines[1].starts_with("notice: "), "{lines:?}");
    }
}

#[tokio::test]
async fn each_limit_stops_the_turn_between_steps() {
    let steps = || Script::new(["a", "b", "c"].map(call));
    let cancel = Box::new(|script: &Script| script.cancel.cancel());
    let halt = Box::new(|script: &Script| *script.halt.lock() = Some("enough".into()));
    for (script, expected, calls) in [
        (Script { max_steps: 2, ..steps() }, StopReason::MaxSteps, 2),
        (Script { token_budget: 11, ..steps() }, StopReason::TokenBudget, 2),
        (Script { meanwhile: cancel, ..steps() }, StopReason::Cancelled, 1),
        (Script { meanwhile: halt, ..steps() }, StopReason::Blocked, 1),
    ] {
        let (reason, lines) = script.run().await;
        let ran = lines.iter().filter(|line| line.starts_with("ran: ")).count();
        assert_eq!((reason, ran), (expected, calls));
    }
}

#[tokio::test]
async fn a_model_that_repeats_itself_is_warned_and_then_stopped() {
    let (reason, lines) = Script::new(["ls"; 5].map(call)).run().await;
    assert_eq!(reason, StopReason::Repetition);
    assert!(lines[6].starts_with("note: You are repeating"), "{lines:?}");
}

#[tokio::test]
async fn a_hook_keeps_the_turn_going_but_not_for_ever() {
    let script = Script { hook_objects: true, ..Script::new(["Done."; 9].map(answer)) };
    let (reason, lines) = script.run().await;
    assert_eq!((reason, lines.len()), (StopReason::Done, 9 + 8));
    assert_eq!([&lines[1], &lines[3]], ["note: go on (again: false)", "note: go on (again: true)"]);
}
