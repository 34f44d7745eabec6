//! One client's subscription to one session: it sends the session's events and questions as ACP.

use std::sync::{Arc, Weak};

use anyhow::{Result, bail};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;

use super::editor::EditorClient;
use super::replay::replay;
use super::updates::{self, Translator};
use super::{Peer, options};
use crate::engine::{Answer, AnswerKind, ClientId, LiveUpdate, Question, Session, Subscriber};
use crate::journal::{Entry, Event, Journal, Severity};
use crate::protocol;
use crate::protocol::acp::{self, SessionUpdate};
use crate::protocol::extension_ui::ExtensionUi;
use crate::protocol::messages::{Activity, ActivityChanged, PermissionNote, ReplyDropped};
use crate::protocol::persistent::Position;
use crate::tools::{Elicitation, Elicited};
use crate::workspace::Editor;
use crate::workspace::files::EditorFiles;
use crate::workspace::process::EditorTerminals;

pub struct AcpSubscriber {
    peer: Arc<Peer>,
    session: Weak<Session>,
    id: acp::SessionId,
    state: Mutex<State>,
}

struct State {
    translator: Translator,
    position: Position,
    /// Notices that wait for a turn, because the client can show them only as a part of one.
    held: Vec<SessionUpdate>,
}

impl AcpSubscriber {
    /// With `replay_from`, first sends the client what the journal holds beyond that.
    pub fn new(
        peer: Arc<Peer>,
        session: &Arc<Session>,
        journal: &Journal,
        replay_from: Option<Position>,
    ) -> Self {
        let id = acp::SessionId::from(session.id().to_owned());
        let mut translator = Translator::new(peer.can());
        if let Some(seen) = replay_from {
            let send = |update, position| peer.update(&id, update, position);
            replay(journal.entries(), journal.draft(), seen, &mut translator, send);
        }
        let state = State { translator, position: Position::end_of(journal), held: Vec::new() };
        Self { peer, session: Arc::downgrade(session), id, state: Mutex::new(state) }
    }

    fn send<U: IntoIterator<Item = SessionUpdate>>(&self, updates: impl FnOnce(&mut State) -> U) {
        let state = &mut self.state.lock();
        for update in updates(state) {
            self.peer.update(&self.id, update, state.position);
        }
    }

    fn send_notice(&self, severity: Severity, text: &str, session: &Session) {
        let notice = self.state.lock().translator.notice(severity, text);
        if self.peer.can().notices || session.activity() != Activity::Idle {
            self.send(|_| [notice]);
        } else {
            self.state.lock().held.push(notice);
        }
    }

    fn editor(&self) -> Arc<EditorClient> {
        Arc::new(EditorClient { peer: self.peer.clone(), session: self.id.clone() })
    }
}

#[async_trait]
impl Subscriber for AcpSubscriber {
    fn client(&self) -> ClientId {
        self.peer.id
    }

    fn is_connected(&self) -> bool {
        self.peer.is_connected()
    }

    fn show(&self, entry: &Entry, is_own: bool) {
        self.send(|state| {
            state.position.pass_entry(entry);
            state.translator.entry(entry, !is_own)
        });
        if matches!(entry.event, Event::Reply { void: true, .. }) && self.peer.can().is_kit {
            self.peer.notify(ReplyDropped { session_id: self.id.clone() });
        }
    }

    fn update(&self, update: LiveUpdate<'_>) {
        let Some(session) = self.session.upgrade() else { return };
        match update {
            LiveUpdate::Chunk(chunk) => self.send(|state| {
                state.position.pass_chunk(chunk);
                updates::chunk(chunk)
            }),
            LiveUpdate::CallStarted { call_id } => self.send(|_| [updates::started(call_id)]),
            LiveUpdate::CallProgress { call_id, progress } => {
                self.send(|state| state.translator.progress(call_id, progress, session.cwd()));
            }
            LiveUpdate::Usage { used, window, cost } => {
                self.send(|_| [updates::usage(used, window, cost)]);
            }
            LiveUpdate::Notice(severity, text) => self.send_notice(severity, text, &session),
            LiveUpdate::Activity(activity) => {
                if activity == Activity::Working {
                    self.send(|state| std::mem::take(&mut state.held));
                }
                if self.peer.can().follows {
                    self.peer.notify(ActivityChanged { session_id: self.id.clone(), activity });
                }
            }
            LiveUpdate::OptionsChanged => {
                let changed = options::changed(session.options());
                self.send(|_| changed);
            }
            LiveUpdate::CommandsChanged => {
                let commands = updates::commands(session.commands());
                self.send(|_| [commands]);
            }
            LiveUpdate::Panel(panel) if self.peer.can().is_kit => {
                self.peer.notify(ExtensionUi { session_id: self.id.clone(), panel: panel.clone() });
            }
            LiveUpdate::Panel(_) => {}
        }
    }

    async fn caught_up(&self) {
        self.peer.backlog.drained().await;
    }

    async fn ask(&self, question: &Question) -> Result<Option<Answer>> {
        let call = self.state.lock().translator.call(&question.call_id, &question.card);
        let options = question.answers.iter().map(permission_option).collect();
        let request = acp::RequestPermissionRequest::new(self.id.clone(), call.into(), options);
        let reply = self.peer.request(request).await?;
        let acp::RequestPermissionOutcome::Selected(selected) = reply.outcome else {
            bail!("the client has dismissed the question");
        };
        let note: PermissionNote = protocol::from_meta(&reply.meta).unwrap_or_default();
        let feedback = note.feedback.filter(|words| !words.trim().is_empty());
        let chosen = question.answers.iter().find(|answer| *answer.id == *selected.option_id.0);
        Ok(chosen.map(|answer| Answer { feedback, ..answer.clone() }))
    }

    fn can_elicit(&self, request: &Elicitation) -> bool {
        match request {
            Elicitation::Form { .. } => self.peer.can().forms,
            Elicitation::Url { .. } => self.peer.can().urls,
        }
    }

    async fn elicit(&self, call_id: Option<&str>, request: &Elicitation) -> Result<Elicited> {
        let mut fields = match request {
            Elicitation::Form { message, schema } => {
                json!({"mode": "form", "message": message, "requestedSchema": schema})
            }
            Elicitation::Url { message, url, id } => {
                json!({"mode": "url", "message": message, "url": url, "elicitationId": id})
            }
        };
        fields["sessionId"] = json!(self.id);
        fields["toolCallId"] = json!(call_id);
        let request: acp::CreateElicitationRequest = serde_json::from_value(fields)?;
        Ok(match self.peer.request(request).await?.action {
            acp::ElicitationAction::Accept(accepted) => {
                Elicited::Accepted(json!(accepted.content.unwrap_or_default()))
            }
            acp::ElicitationAction::Decline => Elicited::Declined,
            _ => Elicited::Cancelled,
        })
    }
}

impl Editor for AcpSubscriber {
    fn files(&self) -> Option<Arc<dyn EditorFiles>> {
        self.peer.can().reads_files.then(|| self.editor() as _)
    }

    fn terminals(&self) -> Option<Arc<dyn EditorTerminals>> {
        self.peer.can().terminals.then(|| self.editor() as _)
    }
}

fn permission_option(answer: &Answer) -> acp::PermissionOption {
    let kind = match answer.kind {
        AnswerKind::Once => acp::PermissionOptionKind::AllowOnce,
        AnswerKind::Always => acp::PermissionOptionKind::AllowAlways,
        AnswerKind::Reject => acp::PermissionOptionKind::RejectOnce,
    };
    acp::PermissionOption::new(answer.id, &answer.label, kind)
}
