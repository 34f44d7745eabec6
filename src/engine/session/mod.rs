//! A session: the engine's face to the server. It is prompted, steered, cancelled, configured and
//! subscribed to, and keeps its own rules, such as one turn at a time.

mod params;
mod prompt;
mod queue;
mod subscribers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
pub use params::SessionParams;
use prompt::PromptTask;
pub use prompt::{PromptOutcome, Sender};
pub(super) use queue::Queue;
pub use subscribers::Subscriber;
use subscribers::Subscribers;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::agent::Agent;
use super::attachments::AttachmentReader;
use super::conversation::Conversation;
use super::hooks::HookRunner;
use super::project::Project;
use super::runner::Runner;
use super::{Choice, ClientId, CommandListing, Input, LiveUpdate, Options, commands, subagents};
use crate::config::Config;
use crate::journal::{Entries, Journal, Property, Store};
use crate::model::providers::Models;
use crate::policy::Policy;
use crate::protocol::messages::{Activity, Subagent};
use crate::tools;

pub struct Session {
    agent: Arc<Agent>,
    subscribers: Arc<Subscribers>,
    queue: Queue,
    /// The prompts that run or wait. Each is a task, since it may outlive its client.
    prompts: TaskTracker,
    has_been_prompted: AtomicBool,
    closed: CancellationToken,
}

/// Opening and closing.
impl Session {
    /// A session that is stored only once something has been said in it.
    pub fn new(params: SessionParams) -> Result<Arc<Self>> {
        let config = Config::load(&params.launch)?;
        let journal = Journal::new(params.new_header(), Store::for_config(&config).as_ref());
        Self::open(params, config, journal)
    }

    /// A session that begins with `entries`, and is stored at once.
    pub fn with_entries(mut params: SessionParams, entries: Entries) -> Result<Arc<Self>> {
        params.restored = None;
        let config = params.config_for(entries.choices())?;
        let secrets = Models::new(Arc::new(config.clone())).secrets().values;
        let store = Store::for_config(&config);
        let journal = Journal::create(params.new_header(), store.as_ref(), entries, &secrets)?;
        Self::open(params, config, journal)
    }

    /// A session that goes on from a stored journal.
    pub fn resume(mut params: SessionParams, mut journal: Journal) -> Result<Arc<Self>> {
        let config = params.config_for(journal.entries().choices())?;
        if config.settings.no_session {
            journal.close();
        }
        Self::open(params, config, journal)
    }

    /// Reads nothing of the project, and starts nothing.
    fn open(params: SessionParams, config: Config, journal: Journal) -> Result<Arc<Self>> {
        let subscribers = Arc::new(Subscribers::new(params.launch.unattended));
        let conversation = Arc::new(Conversation::new(journal, subscribers.clone()));
        let project = Project::new(params, config, conversation, subscribers.clone());
        // A malformed rule should fail now, not at the first prompt.
        Policy::new(project.workspace.clone(), &project.config())?;
        project.conversation.record_unfinished()?;
        Ok(Arc::new(Self {
            agent: Arc::new(Agent::main(Arc::new(project))),
            subscribers,
            queue: Queue::default(),
            prompts: TaskTracker::new(),
            has_been_prompted: AtomicBool::new(false),
            closed: CancellationToken::new(),
        }))
    }

    /// After `delay`, does what opening left out: loads the project and looks for local models. It
    /// then tells the clients which commands and models there are, and how full the window is.
    pub fn warm_up(self: &Arc<Self>, delay: Duration) {
        let (session, has_history) = (self.clone(), self.title().is_some());
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(delay).await;
            let Agent { project, conversation, model, .. } = &*session.agent;
            let offered = session.options();
            // The first prompt reports a setup that fails.
            let _ = project.setup().await;
            conversation.frontend.update(LiveUpdate::CommandsChanged);
            if !project.is_unattended() {
                model.discover_local_servers().await;
            }
            if session.options() != offered {
                conversation.frontend.update(LiveUpdate::OptionsChanged);
            }
            if has_history
                && session.activity() == Activity::Idle
                && let Some(info) = model.info()
            {
                conversation.show_usage(info.context, None);
            }
        }));
    }

    /// Running and queued prompts end as cancelled first.
    pub async fn close(&self) {
        self.closed.cancel();
        let _no_turn = self.queue.close().await;
        if let Some(setup) = self.agent.project.loaded_setup() {
            HookRunner::without_gate(self.agent.clone(), setup).end_session().await;
        }
        self.agent.project.shut_down().await;
        self.agent.conversation.journal().close();
    }

    /// What would open this session again just as it is now.
    pub fn params_to_reopen(&self) -> SessionParams {
        let Agent { project, model, .. } = &*self.agent;
        let (mut choices, mode) = (model.choices(project.choices()), project.mode());
        choices.apply(&Property::Approval(mode.approval));
        choices.apply(&Property::Sandbox(mode.sandbox));
        SessionParams { restored: Some(choices), ..project.params.clone() }
    }
}

/// What clients do.
impl Session {
    /// `subscribe` gets the journal as it stands, and its subscriber gets all that follows.
    pub fn subscribe(&self, subscribe: impl FnOnce(&Journal) -> Arc<dyn Subscriber>) {
        let journal = self.agent.conversation.journal();
        self.subscribers.add(subscribe(&journal));
    }

    /// False if the client was not subscribed.
    pub fn unsubscribe(&self, client: ClientId) -> bool {
        self.subscribers.remove(client)
    }

    /// Queues a prompt, which any later cancel ends. It goes on if the handle is dropped.
    pub fn prompt(
        self: &Arc<Self>,
        input: Input,
        sender: Box<dyn Sender>,
    ) -> JoinHandle<Result<PromptOutcome>> {
        let task = PromptTask { session: self.clone(), ticket: self.queue.ticket(), sender };
        self.prompts.spawn(task.run(input))
    }

    /// Adds a message to the running turn, at its next step. False if no turn is running.
    pub async fn steer(&self, input: Input, author: ClientId) -> Result<bool> {
        if self.activity() == Activity::Idle {
            return Ok(false);
        }
        let runner = Runner::load(&self.agent, CancellationToken::new()).await?;
        let mut prompt = AttachmentReader::new(&runner).read(input, None).await?;
        if let Some(reason) = runner.gate.hooks.check_prompt(&mut prompt).await {
            bail!("A hook blocked the message: {reason}");
        }
        Ok(self.agent.conversation.inbox.steer(prompt, Some(author)))
    }

    /// Ends the running prompt and those that wait.
    pub fn cancel(&self) {
        self.queue.cancel();
    }

    pub async fn configure(&self, choice: Choice) -> Result<()> {
        choice.apply(&self.agent).await
    }

    /// A key has been stored or removed, so other models may be within reach.
    pub fn keys_changed(&self) {
        self.agent.model.invalidate();
        self.agent.conversation.frontend.update(LiveUpdate::OptionsChanged);
    }

    pub fn inform(&self, text: &str) {
        self.agent.conversation.inform(text);
    }

    pub fn warn_all(&self, text: &str) {
        self.agent.conversation.warn(text);
    }

    pub fn warn(&self, client: ClientId, text: &str) {
        self.subscribers.warn(text, |other| other == client);
    }

    /// Completes an `@` mention.
    pub async fn find_mentions(&self, query: &str) -> Result<Vec<String>> {
        let runner = Runner::load(&self.agent, CancellationToken::new()).await?;
        let (resources, context) = (runner.setup.mcp.resources(), runner.gate.tool_context());
        Ok(tools::files::find_mentions(query, resources, &context).await)
    }
}

/// What can be read.
impl Session {
    pub fn id(&self) -> &str {
        &self.agent.conversation.id
    }

    pub fn params(&self) -> &SessionParams {
        &self.agent.project.params
    }

    pub fn cwd(&self) -> &Path {
        &self.params().cwd
    }

    pub fn title(&self) -> Option<String> {
        self.agent.conversation.title()
    }

    pub fn read_journal<T>(&self, read: impl FnOnce(&Journal) -> T) -> T {
        read(&self.agent.conversation.journal())
    }

    pub fn options(&self) -> Options {
        Options::of(&self.agent)
    }

    pub fn commands(&self) -> Vec<CommandListing> {
        commands::available(&self.agent.project)
    }

    pub fn models(&self) -> Arc<Models> {
        self.agent.project.models()
    }

    pub fn subagents(&self) -> Vec<Subagent> {
        subagents::list(&self.agent.project)
    }

    pub fn subagent_entries(&self, id: &str) -> Result<Entries> {
        Ok(subagents::store(&self.agent.project).read(id)?.entries)
    }

    pub fn activity(&self) -> Activity {
        self.subscribers.activity()
    }

    /// The subscribers that are still connected.
    pub fn clients(&self) -> Vec<ClientId> {
        self.subscribers.clients()
    }

    /// The path of its journal, once it has one on disk.
    pub fn stored_at(&self) -> Option<PathBuf> {
        self.agent.project.store.as_ref()?.find(self.id()).ok()
    }

    /// It has had no prompt since it was opened, and none is on its way.
    pub fn is_blank(&self) -> bool {
        self.prompts.is_empty() && !self.has_been_prompted.load(Ordering::Relaxed)
    }

    /// Closing it now would interrupt nothing and lose nothing.
    pub fn can_close_unnoticed(&self) -> bool {
        let is_in_use = !self.clients().is_empty()
            || !self.prompts.is_empty()
            || self.agent.project.processes.jobs().running() > 0;
        !is_in_use && (self.is_blank() || self.stored_at().is_some())
    }
}
