//! What a session needs from whoever is watching it.

use async_trait::async_trait;

use crate::journal::{Card, Event, Severity};
use crate::model::BlockContent;
use crate::protocol::extension_ui::Panel;
use crate::tools::{Elicitation, Elicited, Progress};

#[async_trait]
pub trait Frontend: Send + Sync {
    /// The event is already in the journal, whose lock is held.
    fn show(&self, event: &Event);

    fn live(&self, live: Live<'_>);

    /// Waits while the watchers lag, which keeps memory bounded.
    async fn caught_up(&self);

    /// `None` if the question was dismissed.
    async fn ask(&self, question: &Question) -> Option<Answer>;

    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited;
}

/// What is shown as it happens, and not replayed as such.
pub enum Live<'a> {
    Chunk(&'a BlockContent),
    Started {
        call_id: &'a str,
    },
    Progress {
        call_id: &'a str,
        progress: Progress,
    },
    /// The size of the latest request, the window, and the session's cost so far.
    Usage {
        used: u64,
        window: u64,
        cost: f64,
    },
    /// It concerns this run rather than the conversation.
    Notice(Severity, &'a str),
    /// The model or the mode is no longer what it was.
    OptionsChanged,
    CommandsChanged,
    /// All that the extensions now show.
    Panel(Panel),
}

pub struct Question {
    pub call_id: String,
    pub card: Card,
    pub choices: Vec<Choice>,
}

#[derive(Clone)]
pub struct Choice {
    pub id: &'static str,
    pub label: String,
    pub kind: ChoiceKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ChoiceKind {
    Once,
    Always,
    Reject,
}

impl ChoiceKind {
    pub fn offer(self, id: &'static str, label: impl Into<String>) -> Choice {
        Choice { id, label: label.into(), kind: self }
    }
}

#[derive(Clone)]
pub struct Answer {
    pub choice: Choice,
    /// A word from the user to the model.
    pub feedback: Option<String>,
}
