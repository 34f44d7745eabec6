//! The client's side of the talk with the agent: which session is open, the running turn, and the
//! messages that wait for it.

mod parting;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use parting::Lost;
use tokio_util::sync::CancellationToken;

use super::composer::Draft;
use super::flows::{self, daemons::Venue};
use super::session::{self, Link, Session};
use super::transcript::Severity;
use super::ui::{Message, Ui};
use crate::client::{Connection, Opened, Start, mentions};
use crate::protocol::messages::{Activity, Steer, Steered};
use crate::protocol::{Launch, acp};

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
    pub fn is_command(&self) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| prompt.text.starts_with(['/', '!']))
    }
}

pub struct Conversation {
    ui: Ui,
    launch: Launch,
    pub is_local_kit: bool,
    /// Present if the agent is a daemon.
    pub venue: Option<Venue>,
    pub lost: Option<Lost>,
    pub agent: Option<Connection>,
    pub link: Option<Link>,
    pub session: Session,
    /// While a session opens: the one before it, which stays if that fails.
    previous: Option<Session>,
    pub turn: Option<Turn>,
    /// Kept here, not in the agent, so that it works with any, and the user can take it back.
    pub queue: VecDeque<Draft>,
    /// Withdraws the running turn's permission requests.
    pub withdrawal: CancellationToken,
}

impl Conversation {
    pub fn new(ui: Ui, launch: Launch, is_local_kit: bool) -> Self {
        Self {
            ui,
            launch,
            is_local_kit,
            venue: None,
            lost: None,
            agent: None,
            link: None,
            session: Session::default(),
            previous: None,
            turn: None,
            queue: VecDeque::new(),
            withdrawal: CancellationToken::new(),
        }
    }

    pub fn is_kit(&self) -> bool {
        self.agent.as_ref().is_some_and(session::is_kit)
    }

    /// The flags that only kit's engine would obey, if any were given.
    pub fn engine_flags(&self) -> Option<String> {
        let names = self
            .launch
            .flags
            .keys()
            .filter(|name| !["theme", "config", "debug"].contains(&name.as_str()));
        names.map(|name| format!("--{name}")).reduce(|all, name| format!("{all}, {name}"))
    }

    fn is_opening(&self) -> bool {
        self.previous.is_some()
    }

    /// The session, once it can be spoken to.
    pub fn ready(&self) -> Option<&Link> {
        self.link.as_ref().filter(|_| !self.is_opening() && self.lost.is_none())
    }

    /// A session that is opening sends its history before its id is known.
    pub fn concerns(&self, id: &acp::SessionId) -> bool {
        self.link.as_ref().is_some_and(|link| link.id == *id) != self.is_opening()
    }

    fn launch_to_send(&self) -> Option<Launch> {
        match &self.venue {
            // It has had the environment already.
            Some(Venue { place: None, .. }) => {
                Some(Launch { flags: self.launch.flags.clone(), ..Launch::default() })
            }
            _ if self.is_local_kit => Some(self.launch.clone()),
            _ => self.is_kit().then(|| self.launch.for_another_machine()),
        }
    }

    pub fn open(&mut self, target: Target) {
        let Some(agent) = self.agent.clone() else { return };
        // Closing cancels a daemon's turn, unless another client is watching it.
        if self.venue.is_none() || self.turn.as_ref().is_some_and(|turn| turn.prompt.is_some()) {
            self.cancel();
        }
        self.end_turn();
        self.launch.flags.extend(target.flags);
        let launch = self.launch_to_send();
        self.previous.get_or_insert(std::mem::take(&mut self.session));
        self.ui.spawn(async move |ui| {
            let start = || agent.start(target.start.clone(), &target.cwd, launch.as_ref(), true);
            let mut result = start().await;
            if flows::accounts::signed_in_after(&result, &agent, &ui).await {
                result = start().await;
            }
            let link = |opened: &Opened| Link { agent, id: opened.id.clone(), cwd: target.cwd };
            ui.send(Message::Opened(result.map(|opened| (link(&opened), opened))));
            Ok(())
        });
    }

    pub fn opened(&mut self, result: Result<(Link, Opened)>) -> Result<()> {
        let previous = self.previous.take().unwrap_or_default();
        let (link, opened) = result.inspect_err(|_| self.session = previous)?;
        if let Some(closing) = self.close() {
            tokio::spawn(closing);
        }
        self.link = Some(link);
        self.session.opened(opened);
        Ok(())
    }

    /// The future ends once the agent has let go of the session.
    pub fn close(&self) -> Option<impl Future<Output = ()> + use<>> {
        let Link { agent, id, .. } = self.link.clone()?;
        let can_close = agent.agent.agent_capabilities.session_capabilities.close.is_some();
        let closed = can_close.then(|| agent.request(acp::CloseSessionRequest::new(id)))?;
        Some(async { _ = closed.await })
    }

    /// Starts a turn. During one, only a command that is answered at once may be sent.
    pub fn send(&mut self, draft: Draft) {
        let Some(link) = self.link.clone() else { return };
        let request = acp::PromptRequest::new(link.id.clone(), self.blocks(&draft, &link));
        let reply = link.agent.request(request);
        if self.turn.is_some() {
            return self.ui.spawn(async move |_| Ok(reply.await.map(drop)?));
        }
        self.session.has_begun |= !draft.text.starts_with('/');
        self.session.unheard = self.venue.is_some().then(|| draft.clone());
        self.turn =
            Some(Turn { started: Instant::now(), is_cancelled: false, prompt: Some(draft) });
        self.ui.spawn(async move |ui| {
            match reply.await {
                Err(refusal) if refusal.is_lost_connection() => {}
                ended => ui.send(Message::TurnEnded(link.id, ended.map(|reply| reply.stop_reason))),
            }
            Ok(())
        });
    }

    /// Puts a message into the running turn; if that has just ended, it starts the next.
    pub fn steer(&self, draft: Draft) {
        let Some(link) = &self.link else { return };
        let steer = Steer { session_id: link.id.clone(), prompt: self.blocks(&draft, link) };
        let reply = link.agent.request(steer);
        self.ui.spawn(async move |ui| {
            ui.send(match reply.await {
                Ok(Steered::Injected) => Message::Print(draft.into()),
                Err(refusal) if refusal.is_lost_connection() => {
                    ui.tell(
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
        if let Some((turn, link)) = self.turn.as_mut().zip(self.link.as_ref()) {
            turn.is_cancelled = true;
            link.agent.cancel(&link.id);
            std::mem::take(&mut self.withdrawal).cancel();
        }
    }

    /// Returns the prompt that began the turn.
    pub fn end_turn(&mut self) -> Option<Draft> {
        std::mem::take(&mut self.withdrawal).cancel();
        self.turn.take()?.prompt
    }

    /// Follows turns that other clients began. Whether one has just ended.
    pub fn observe(&mut self, activity: Activity) -> bool {
        if activity != Activity::Idle {
            self.turn.get_or_insert(Turn {
                started: Instant::now(),
                is_cancelled: false,
                prompt: None,
            });
            return false;
        }
        self.turn.take_if(|turn| turn.prompt.is_none()).is_some()
    }

    fn blocks(&self, draft: &Draft, link: &Link) -> Vec<acp::ContentBlock> {
        let mut blocks = mentions::prompt(&draft.text, &link.cwd, &self.launch.env);
        // Only kit knows to pass over a mention that names nothing.
        blocks.retain(|block| match block {
            acp::ContentBlock::ResourceLink(mention) => {
                self.is_kit() || self.launch.env.absolute(&mention.name, &link.cwd).exists()
            }
            _ => true,
        });
        let images = draft.images.iter().map(|image| (*image.content).clone());
        blocks.extend(images.map(acp::ContentBlock::Image));
        blocks
    }
}
