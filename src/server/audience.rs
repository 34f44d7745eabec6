//! The clients attached to one session, all of which see the same.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use agent_client_protocol::JsonRpcNotification;
use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::replay::replay;
use super::updates::{self, Translator};
use super::{Peer, commands, options};
use crate::agent::{Answer, Frontend, Live, Question, Session};
use crate::journal::{Event, Journal, Prompt, Severity};
use crate::model::ModelInfo;
use crate::protocol::acp::{self, SessionUpdate};
use crate::protocol::extension_ui::{ExtensionUi, Panel};
use crate::protocol::messages::{Activity, ActivityChanged, ReplyDropped};
use crate::protocol::persistent::Position;
use crate::tools::{Elicitation, Elicited};

tokio::task_local! {
    /// The client whose prompt this task is running. It needs no echo of its own words.
    pub static SPEAKER: Arc<Peer>;
}

pub struct Audience {
    pub id: acp::SessionId,
    pub session: OnceLock<Weak<Session>>,
    /// The models of running local servers, once they have been looked for.
    pub discovered: Mutex<Vec<ModelInfo>>,
    state: Mutex<State>,
    /// A client has come or gone.
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    seats: Vec<Seat>,
    position: Position,
    /// Who sent each of the messages that the running turn has yet to take in.
    steerers: VecDeque<Weak<Peer>>,
    is_working: bool,
    open_questions: usize,
    panel: Panel,
}

struct Seat {
    peer: Arc<Peer>,
    translator: Translator,
    /// Notices for a client that can show them only inside a turn.
    held: Vec<SessionUpdate>,
    left: CancellationToken,
}

impl Audience {
    pub fn new(journal: &Journal) -> Self {
        let position = Position { entry: journal.entries().next_id(), streamed: 0 };
        Self {
            id: journal.header.id.clone().into(),
            session: OnceLock::new(),
            discovered: Mutex::default(),
            state: Mutex::new(State { position, ..State::default() }),
            changes: watch::Sender::new(()),
        }
    }

    /// The journal's lock keeps new events out meanwhile.
    pub fn attach(&self, peer: &Arc<Peer>, journal: &Journal, replay_from: Option<Position>) {
        let mut translator = Translator::new(peer.can());
        if let Some(seen) = replay_from {
            replay(journal.entries(), journal.draft(), seen, &mut translator, |update, at| {
                peer.update(&self.id, update, at)
            });
        }
        self.detach(peer);
        // It may have hung up while its session was being read from disk.
        if peer.is_gone() {
            return;
        }
        let (held, left) = (Vec::new(), CancellationToken::new());
        self.state.lock().seats.push(Seat { peer: peer.clone(), translator, held, left });
        self.changes.send_replace(());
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
        let mut state = self.state.lock();
        let seat = state.seats.extract_if(.., |seat| Arc::ptr_eq(&seat.peer, peer)).next();
        seat.inspect(|seat| {
            seat.left.cancel();
            self.changes.send_replace(());
        })
        .is_some()
    }

    pub fn has(&self, peer: &Arc<Peer>) -> bool {
        self.peers().iter().any(|seated| Arc::ptr_eq(seated, peer))
    }

    pub fn peers(&self) -> Vec<Arc<Peer>> {
        self.seated().into_iter().map(|(peer, _)| peer).collect()
    }

    /// Each client, and what tells when it has left.
    pub fn seated(&self) -> Vec<(Arc<Peer>, CancellationToken)> {
        let state = self.state.lock();
        let present = state.seats.iter().filter(|seat| !seat.peer.is_gone());
        present.map(|seat| (seat.peer.clone(), seat.left.clone())).collect()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn expect_steering(&self, from: &Arc<Peer>) {
        self.state.lock().steerers.push_back(Arc::downgrade(from));
    }

    /// The call that a question is about, as this client knows it.
    pub fn card_for(&self, peer: &Arc<Peer>, question: &Question) -> Option<acp::ToolCall> {
        let state = self.state.lock();
        let seat = state.seats.iter().find(|seat| Arc::ptr_eq(&seat.peer, peer))?;
        Some(seat.translator.call(&question.call_id, &question.card))
    }

    /// The session counts as waiting for as long as the result lives.
    pub fn wait_for_user(&self) -> Waiting<'_> {
        self.state.lock().open_questions += 1;
        self.announce_activity();
        Waiting(self)
    }

    /// A warning for some of the clients only.
    pub fn warn(&self, text: &str, concerns: impl Fn(&Arc<Peer>) -> bool) {
        self.notify(Severity::Warning, text, concerns);
    }

    pub fn set_working(&self, is_working: bool) {
        let mut state = self.state.lock();
        state.is_working = is_working;
        state.steerers.clear();
        drop(state);
        self.send(|seat| std::mem::take(&mut seat.held));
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
        let changed = ActivityChanged { session_id: self.id.clone(), activity: self.activity() };
        for peer in self.peers().iter().filter(|peer| peer.can().follows) {
            peer.notify(changed.clone());
        }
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
        let State { seats, position, .. } = &mut *self.state.lock();
        for seat in seats {
            for update in updates_for(seat) {
                seat.peer.update(&self.id, update, *position);
            }
        }
    }

    fn send_all(&self, update: SessionUpdate) {
        self.send(|_| Some(update.clone()));
    }

    fn notify(&self, severity: Severity, text: &str, concerns: impl Fn(&Arc<Peer>) -> bool) {
        let is_idle = self.activity() == Activity::Idle;
        self.send(|seat| {
            let mut notice = concerns(&seat.peer).then(|| seat.translator.notice(severity, text));
            seat.held.extend(notice.take_if(|_| is_idle && !seat.peer.can().notices));
            notice
        });
    }
}

pub struct Waiting<'a>(&'a Audience);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.state.lock().open_questions -= 1;
        self.0.announce_activity();
    }
}

#[async_trait]
impl Frontend for Audience {
    fn show(&self, event: &Event) {
        let mut state = self.state.lock();
        let number = state.position.entry;
        state.position.pass_event(event);
        let speaker = match event {
            Event::Prompt(Prompt { steering: true, .. }) => state.steerers.pop_front(),
            _ => SPEAKER.try_with(Arc::downgrade).ok(),
        };
        drop(state);
        let speaker = speaker.unwrap_or_default();
        self.send(|seat| {
            let is_speaker = speaker.as_ptr() == Arc::as_ptr(&seat.peer);
            seat.translator.event(event, number, !is_speaker)
        });
        if matches!(event, Event::Reply { void: true, .. }) {
            self.tell_kit_clients(ReplyDropped { session_id: self.id.clone() });
        }
    }

    fn live(&self, live: Live<'_>) {
        let Some(session) = self.session.get().and_then(Weak::upgrade) else { return };
        match live {
            Live::Chunk(chunk) => {
                self.state.lock().position.pass_chunk(chunk);
                self.send(|_| updates::chunk(chunk));
            }
            Live::Started { call_id } => self.send_all(updates::started(call_id)),
            Live::Progress { call_id, progress } => self.send(|seat| {
                seat.translator.progress(call_id, &progress, &session.project.workspace.cwd)
            }),
            Live::Usage { used, window, cost } => self.send_all(updates::usage(used, window, cost)),
            Live::Notice(severity, text) => self.notify(severity, text, |_| true),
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
        let mut changes = self.changes();
        loop {
            let peers = self.peers();
            let mut drained: FuturesUnordered<_> =
                peers.iter().map(|peer| peer.backlog.drained()).collect();
            tokio::select! {
                biased;
                _ = drained.next() => return,
                _ = changes.changed() => {}
            }
        }
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        self.ask_permission(question).await
    }

    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited {
        self.ask_for_input(call_id, request).await
    }
}
