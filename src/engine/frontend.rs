//! What a conversation needs from whoever watches it: a session's clients, or a subagent's parent.

use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;

use crate::journal::{Card, Entry, Severity};
use crate::model::BlockContent;
use crate::protocol::extension_ui::Panel;
use crate::protocol::messages::Activity;
use crate::tools::{Elicitation, Elicited, Progress};

#[async_trait]
pub trait Frontend: Send + Sync {
    /// The entry is already in the journal, whose lock is held. `author` is the client that sent it.
    fn show(&self, entry: &Entry, author: Option<ClientId>);

    fn update(&self, update: LiveUpdate<'_>);

    /// Waits while the watchers lag, which keeps memory bounded.
    async fn caught_up(&self);

    /// `None` if the question was dismissed.
    async fn ask(&self, question: &Question) -> Option<Answer>;

    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited;
}

#[derive(Clone, Copy, PartialEq)]
pub struct ClientId(u64);

impl ClientId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// What is shown as it happens, and is no entry of the journal.
#[derive(Clone, Copy)]
pub enum LiveUpdate<'a> {
    /// More of the reply that is streaming.
    Chunk(&'a BlockContent),
    CallStarted {
        call_id: &'a str,
    },
    CallProgress {
        call_id: &'a str,
        progress: &'a Progress,
    },
    /// The size of the latest request, the window, and the session's cost so far.
    Usage {
        used: u64,
        window: u64,
        cost: f64,
    },
    /// A notice about this run rather than the conversation.
    Notice(Severity, &'a str),
    Activity(Activity),
    OptionsChanged,
    CommandsChanged,
    /// All that the extensions now show.
    Panel(&'a Panel),
}

pub struct Question {
    pub call_id: String,
    pub card: Card,
    pub answers: Vec<Answer>,
}

/// An answer that a question offers, or that the user gave.
#[derive(Clone)]
pub struct Answer {
    pub id: &'static str,
    pub label: String,
    pub kind: AnswerKind,
    /// What the user added for the model.
    pub feedback: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnswerKind {
    Once,
    Always,
    Reject,
}

impl Answer {
    pub fn new(kind: AnswerKind, id: &'static str, label: impl Into<String>) -> Self {
        Self { id, label: label.into(), kind, feedback: None }
    }

    pub fn is_no(&self) -> bool {
        self.kind == AnswerKind::Reject
    }
}
