//! A journal and whoever watches it. Everything that is shown is written here first.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};

use super::frontend::Frontend;
use super::inbox::Inbox;
use super::window::view::{self, View};
use super::{ClientId, LiveUpdate};
use crate::base::text;
use crate::journal::{Content, Event, Journal, Property, Severity};
use crate::model::{Part, Usage};
use crate::tools::{Elicitation, Elicited, Elicitor};

/// The bytes of an interrupted call's output that the model is shown. They fit any window.
const MAX_INTERRUPTED_OUTPUT: usize = 2_000;

pub struct Conversation {
    pub id: String,
    pub frontend: Arc<dyn Frontend>,
    pub inbox: Inbox,
    journal: Mutex<Journal>,
}

impl Conversation {
    pub fn new(journal: Journal, frontend: Arc<dyn Frontend>) -> Self {
        let id = journal.header.id.clone();
        Self { id, frontend, inbox: Inbox::default(), journal: Mutex::new(journal) }
    }

    /// Nothing can be recorded or shown while this is held.
    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    pub fn title(&self) -> Option<String> {
        self.journal().entries().title().map(String::from)
    }

    /// Writes the event, and only then shows it.
    pub fn record(&self, event: Event) -> Result<()> {
        self.record_from(event, None)
    }

    /// Records what a client sent, which that client needs no echo of.
    pub fn record_from(&self, event: Event, author: Option<ClientId>) -> Result<()> {
        self.frontend.show(self.journal().append(event)?, author);
        Ok(())
    }

    pub fn set(&self, property: Property) -> Result<()> {
        self.record(Event::Set(property))
    }

    /// Records a notice that belongs to the conversation, and is replayed with it.
    pub fn record_notice(&self, severity: Severity, text: impl Into<String>) -> Result<()> {
        self.record(Event::Notice { severity, text: text.into() })
    }

    /// Shows a warning that is not recorded.
    pub fn warn(&self, text: &str) {
        self.frontend.update(LiveUpdate::Notice(Severity::Warning, text));
    }

    /// Shows a notice that is not recorded.
    pub fn inform(&self, text: &str) {
        self.frontend.update(LiveUpdate::Notice(Severity::Info, text));
    }

    /// Shows how full the window is: by the provider's `count`, or else by an estimate.
    pub fn show_usage(&self, window: u64, count: Option<u64>) {
        let journal = self.journal();
        let used = count.unwrap_or_else(|| View::of(journal.entries()).context_use().total);
        let cost = journal.entries().usage().cost;
        self.frontend.update(LiveUpdate::Usage { used, window, cost });
    }

    pub fn record_inbox(&self) -> Result<()> {
        self.inbox.drain(|event, author| self.record_from(event, author))
    }

    /// Ends what a cancel, an error or a crash left open: a streaming reply, and running calls.
    pub fn record_unfinished(&self) -> Result<()> {
        self.record_draft(false)?;
        let (mut answered, mut open) = (HashSet::new(), Vec::new());
        for entry in self.journal().entries().latest_turn() {
            match &entry.event {
                Event::Result { result, .. } => _ = answered.insert(result.call_id.clone()),
                Event::Call { id, .. } if !answered.contains(id) => open.push(id.clone()),
                _ => {}
            }
        }
        for call_id in open.iter().rev() {
            let output = self.journal().open_output(call_id);
            self.record(interrupted_result(call_id, output))?;
        }
        Ok(())
    }

    /// Drops the reply that was streaming. The user keeps seeing it, but the model never does.
    pub fn void_draft(&self) -> Result<()> {
        self.record_draft(true)
    }

    fn record_draft(&self, void: bool) -> Result<()> {
        let draft = self.journal().draft().clone();
        if draft.blocks.is_empty() {
            return Ok(());
        }
        self.record(Event::Reply { message: Arc::new(draft), usage: Usage::default(), void })
    }
}

#[async_trait]
impl Elicitor for Conversation {
    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited {
        self.frontend.elicit(call_id, request).await
    }
}

/// The result of a call that gave none of its own, with the `output` that it had shown.
fn interrupted_result(call_id: &str, output: Option<String>) -> Event {
    let mut result = view::interrupted(call_id);
    let mut shown = None;
    if let Some(output) = output {
        let whole = format!("{}\n{}", output.trim_end(), view::INTERRUPTED);
        result.parts = vec![Part::Text(text::elide(&whole, MAX_INTERRUPTED_OUTPUT).into())];
        shown = Some(vec![Content::Plain(whole)]);
    }
    Event::Result { result: Arc::new(result), shown }
}
