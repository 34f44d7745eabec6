//! The UI's side of its exchange with the agent: which session is open, the running turn, and the
//! messages that wait for it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::composer::Draft;
use super::flows::{self, daemons::DaemonAccess};
use super::session::{self, Session, SessionHandle};
use super::transcript::Severity;
use super::ui::{Message, Ui};
use crate::client::daemons::Machine;
use crate::client::{Connection, Opened, Start, mentions};
use crate::protocol::messages::{Activity, Steer, Steered};
use crate::protocol::persistent::Detach;
use crate::protocol::{Launch, acp, remote};

/// A session to open.
pub struct Target {
    pub start: Start,
    pub cwd: PathBuf,
    /// Settings that hold from now on, as if they had been flags.
    pub flags: serde_json::Map<String, serde_json::Value>,
}

impl Target {
    pub fn new(start: Start, cwd: PathBuf) -> Self {
        Self { start, cwd, flags: Default::default() }
    }
}

pub struct Turn {
    pub started: Instant,
    pub is_cancelled: bool,
    /// Absent if another client began the turn.
    prompt: Option<Draft>,
}

impl Turn {
    fn begin(prompt: Option<Draft>) -> Self {
        Self { started: Instant::now(), is_cancelled: false, prompt }
    }

    pub fn is_command(&self) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| prompt.text.starts_with(['/', '!']))
    }
}

pub struct Conversation {
    ui: Ui,
    launch: Launch,
    pub is_local_kit: bool,
    /// Present if the agent is a daemon.
    pub daemon: Option<DaemonAccess>,
    /// The link to that daemon is lost, and the relay is working to get it back.
    pub is_reconnecting: bool,
    pub agent: Option<Connection>,
    pub handle: Option<SessionHandle>,
    pub session: Session,
    /// While a session opens: the one before it, which stays if that fails.
    previous: Option<Session>,
    pub turn: Option<Turn>,
    /// The UI queues messages itself, so that this works with any agent and they can be edited.
    pub queue: VecDeque<Draft>,
    /// Withdraws the running turn's permission requests.
    pub cancel_questions: CancellationToken,
}

impl Conversation {
    pub fn new(ui: Ui, launch: Launch, is_local_kit: bool) -> Self {
        Self {
            ui,
            launch,
            is_local_kit,
            daemon: None,
            is_reconnecting: false,
            agent: None,
            handle: None,
            session: Session::default(),
            previous: None,
            turn: None,
            queue: VecDeque::new(),
            cancel_questions: CancellationToken::new(),
        }
    }

    pub fn is_kit(&self) -> bool {
        self.agent.as_ref().is_some_and(session::is_kit)
    }

    /// The flags that only kit's engine would obey, if any were given.
    pub fn engine_flags(&self) -> Option<String> {
        const UI_FLAGS: [&str; 3] = ["theme", "config", "debug"];
        let names = self.launch.flags.keys().filter(|name| !UI_FLAGS.contains(&name.as_str()));
        names.map(|name| format!("--{name}")).reduce(|all, name| format!("{all}, {name}"))
    }

    pub fn is_opening(&self) -> bool {
        self.previous.is_some()
    }

    /// The session, once it can be spoken to.
    pub fn ready(&self) -> Option<&SessionHandle> {
        self.handle.as_ref().filter(|_| !self.is_opening() && !self.is_reconnecting)
    }

    /// The turn, unless the link is lost, when nobody knows whether it still runs.
    pub fn running_turn(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|_| !self.is_reconnecting)
    }

    /// Whether a session's updates are to be shown. While one opens, its history arrives before
    /// its id is known, so that is any session but the last.
    pub fn is_current(&self, id: &acp::SessionId) -> bool {
        self.handle.as_ref().is_some_and(|handle| handle.id == *id) != self.is_opening()
    }

    fn launch_to_send(&self) -> Option<Launch> {
        match &self.daemon {
            // The daemon was sent the environment when the connection was made.
            Some(DaemonAccess { machine: Machine::Local, .. }) => {
                Some(Launch { flags: self.launch.flags.clone(), ..Launch::default() })
            }
            _ if self.is_local_kit => Some(self.launch.clone()),
            _ => self.is_kit().then(|| remote::filter_launch(&self.launch)),
        }
    }

    pub fn open(&mut self, target: Target) {
        let Some(agent) = self.agent.clone() else { return };
        // Closing cancels a daemon's turn, unless another client is watching it.
        if self.daemon.is_none() || self.turn.as_ref().is_some_and(|turn| turn.prompt.is_some()) {
            self.cancel();
        }
        self.end_turn();
        self.launch.flags.extend(target.flags);
        let launch = self.launch_to_send();
        let current = std::mem::take(&mut self.session);
        if self.previous.is_none() {
            self.previous = Some(current);
        }
        self.ui.spawn(async move |ui| {
            let start = || agent.start(target.start.clone(), &target.cwd, launch.as_ref(), true);
            let mut result = start().await;
            if flows::accounts::sign_in_if_needed(&result, &agent, &ui).await {
                result = start().await;
            }
            let handle =
                |opened: &Opened| SessionHandle { agent, id: opened.id.clone(), cwd: target.cwd };
            ui.send(Message::Opened(result.map(|opened| (handle(&opened), opened))));
            Ok(())
        });
    }

    pub fn opened(&mut self, result: Result<(SessionHandle, Opened)>) -> Result<()> {
        let previous = self.previous.take().unwrap_or_default();
        if result.is_err() {
            self.session = previous;
        }
        let (handle, opened) = result?;
        if let Some(closing) = self.close() {
            tokio::spawn(closing);
        }
        self.handle = Some(handle);
        self.session.opened(opened);
        Ok(())
    }

    /// The future ends once the agent has let go of the session.
    pub fn close(&self) -> Option<impl Future<Output = ()> + use<>> {
        let SessionHandle { agent, id, .. } = self.handle.clone()?;
        let can_close = agent.info.agent_capabilities.session_capabilities.close.is_some();
        let closed = can_close.then(|| agent.request(acp::CloseSessionRequest::new(id)))?;
        Some(async { _ = closed.await })
    }

    /// Hands the queue to the daemon, and leaves the session running. The future ends once the
    /// daemon knows; requests that the UI drops after this call cancel nothing.
    pub fn detach(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        let handle = self.handle.clone().filter(|_| !self.is_reconnecting)?;
        let mut queued = Vec::new();
        for draft in std::mem::take(&mut self.queue) {
            let prompt = acp::PromptRequest::new(handle.id.clone(), self.blocks(&draft, &handle));
            queued.push(handle.agent.request(prompt));
        }
        let detached = handle.agent.request(Detach { session_id: handle.id.clone() });
        Some(async move {
            let _ = detached.await;
            // Dropped any earlier, these would cancel the prompts and close the connection.
            drop((queued, handle));
        })
    }

    /// Leaves the open session running, and takes up a connection that has no session yet.
    pub fn switch_connection(&mut self, machine: Machine, agent: Connection) {
        if let Some(detaching) = self.detach() {
            tokio::spawn(detaching);
        }
        self.end_turn();
        self.agent = Some(agent);
        self.handle = None;
        self.is_reconnecting = false;
        self.session = Session::default();
        if let Some(daemon) = &mut self.daemon {
            daemon.machine = machine;
        }
    }

    /// Starts a turn. During one, only a command that is answered at once may be sent.
    pub fn send(&mut self, draft: Draft) {
        let Some(handle) = self.handle.clone() else { return };
        let request = acp::PromptRequest::new(handle.id.clone(), self.blocks(&draft, &handle));
        let reply = handle.agent.request(request);
        if self.turn.is_some() {
            return self.ui.spawn(async move |_| Ok(reply.await.map(drop)?));
        }
        self.session.has_begun |= !draft.text.starts_with('/');
        self.turn = Some(Turn::begin(Some(draft)));
        self.ui.spawn(async move |ui| {
            match reply.await {
                // What became of the turn is reported once the link is back.
                Err(error) if error.is_lost_connection() => {}
                ended => {
                    ui.send(Message::TurnEnded(handle.id, ended.map(|reply| reply.stop_reason)))
                }
            }
            Ok(())
        });
    }

    /// Puts a message into the running turn; if that has just ended, it starts the next.
    pub fn steer(&self, draft: Draft) {
        let Some(handle) = &self.handle else { return };
        let steer = Steer { session_id: handle.id.clone(), prompt: self.blocks(&draft, handle) };
        let reply = handle.agent.request(steer);
        self.ui.spawn(async move |ui| {
            ui.send(match reply.await {
                Ok(Steered::Injected) => Message::Print(draft.into()),
                Err(error) if error.is_lost_connection() => {
                    ui.notify(
                        Severity::Warning,
                        "Your last message may not have arrived, and is back below.",
                    );
                    Message::Restore(draft)
                }
                _ => Message::Submit(draft),
            });
            Ok(())
        });
    }

    pub fn cancel(&mut self) {
        if let Some((turn, handle)) = self.turn.as_mut().zip(self.handle.as_ref()) {
            turn.is_cancelled = true;
            handle.agent.cancel(&handle.id);
            std::mem::take(&mut self.cancel_questions).cancel();
        }
    }

    /// Returns the prompt that began the turn.
    pub fn end_turn(&mut self) -> Option<Draft> {
        std::mem::take(&mut self.cancel_questions).cancel();
        self.turn.take()?.prompt
    }

    /// Follows the turns that other clients began, and returns whether one has just ended.
    pub fn on_activity(&mut self, activity: Activity) -> bool {
        if activity != Activity::Idle {
            self.turn.get_or_insert(Turn::begin(None));
            return false;
        }
        self.turn.take_if(|turn| turn.prompt.is_none()).is_some()
    }

    fn blocks(&self, draft: &Draft, handle: &SessionHandle) -> Vec<acp::ContentBlock> {
        let mut blocks = mentions::prompt(&draft.text, &handle.cwd, &self.launch.env);
        // Only kit knows to pass over a mention that names nothing.
        blocks.retain(|block| match block {
            acp::ContentBlock::ResourceLink(mention) => {
                self.is_kit() || self.launch.env.absolute(&mention.name, &handle.cwd).exists()
            }
            _ => true,
        });
        let images = draft.images.iter().map(|image| (*image.content).clone());
        blocks.extend(images.map(acp::ContentBlock::Image));
        blocks
    }
}
