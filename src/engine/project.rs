//! What a session's agents share: the folder, settings, mode, processes and the turn's totals.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::conversation::Conversation;
use super::extensions::show_panel;
use super::setup::Setup;
use super::subagents::RunningSubagents;
use super::turn::Totals;
use super::{LiveUpdate, SessionParams};
use crate::base::Mask;
use crate::config::{Approval, Config};
use crate::customize::AgentProfile;
use crate::journal::{Choices, Property, Store};
use crate::model::providers::Models;
use crate::policy::Mode;
use crate::policy::trust::Inspection;
use crate::workspace::process::Processes;
use crate::workspace::{Editor, Workspace};

pub struct Project {
    pub params: SessionParams,
    /// The main agent's conversation, which is the one that clients see.
    pub conversation: Arc<Conversation>,
    pub workspace: Arc<Workspace>,
    pub processes: Arc<Processes>,
    /// Absent when the session is not to be stored.
    pub store: Option<Store>,
    pub totals: Totals,
    pub subagents: RunningSubagents,
    state: Mutex<State>,
    /// Held while the setup loads, so that it loads once.
    loading: tokio::sync::Mutex<()>,
}

struct State {
    config: Arc<Config>,
    models: Arc<Models>,
    setup: Option<Arc<Setup>>,
    /// The journal's choices, less those that this run's flags override.
    choices: Choices,
}

impl Project {
    /// Reads nothing, and starts nothing.
    pub fn new(
        params: SessionParams,
        config: Config,
        conversation: Arc<Conversation>,
        editor: Arc<dyn Editor>,
    ) -> Self {
        let (id, store) = (&conversation.id, Store::for_config(&config));
        let storage = match &store {
            Some(store) => store.storage(id),
            None => Path::new(config.env.get("TMPDIR").unwrap_or("/tmp")).join(format!("kit-{id}")),
        };
        let workspace = Arc::new(Workspace {
            cwd: params.cwd.clone(),
            additional_directories: params.additional_directories.clone(),
            env: config.env.clone(),
            storage,
            editor,
        });
        let told = conversation.clone();
        let on_job_end = Box::new(move |news: String| told.inbox.post(news));
        let choices = params.choices_in_force(conversation.journal().entries().choices(), &config);
        let config = Arc::new(config);
        let models = Arc::new(Models::new(config.clone()));
        Self {
            params,
            conversation,
            processes: Arc::new(Processes::new(workspace.clone(), on_job_end)),
            workspace,
            store,
            totals: Totals::default(),
            subagents: RunningSubagents::default(),
            state: Mutex::new(State { config, models, setup: None, choices }),
            loading: tokio::sync::Mutex::default(),
        }
    }

    pub fn config(&self) -> Arc<Config> {
        self.state.lock().config.clone()
    }

    pub fn models(&self) -> Arc<Models> {
        self.state.lock().models.clone()
    }

    /// The model keys, which must reach no journal, export or log.
    pub fn secrets(&self) -> Vec<String> {
        self.models().secrets().values
    }

    pub fn mask(&self) -> Mask {
        Mask::new(&self.secrets())
    }

    /// Nobody can answer a question.
    pub fn is_unattended(&self) -> bool {
        self.params.launch.unattended
    }

    pub fn choices(&self) -> Choices {
        self.state.lock().choices.clone()
    }

    pub fn mode(&self) -> Mode {
        let State { config, choices, .. } = &*self.state.lock();
        let approval = choices.approval.unwrap_or(config.settings.approval);
        Mode {
            approval: if choices.plan_mode { Approval::Plan } else { approval },
            sandbox: choices.sandbox.unwrap_or(config.settings.sandbox),
        }
    }

    /// Takes a new approval or sandbox mode. It applies even if it cannot be stored, since the user
    /// may be trying to hold the model back.
    pub fn change_mode(&self, choice: Property) {
        self.state.lock().choices.apply(&choice);
        if let Err(error) = self.conversation.set(choice) {
            self.conversation.warn(&format!("This mode holds only until kit exits: {error:#}"));
        }
        self.conversation.frontend.update(LiveUpdate::OptionsChanged);
    }

    /// The named agent that the session runs as, if any.
    pub fn main_profile(&self, setup: &Setup) -> Result<Option<AgentProfile>> {
        let stored = || self.conversation.journal().entries().choices().agent.clone();
        let name = setup.config.settings.agent.clone().or_else(stored);
        name.map(|name| setup.agent_named(&name).cloned()).transpose()
    }

    pub fn loaded_setup(&self) -> Option<Arc<Setup>> {
        self.state.lock().setup.clone()
    }

    /// The setup, which the first call loads. If that fails, the next call tries again.
    pub async fn setup(&self) -> Result<Arc<Setup>> {
        let _loading = self.loading.lock().await;
        match self.loaded_setup() {
            Some(setup) => Ok(setup),
            None => Ok(self.install(Setup::load(self, self.config(), None).await?)),
        }
    }

    /// Reads everything afresh. `trusted` is what the user has just said yes to.
    pub async fn reload(&self, trusted: Option<Inspection>) -> Result<Arc<Setup>> {
        let _loading = self.loading.lock().await;
        let config = Arc::new(Config::load(&self.params.launch)?);
        Ok(self.install(Setup::load(self, config, trusted).await?))
    }

    fn install(&self, setup: Setup) -> Arc<Setup> {
        let setup = Arc::new(setup);
        let mut state = self.state.lock();
        state.config = setup.config.clone();
        state.models = setup.models.clone();
        let earlier = state.setup.replace(setup.clone());
        drop(state);
        if earlier.iter().chain([&setup]).any(|it| !it.extensions.all().is_empty()) {
            show_panel(self);
        }
        setup
    }

    /// Stops every process, and removes what a session that is not stored has left on disk.
    pub async fn shut_down(&self) {
        self.state.lock().setup = None;
        self.processes.shut_down().await;
        if self.store.is_none() {
            let _ = std::fs::remove_dir_all(&self.workspace.storage);
        }
    }
}
