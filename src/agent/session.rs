//! One conversation: its journal, and whoever watches it.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::extensions::ExtensionHost;
use super::history::{self, View};
use super::selection::Selection;
use super::subagents::Running;
use super::{Frontend, Live, Opening, Project, Setup, Turn};
use crate::base::text;
use crate::config::{Approval, Config};
use crate::customize::AgentProfile;
use crate::customize::hooks::{HookEvent, HookSession, Outcome};
use crate::journal::{Content, Event, Journal, Prompt, Severity, keys};
use crate::model::{Part, Usage};
use crate::policy::Policy;
use crate::workspace::files::Files;
use crate::workspace::{Editor, Workspace};

/// An extension that never lets the turn end must not spend the user's money for ever.
const MAX_EXTENSION_MESSAGES: u32 = 8;
/// The bytes of an interrupted call's output that the model is shown. They fit any window.
const MAX_LEFT_OUTPUT: usize = 2_000;

pub struct Session {
    pub id: String,
    pub project: Arc<Project>,
    pub frontend: Arc<dyn Frontend>,
    pub files: Arc<Files>,
    /// The agent that it runs as, if it is a subagent.
    pub(super) delegate: Option<AgentProfile>,
    pub(super) selection: Mutex<Selection>,
    pub(super) subagents: Running,
    journal: Mutex<Journal>,
    inbox: Mutex<Inbox>,
}

/// What joins the conversation at its next step.
#[derive(Default)]
struct Inbox {
    events: VecDeque<Event>,
    takes_steering: bool,
    extension_messages: u32,
    has_started: bool,
}

impl Session {
    /// Reads nothing of the project, and starts nothing.
    pub fn open(
        opening: Opening,
        config: Config,
        journal: Journal,
        frontend: Arc<dyn Frontend>,
        editor: Arc<dyn Editor>,
    ) -> Result<Arc<Self>> {
        let session = Arc::new_cyclic(|root| {
            let project = Project::new(opening, config, &journal.header.id, editor, root.clone());
            Self::new(Arc::new(project), journal, frontend, None)
        });
        // A malformed rule should fail now, not at the first prompt.
        Policy::new(session.project.workspace.clone(), &session.project.config())?;
        session.settle()?;
        // Going on with a plan must not start changing files.
        if session.is_told_to_plan()
            && !session.project.opening.launch.flags.contains_key("approval")
        {
            session.project.set_approval(Approval::Plan);
        }
        Ok(session)
    }

    pub(super) fn new(
        project: Arc<Project>,
        journal: Journal,
        frontend: Arc<dyn Frontend>,
        delegate: Option<AgentProfile>,
    ) -> Self {
        let keeps_model = delegate.is_some() || !project.opening.names_model;
        Self {
            id: journal.header.id.clone(),
            files: Arc::new(Files::new(project.workspace.clone())),
            selection: Mutex::new(Selection::stored_in(
                journal.entries(),
                keeps_model,
                &project.opening.launch,
            )),
            project,
            frontend,
            delegate,
            subagents: Running::default(),
            journal: Mutex::new(journal),
            inbox: Mutex::default(),
        }
    }

    /// Nothing can be recorded or shown while this is held.
    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    /// Writes the event, and only then shows it.
    pub fn record(&self, event: Event) -> Result<()> {
        self.frontend.show(&self.journal().append(event)?.event);
        Ok(())
    }

    pub fn set(&self, key: &str, value: impl Into<Value>) -> Result<()> {
        self.record(Event::Set { key: key.into(), value: value.into() })
    }

    pub fn title(&self) -> Option<String> {
        self.journal().entries().text(keys::TITLE)
    }

    /// A notice that belongs to the conversation, and is replayed with it.
    pub fn notice(&self, severity: Severity, text: impl Into<String>) -> Result<()> {
        self.record(Event::Notice { severity, text: text.into() })
    }

    /// A warning about this run alone.
    pub fn warn(&self, text: &str) {
        self.frontend.live(Live::Notice(Severity::Warning, text));
    }

    pub fn inform(&self, text: &str) {
        self.frontend.live(Live::Notice(Severity::Info, text));
    }

    /// Holds an event until the conversation's next step, so that it never splits one.
    pub fn post(&self, event: Event) {
        self.inbox.lock().events.push_back(event);
    }

    /// Posts a folder's instructions, unless the model has them already.
    pub(super) fn post_instructions(&self, text: String) {
        let window = self.ready_model().map_or(u64::MAX, |model| model.info.context);
        if text.len() as u64 / history::BYTES_PER_TOKEN > window / 4 {
            let opening = text::one_line(&text, 120);
            return self.warn(&format!(
                "These instructions are too long for this model, and are left out: {opening}"
            ));
        }
        let part = Part::Text(text);
        let is_known = View::of(self.journal().entries()).has_context(&part);
        let mut inbox = self.inbox.lock();
        let is_posted = inbox
            .events
            .iter()
            .any(|event| matches!(event, Event::Context { parts, .. } if parts.contains(&part)));
        if !is_known && !is_posted {
            inbox.events.push_back(Event::Context { parts: [part].into(), pinned: true });
        }
    }

    /// Adds a message to the running turn. False if there is none to add it to.
    pub fn steer(&self, prompt: Prompt) -> bool {
        let mut inbox = self.inbox.lock();
        if inbox.takes_steering {
            inbox.events.push_back(Event::Prompt(Prompt { steering: true, ..prompt }));
        }
        inbox.takes_steering
    }

    pub(super) fn steer_for_extension(&self, prompt: Prompt) -> Result<()> {
        ensure!(
            self.inbox.lock().extension_messages < MAX_EXTENSION_MESSAGES,
            "extensions may send {MAX_EXTENSION_MESSAGES} messages in one turn"
        );
        ensure!(self.steer(prompt), "no turn is running; kit.context can wait for the next");
        self.inbox.lock().extension_messages += 1;
        Ok(())
    }

    pub(super) fn take_steering(&self, open: bool) {
        let mut inbox = self.inbox.lock();
        (inbox.takes_steering, inbox.extension_messages) = (open, 0);
    }

    /// Refuses further steering, unless some is waiting, in which case the turn must go on.
    pub(super) fn try_finish(&self) -> bool {
        let mut inbox = self.inbox.lock();
        inbox.takes_steering = inbox.events.iter().any(|event| matches!(event, Event::Prompt(_)));
        !inbox.takes_steering
    }

    /// What cannot be stored now waits for the next step.
    pub(super) fn read_inbox(&self) -> Result<()> {
        loop {
            let Some(event) = self.inbox.lock().events.front().cloned() else { return Ok(()) };
            self.record(event)?;
            self.inbox.lock().events.pop_front();
        }
    }

    /// True the first time that it is called.
    pub(super) fn starts_now(&self) -> bool {
        !std::mem::replace(&mut self.inbox.lock().has_started, true)
    }

    /// Ends what a cancel, an error or a crash left open: a streaming reply, and calls.
    pub(super) fn settle(&self) -> Result<()> {
        self.keep_draft(false)?;
        let (mut answered, mut open) = (HashSet::new(), Vec::new());
        for entry in
            self.journal().entries().backwards().take_while(|entry| entry.turn_start().is_none())
        {
            match &entry.event {
                Event::Result { result, .. } => _ = answered.insert(result.call_id.clone()),
                Event::Call { id, .. } if !answered.contains(id) => open.push(id.clone()),
                _ => {}
            }
        }
        open.into_iter().rev().try_for_each(|id| {
            let output = self.journal().open_output(&id);
            self.record(cut_short(&id, output))
        })
    }

    /// Makes a reply of what was streamed so far. The model never sees a `void` one.
    pub(super) fn keep_draft(&self, void: bool) -> Result<()> {
        let draft = self.journal().draft().clone();
        if draft.blocks.is_empty() {
            return Ok(());
        }
        self.record(Event::Reply { message: Arc::new(draft), usage: Usage::default(), void })
    }

    /// Tells the hooks and extensions, and passes on what they say to the user and to the model.
    pub(super) async fn fire(
        &self,
        setup: &Setup,
        turn: Option<&Turn>,
        event: HookEvent<'_>,
    ) -> Outcome {
        // Hooks run unconfined, and the model can edit a script that one of them names.
        let Workspace { cwd, env, .. } = &*self.project.workspace;
        if setup.custom.hooks.project_listens(event)
            && !setup.trusted.as_ref().is_some_and(|offer| offer.still_holds(cwd, env))
        {
            let reason = "what this project's hooks run has changed since you trusted it; review it, then /reload";
            self.warn(&format!("No hook ran: {reason}."));
            return Outcome { halt: Some(reason.into()), ..Outcome::default() };
        }
        let journal = self.journal().path().map(PathBuf::from);
        let session = HookSession {
            id: &self.id,
            cwd: &self.project.workspace.cwd,
            journal: journal.as_deref(),
            approval: self.project.mode().approval,
            processes: &self.project.processes,
        };
        let host = ExtensionHost::new(self, turn);
        let mut outcome = setup.extensions.fire(&setup.custom.hooks, event, &session, &host).await;
        outcome.notices.drain(..).for_each(|notice| self.warn(&notice));
        outcome.context.drain(..).for_each(|context| self.post(Event::context(context)));
        outcome
    }

    /// The caller has ended any turn.
    pub async fn close(&self) {
        let has_started = self.inbox.lock().has_started;
        if let Some(setup) = self.project.loaded_setup().filter(|_| has_started) {
            self.fire(&setup, None, HookEvent::SessionEnd).await;
        }
        self.project.shut_down().await;
        self.journal().close();
    }
}

/// The end of a call that gave no result, and had shown this much.
fn cut_short(call_id: &str, output: Option<String>) -> Event {
    let mut result = history::interrupted(call_id);
    let shown = output.map(|output| {
        let whole = format!("{}\n{}", output.trim_end(), history::INTERRUPTED);
        result.parts = vec![Part::Text(text::elide(&whole, MAX_LEFT_OUTPUT).into())];
        vec![Content::Plain(whole)]
    });
    Event::Result { result: Arc::new(result), shown }
}
