//! The clients attached to one session. All see the same, and the first to answer a question wins.

use std::sync::{Arc, OnceLock, Weak};

use agent_client_protocol::JsonRpcNotification;
use async_trait::async_trait;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use super::updates::{self, Translator};
use super::{Peer, commands, options};
use crate::agent::{Answer, ChoiceKind, Frontend, Live, Question, Session};
use crate::journal::{Event, Journal};
use crate::model::ModelInfo;
use crate::protocol::acp::{self, SessionUpdate};
use crate::protocol::extension_ui::{ExtensionUi, Panel};
use crate::protocol::messages::{Activity, ActivityChanged, PermissionNote, ReplyDropped};
use crate::protocol::{self};
use crate::tools::{Elicitation, Elicited};

pub struct Audience {
    pub id: acp::SessionId,
    pub session: OnceLock<Weak<Session>>,
    /// The models of running local servers, once they have been looked for.
    pub discovered: Mutex<Vec<ModelInfo>>,
    state: Mutex<State>,
    arrivals: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    seats: Vec<Seat>,
    /// The client that sent the latest message, and so needs no echo of it.
    speaker: Weak<Peer>,
    is_working: bool,
    open_questions: usize,
    panel: Panel,
}

struct Seat {
    peer: Arc<Peer>,
    translator: Translator,
    /// Notices for a client that can show them only inside a turn.
    held: Vec<SessionUpdate>,
}

impl Audience {
    pub fn new(id: &str) -> Self {
        Self {
            id: id.to_owned().into(),
            session: OnceLock::new(),
            discovered: Mutex::default(),
            state: Mutex::default(),
            arrivals: watch::Sender::new(()),
        }
    }

    /// Given the journal, whose lock keeps new events out meanwhile, first replays it.
    pub fn attach(&self, peer: &Arc<Peer>, replay: Option<&Journal>) {
        let mut translator = Translator::new(peer.can());
        replay.inspect(|journal| {
            translator
                .replay(journal.entries(), journal.draft(), |update| peer.update(&self.id, update))
        });
        self.detach(peer);
        self.state.lock().seats.push(Seat { peer: peer.clone(), translator, held: Vec::new() });
        self.arrivals.send_replace(());
        let panel = self.state.lock().panel.clone();
        if peer.can().is_kit && panel != Panel::default() {
            peer.notify(ExtensionUi { session_id: self.id.clone(), panel });
        }
        if self.activity() != Activity::Idle {
            self.announce_activity();
        }
    }

    /// False if the client was not attached.
    pub fn detach(&self, peer: &Arc<Peer>) -> bool {
        self.state.lock().seats.extract_if(.., |seat| Arc::ptr_eq(&seat.peer, peer)).count() > 0
    }

    pub fn peers(&self) -> Vec<Arc<Peer>> {
        self.state
            .lock()
            .seats
            .iter()
            .map(|seat| seat.peer.clone())
            .filter(|peer| !peer.is_gone())
            .collect()
    }

    pub fn set_speaker(&self, peer: &Arc<Peer>) {
        self.state.lock().speaker = Arc::downgrade(peer);
    }

    pub fn set_working(&self, is_working: bool) {
        let mut state = self.state.lock();
        state.is_working = is_working;
        for seat in &mut state.seats {
            seat.held.drain(..).for_each(|notice| seat.peer.update(&self.id, notice));
        }
        drop(state);
        self.announce_activity();
    }

    pub fn activity(&self) -> Activity {
        match &*self.state.lock() {
            State { open_questions: 1.., .. } => Activity::Waiting,
            State { is_working: true, .. } => Activity::Working,
            _ => Activity::Idle,
        }
    }

    pub fn options(&self, session: &Session) -> Vec<acp::SessionConfigOption> {
        options::all(session, &self.discovered.lock())
    }

    fn announce_activity(&self) {
        self.tell_kit_clients(ActivityChanged {
            session_id: self.id.clone(),
            activity: self.activity(),
        });
    }

    fn tell_kit_clients(&self, notification: impl JsonRpcNotification) {
        self.peers()
            .iter()
            .filter(|peer| peer.can().is_kit)
            .for_each(|peer| peer.notify(notification.clone()));
    }

    fn send<U: IntoIterator<Item = SessionUpdate>>(
        &self,
        mut updates_for: impl FnMut(&mut Seat) -> U,
    ) {
        for seat in &mut self.state.lock().seats {
            updates_for(seat).into_iter().for_each(|update| seat.peer.update(&self.id, update));
        }
    }

    fn send_all(&self, update: SessionUpdate) {
        self.send(|_| Some(update.clone()));
    }

    /// Asks every client, and each one that attaches meanwhile, until one gives an answer.
    /// With nobody attached it waits. `None` if a client that is still here failed to answer.
    async fn first_answer<T, F: Future<Output = anyhow::Result<T>>>(
        &self,
        ask: impl Fn(Arc<Peer>) -> Option<F>,
    ) -> Option<T> {
        let _waiting = Waiting::on(self);
        let mut arrivals = self.arrivals.subscribe();
        let (mut asked, mut replies) = (Vec::<Arc<Peer>>::new(), FuturesUnordered::new());
        loop {
            for peer in self.peers() {
                if !asked.iter().any(|earlier| Arc::ptr_eq(earlier, &peer)) {
                    asked.push(peer.clone());
                    replies.extend(ask(peer.clone()).map(|reply| reply.map(|reply| (peer, reply))));
                }
            }
            tokio::select! {
                Some((peer, reply)) = replies.next() => match reply {
                    Ok(answer) => return Some(answer),
                    Err(_) if replies.is_empty() && !peer.is_gone() => return None,
                    Err(_) => {}
                },
                _ = arrivals.changed() => {}
            }
        }
    }
}

struct Waiting<'a>(&'a Audience);

impl<'a> Waiting<'a> {
    fn on(audience: &'a Audience) -> Self {
        audience.state.lock().open_questions += 1;
        audience.announce_activity();
        Self(audience)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.state.lock().open_questions -= 1;
        self.0.announce_activity();
    }
}

#[async_trait]
impl Frontend for Audience {
    fn show(&self, event: &Event) {
        let speaker = self.state.lock().speaker.clone();
        self.send(|seat| {
            let is_speaker = speaker.as_ptr() == Arc::as_ptr(&seat.peer);
            let echo = if is_speaker { Vec::new() } else { updates::said_by_user(event) };
            echo.into_iter().chain(seat.translator.event(event))
        });
        if matches!(event, Event::Reply { void: true, .. }) {
            self.tell_kit_clients(ReplyDropped { session_id: self.id.clone() });
        }
    }

    fn live(&self, live: Live<'_>) {
        let Some(session) = self.session.get().and_then(Weak::upgrade) else { return };
        match live {
            Live::Chunk(chunk) => self.send(|_| updates::chunk(chunk)),
            Live::Started { call_id } => self.send_all(updates::started(call_id)),
            Live::Progress { call_id, progress } => self.send(|seat| {
                seat.translator.progress(call_id, &progress, &session.project.workspace.cwd)
            }),
            Live::Usage { used, window, cost } => self.send_all(updates::usage(used, window, cost)),
            Live::Notice(severity, text) => {
                let is_idle = self.activity() == Activity::Idle;
                self.send(|seat| {
                    let mut notice = Some(seat.translator.notice(severity, text));
                    seat.held.extend(notice.take_if(|_| is_idle && !seat.peer.can().notices));
                    notice
                });
            }
            Live::OptionsChanged => {
                self.send_all(SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(
                    options::modes(&session).current_mode_id,
                )));
                self.send_all(SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(
                    self.options(&session),
                )));
            }
            Live::CommandsChanged => self.send_all(SessionUpdate::AvailableCommandsUpdate(
                acp::AvailableCommandsUpdate::new(commands::available(&session)),
            )),
            Live::Panel(panel) => {
                self.state.lock().panel = panel.clone();
                self.tell_kit_clients(ExtensionUi { session_id: self.id.clone(), panel });
            }
        }
    }

    /// The quickest client sets the pace, so that a stalled one holds up no other.
    async fn caught_up(&self) {
        let peers = self.peers();
        peers
            .iter()
            .map(|peer| peer.backlog.drained())
            .collect::<FuturesUnordered<_>>()
            .next()
            .await;
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        let options = question.choices.iter().map(|choice| {
            let kind = match choice.kind {
                ChoiceKind::Once => acp::PermissionOptionKind::AllowOnce,
                ChoiceKind::Always => acp::PermissionOptionKind::AllowAlways,
                ChoiceKind::Reject => acp::PermissionOptionKind::RejectOnce,
            };
            acp::PermissionOption::new(choice.id, &choice.label, kind)
        });
        let options: Vec<_> = options.collect();
        let ask = |peer: Arc<Peer>| {
            let state = self.state.lock();
            let call = state
                .seats
                .iter()
                .find(|seat| Arc::ptr_eq(&seat.peer, &peer))?
                .translator
                .call(&question.call_id, &question.card);
            let request =
                acp::RequestPermissionRequest::new(self.id.clone(), call.into(), options.clone());
            Some(async move { peer.request(request).await })
        };
        let reply = self.first_answer(ask).await?;
        let acp::RequestPermissionOutcome::Selected(selected) = reply.outcome else { return None };
        let choice =
            question.choices.iter().find(|choice| *choice.id == *selected.option_id.0)?.clone();
        let note: PermissionNote = protocol::from_meta(&reply.meta).unwrap_or_default();
        Some(Answer { choice, feedback: note.feedback.filter(|word| !word.trim().is_empty()) })
    }

    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited {
        let is_form = matches!(request, Elicitation::Form { .. });
        let mut fields = match request {
            Elicitation::Form { message, schema } => {
                json!({"mode": "form", "message": message, "requestedSchema": schema})
            }
            Elicitation::Url { message, url, id } => {
                json!({"mode": "url", "message": message, "url": url, "elicitationId": id})
            }
        };
        (fields["sessionId"], fields["toolCallId"]) = (json!(self.id), json!(call_id));
        let can_show = |peer: &Arc<Peer>| if is_form { peer.can().forms } else { peer.can().urls };
        let request = serde_json::from_value::<acp::CreateElicitationRequest>(fields).ok();
        let Some(request) = request.filter(|_| self.peers().iter().any(can_show)) else {
            return Elicited::Cancelled;
        };
        let ask = |peer: Arc<Peer>| {
            can_show(&peer)
                .then(|| request.clone())
                .map(|request| async move { peer.request(request).await })
        };
        match self.first_answer(ask).await.map(|reply| reply.action) {
            Some(acp::ElicitationAction::Accept(accepted)) => {
                Elicited::Accepted(json!(accepted.content.unwrap_or_default()))
            }
            Some(acp::ElicitationAction::Decline) => Elicited::Declined,
            _ => Elicited::Cancelled,
        }
    }
}
