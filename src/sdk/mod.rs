//! kit inside another program: an ACP client of a server in the same process.

mod builder;
mod permission;

use std::path::Path;
use std::sync::{Arc, Weak};

use agent_client_protocol::Error;
use anyhow::Result;
pub use builder::Builder;
use futures::future::BoxFuture;
use parking_lot::Mutex;
pub use permission::{Decision, Permission};
use tokio::task::JoinHandle;

use crate::client::{AgentError, Connection, Event, Inbox, Incoming, Record, Start};
use crate::protocol::messages::{OpenSession, TurnUsage};
use crate::protocol::{Launch, acp};

type CancelTarget = Mutex<(Connection, acp::SessionId)>;
type Handler<In, Out> = Arc<dyn Fn(In) -> BoxFuture<'static, Out> + Send + Sync>;

/// Runs `work` to its end on a runtime of its own. Call it first thing in `main`: it begins with
/// [`launch_if_asked`](crate::launch_if_asked).
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    crate::launch_if_asked();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A thread that waits for input must not keep the program from leaving.
    runtime.shutdown_background();
    outcome
}

/// An agent with one open session. Dropping it ends the session's commands and servers.
pub struct Kit {
    agent: Connection,
    inbox: Inbox,
    session: acp::SessionId,
    /// The session that its cancellers cancel, which changes when another is opened.
    cancel_target: Arc<CancelTarget>,
    /// The reply to a turn whose future was dropped.
    abandoned: Option<JoinHandle<Result<acp::PromptResponse, AgentError>>>,
    launch: Launch,
    on_permission: Option<Handler<Permission, Decision>>,
}

/// How a turn ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The model's last message.
    pub text: String,
    /// `end_turn` if it finished; otherwise `cancelled`, `max_steps` or the like, as in `--json`.
    pub stop_reason: String,
    pub model: String,
    pub usage: TurnUsage,
    /// The calls that were refused because nobody could approve them.
    pub needed_approval: Vec<String>,
}

/// Cancels a [`Kit`]'s running turn, from any task or thread.
#[derive(Clone)]
pub struct Canceller(Weak<CancelTarget>);

impl Canceller {
    pub fn cancel(&self) {
        if let Some(cancel_target) = self.0.upgrade() {
            let (agent, session) = &*cancel_target.lock();
            agent.cancel(session);
        }
    }
}

/// Cancels the turn when it is dropped, unless the canceller has been taken out.
struct CancelOnDrop(Option<Canceller>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(canceller) = &self.0 {
            canceller.cancel();
        }
    }
}

impl Kit {
    /// Starts from what the command line would use: `KIT_*` variables, config files and stored keys.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Runs one turn. Slash commands work too.
    pub async fn prompt(&mut self, text: &str) -> Result<Answer> {
        self.stream(text, |_| {}).await
    }

    /// Runs one turn, and tells `on_event` what happens as it happens. Dropping the future cancels it.
    pub async fn stream(&mut self, text: &str, on_event: impl FnMut(&Event)) -> Result<Answer> {
        // An abandoned turn must end first, so that its updates are not taken for this one's.
        if let Some(abandoned) = &mut self.abandoned {
            let _ = abandoned.await;
            self.abandoned = None;
            while self.inbox.try_recv().is_ok() {}
        }
        let prompt = acp::PromptRequest::new(self.session.clone(), vec![text.into()]);
        let mut record = Record::new(&prompt.prompt);
        // Ends the handlers that are still at work when the turn does.
        let mut handlers = tokio::task::JoinSet::new();
        let mut next = None;
        let on_other = |incoming| match (incoming, &self.on_permission) {
            (Incoming::Permission(request, responder), Some(decide)) => {
                let deciding = decide(Permission::of(&request));
                handlers.spawn(async move { responder.respond(deciding.await.reply_to(&request)) });
            }
            (Incoming::Other(sent), _) if sent.method() == "_kit/open_session" => {
                next = serde_json::from_value::<OpenSession>(sent.params).ok();
            }
            _ => {}
        };
        let mut guard = CancelOnDrop(Some(self.canceller()));
        let running = self.abandoned.insert(tokio::spawn(self.agent.request(prompt)));
        let reply =
            async { running.await.map_err(|error| AgentError(Error::into_internal_error(error)))? };
        let ended = record.follow(reply, &mut self.inbox, on_event, on_other).await;
        guard.0 = None;
        self.abandoned = None;
        ended?;
        if let Some(OpenSession { open, .. }) = next {
            self.switch_to(Start::Resume(open.to_string())).await?;
        }
        let (text, stop_reason, report) = (record.response(), record.stop_reason(), record.report);
        Ok(Answer {
            text,
            stop_reason,
            model: report.model,
            usage: report.usage,
            needed_approval: report.needed_approval,
        })
    }

    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::downgrade(&self.cancel_target))
    }

    /// The session is stored as it goes, under this id.
    pub fn session_id(&self) -> &str {
        &self.session.0
    }

    /// Writes the session to a new `.jsonl`, `.md` or `.html` file.
    pub async fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.prompt(&format!("/export {}", path.as_ref().display())).await.map(drop)
    }

    /// Goes on with a stored session, by its id or from a `.jsonl` file that was saved.
    pub async fn load(&mut self, id_or_file: &str) -> Result<()> {
        if !id_or_file.ends_with(".jsonl") {
            return self.switch_to(Start::Resume(id_or_file.into())).await;
        }
        self.prompt(&format!("/import {id_or_file}")).await.map(drop)
    }

    /// Starts a new session; the old one stays stored.
    pub async fn clear(&mut self) -> Result<()> {
        self.switch_to(Start::New).await
    }

    /// Waits until the session's last hooks have run and its processes have ended.
    pub async fn close(self) -> Result<()> {
        Ok(self.agent.request(acp::CloseSessionRequest::new(self.session)).await.map(drop)?)
    }

    async fn switch_to(&mut self, start: Start) -> Result<()> {
        let opened = self.agent.start(start, &self.launch.dir, Some(&self.launch), false).await?;
        self.cancel_target.lock().1 = opened.id.clone();
        let left = std::mem::replace(&mut self.session, opened.id);
        if left != self.session {
            self.agent.request(acp::CloseSessionRequest::new(left)).await?;
        }
        Ok(())
    }
}
