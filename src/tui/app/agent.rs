//! Handles what the agent sends: its greeting, updates and questions, and the end of each turn.

use agent_client_protocol::{JsonRpcMessage, UntypedMessage};
use anyhow::{Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::App;
use crate::client::daemons::Machine;
use crate::client::{AgentError, Connection, Inbox, Incoming, Opened, Start};
use crate::protocol::acp::{self, StopReason};
use crate::protocol::extension_ui::ExtensionUi;
use crate::protocol::messages::{ActivityChanged, OpenSession};
use crate::tui::conversation::Target;
use crate::tui::session::{self, SessionHandle};
use crate::tui::transcript::{Entry, Severity};
use crate::tui::ui::Message;
use crate::tui::{Agent, Startup, capabilities, flows};

impl App {
    pub fn start(&mut self, agent: Agent) -> Result<()> {
        match agent {
            Agent::Own { start, startup, .. } => self.ui.spawn(async move |ui| {
                let connected = async { Connection::open(start()?, capabilities()).await };
                ui.send(match connected.await {
                    Ok((agent, inbox)) => Message::Connected(agent, inbox, startup),
                    Err(error) => Message::Exit(Err(error.context("cannot start the agent"))),
                });
                Ok(())
            }),
            Agent::Daemon(daemon, destination) => {
                self.conversation.daemon = Some(daemon);
                self.go_to(destination)?;
            }
        }
        Ok(())
    }

    pub(super) fn on_connected(&mut self, agent: Connection, inbox: Inbox, startup: Startup) {
        if let Some(info) =
            agent.info.agent_info.as_ref().filter(|_| !self.conversation.is_local_kit)
        {
            let name = info.title.as_ref().unwrap_or(&info.name);
            self.notify(Severity::Info, format!("Connected to {name} {}", info.version));
        }
        if !session::is_kit(&agent)
            && let Some(flags) = self.conversation.engine_flags()
        {
            self.notify(Severity::Warning, format!("This agent is not kit, and ignores {flags}."));
        }
        self.inbox = Some(inbox);
        self.conversation.agent = Some(agent.clone());
        self.ui.spawn(|ui| flows::sessions::choose_first(ui, agent, startup));
    }

    pub fn on_agent(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Update(sent) if self.conversation.is_current(&sent.session_id) => {
                self.on_update(sent.update)
            }
            Incoming::Update(_) => {}
            Incoming::Permission(request, responder) => {
                let (cancel_questions, is_kit) =
                    (self.conversation.cancel_questions.clone(), self.conversation.is_kit());
                self.ui.spawn(|ui| {
                    flows::permission::ask(ui, request, responder, cancel_questions, is_kit)
                });
            }
            Incoming::Elicitation(request, responder) => {
                self.ui.spawn(|ui| flows::elicitation::ask(ui, request, responder))
            }
            Incoming::Other(message) => self.on_extension(&message),
        }
    }

    /// The agent's messages have ended.
    pub fn on_agent_gone(&mut self) {
        self.inbox = None;
        self.exit = Some(Err(anyhow!("the agent has stopped")));
    }

    pub(super) fn open(&mut self, target: Target) {
        self.end_turn();
        self.enter(target, self.conversation.handle.is_some(), Machine::Local);
    }

    /// Opens a session under a heading that says where it is, unless that is where kit started.
    pub(super) fn enter(&mut self, target: Target, had_session: bool, machine: Machine) {
        if had_session || machine != Machine::Local || self.transcript.cwd != target.cwd {
            self.transcript.cwd = target.cwd.clone();
            let what = if matches!(target.start, Start::New) { "New session" } else { "Session" };
            self.print_heading(&match machine {
                Machine::Local => what.into(),
                Machine::Remote(host) => format!("{what} on {host}"),
            });
        }
        self.conversation.open(target);
    }

    pub(super) fn on_update(&mut self, update: acp::SessionUpdate) {
        let changes_commands = matches!(update, acp::SessionUpdate::AvailableCommandsUpdate(_));
        if matches!(update, acp::SessionUpdate::ConfigOptionUpdate(_)) {
            self.model_offer = None;
        }
        if let Some(update) = self.conversation.session.apply(update) {
            self.transcript.apply(update, &self.look);
        } else if changes_commands {
            self.composer.menu.refresh_commands();
            self.complete();
        }
    }

    fn on_extension(&mut self, message: &UntypedMessage) {
        if let Some(ActivityChanged { session_id, activity }) = parse(message)
            && self.conversation.is_current(&session_id)
            && self.conversation.on_activity(activity)
        {
            self.end_turn();
            self.submit_queued();
        } else if let Some(ExtensionUi { session_id, panel }) = parse(message)
            && self.conversation.is_current(&session_id)
        {
            self.keymap.set_shortcuts(&panel.shortcuts);
            self.conversation.session.panel = panel;
        } else if let Some(OpenSession { session_id, open }) = parse(message)
            && let Some(handle) = self.conversation.ready().filter(|handle| handle.id == session_id)
        {
            self.open(Target::new(Start::Resume(open.to_string()), handle.cwd.clone()));
        } else if self.conversation.daemon.is_some()
            && let Some(event) = parse(message)
        {
            self.on_link_event(event);
        }
    }

    pub(super) fn on_opened(&mut self, result: Result<(SessionHandle, Opened)>) {
        match self.conversation.opened(result) {
            Err(error) if self.conversation.handle.is_none() => {
                return self.exit = Some(Err(error));
            }
            Err(error) => {
                self.ui.report(&error.context("staying in the earlier session"));
                self.restore_drafts(None);
            }
            Ok(()) if self.lacks_model() && self.conversation.queue.is_empty() => {
                self.offer_model()
            }
            Ok(()) => {}
        }
        self.keymap.set_shortcuts(&self.conversation.session.panel.shortcuts);
        if self.conversation.turn.is_none() {
            self.end_turn();
        }
        self.submit_queued();
        self.complete();
    }

    pub(super) fn on_turn_ended(
        &mut self,
        id: &acp::SessionId,
        result: Result<StopReason, AgentError>,
    ) {
        if self.conversation.is_opening() || !self.conversation.is_current(id) {
            return;
        }
        let prompt = self.conversation.end_turn();
        self.is_steering = false;
        self.end_turn();
        match result {
            Ok(reason) => {
                if let Some(entry) = explain(reason) {
                    self.print(entry);
                }
            }
            Err(error) => {
                // With no model at all, the offer to set one up takes the place of the error.
                if !(error.needs_sign_in() && self.lacks_model()) {
                    self.notify(Severity::Error, describe(&error));
                }
                // No model has seen the prompt, so it goes back to the composer.
                self.restore_drafts(prompt.filter(|_| error.needs_sign_in()));
                if error.needs_sign_in() {
                    self.offer_model();
                }
            }
        }
        self.submit_queued();
        if self.conversation.turn.is_none() {
            self.ring_if_away();
        }
    }

    pub(super) fn offer_model(&mut self) {
        if let Ok(handle) = self.handle() {
            let (is_unasked, has_model) = (!self.composer.is_empty(), CancellationToken::new());
            self.model_offer = Some(has_model.clone().drop_guard());
            self.ui.spawn(|ui| flows::accounts::offer_model(ui, handle, is_unasked, has_model));
        }
    }
}

fn parse<T: JsonRpcMessage>(message: &UntypedMessage) -> Option<T> {
    T::matches_method(message.method())
        .then(|| T::parse_message(message.method(), message.params()).ok())?
}

fn explain(reason: StopReason) -> Option<Entry> {
    let (severity, text) = match reason {
        StopReason::Cancelled => (Severity::Info, "Cancelled."),
        StopReason::MaxTokens => {
            (Severity::Warning, "Stopped at the token limit. Send a message to go on.")
        }
        StopReason::MaxTurnRequests => {
            (Severity::Warning, "Stopped before the end. Send a message to go on.")
        }
        StopReason::Refusal => (Severity::Warning, "The request was refused."),
        _ => return None,
    };
    Some(Entry::Notice(severity, text.into()))
}

/// Many agents put the cause in an error's data, under a message that says nothing.
fn describe(AgentError(error): &AgentError) -> String {
    let data = error.data.iter().flat_map(|data| [data, &data["message"], &data["details"]]);
    match data.filter_map(|cause| cause.as_str()).find(|cause| !error.message.contains(cause)) {
        Some(cause) => format!("{}: {cause}", error.message),
        None => error.message.clone(),
    }
}
