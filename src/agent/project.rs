//! What a session shares with its subagents: its folder, settings, processes and budget.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use super::extensions::ExtensionHost;
use super::host::SessionHost;
use super::{Live, Session};
use crate::config::{Approval, Config, Sandbox};
use crate::customize::Customizations;
use crate::customize::extensions::{Extensions, Host as _};
use crate::journal::{Event, Header, Store};
use crate::mcp::{self, Mcp};
use crate::model::Usage;
use crate::model::providers::Models;
use crate::policy::trust::{self, Offer};
use crate::policy::{Mode, Policy};
use crate::protocol::Launch;
use crate::tools::Tool;
use crate::workspace::process::Processes;
use crate::workspace::{Editor, Workspace, files};

/// What a client says when it opens a session.
#[derive(Clone)]
pub struct Opening {
    pub launch: Launch,
    pub cwd: PathBuf,
    pub additional_directories: Vec<PathBuf>,
    /// Passed on unread to the MCP clients.
    pub mcp_servers: Vec<crate::protocol::acp::McpServer>,
    pub client_tools: Vec<Arc<dyn Tool>>,
    /// The client named a model, which then overrides a stored session's.
    pub names_model: bool,
    /// The built-in commands, whose names no template or skill can take.
    pub reserved_commands: Vec<&'static str>,
}

impl Opening {
    pub fn new_header(&self) -> Header {
        Header::new(&self.cwd, &self.additional_directories)
    }
}

pub struct Project {
    pub opening: Opening,
    pub workspace: Arc<Workspace>,
    pub processes: Arc<Processes>,
    /// Absent when the session is not to be stored.
    pub store: Option<Store>,
    pub tally: Mutex<Tally>,
    root: Weak<Session>,
    state: Mutex<State>,
    loading: tokio::sync::Mutex<()>,
}

/// What the current turn has used, and what it was refused, its subagents included.
#[derive(Clone, Default)]
pub struct Tally {
    pub usage: Usage,
    pub needed_approval: Vec<String>,
}

struct State {
    config: Arc<Config>,
    models: Arc<Models>,
    setup: Option<Arc<Setup>>,
    /// Chosen during the session, over what the settings say.
    approval: Option<Approval>,
    sandbox: Option<Sandbox>,
}

/// Everything that takes a look at the disk, and so is loaded after the session has opened.
pub struct Setup {
    pub config: Arc<Config>,
    pub policy: Arc<Policy>,
    pub custom: Customizations,
    pub extensions: Extensions,
    pub mcp: Mcp,
    /// What the project offers, as it was when it was trusted and loaded.
    pub trusted: Option<Offer>,
    /// What the project offers and was not loaded, until the user has been asked about it.
    pub untrusted: Mutex<Option<Offer>>,
}

struct FromDisk {
    config: Arc<Config>,
    custom: Customizations,
    trusted: Option<Offer>,
    untrusted: Option<Offer>,
    /// What was done about writes that a crash had cut short.
    recovered: Vec<String>,
}

impl Project {
    pub(super) fn new(
        opening: Opening,
        config: Config,
        id: &str,
        editor: Arc<dyn Editor>,
        root: Weak<Session>,
    ) -> Self {
        let store = (!config.settings.no_session).then(|| Store::of_user(&config.env));
        let scratch =
            || Path::new(config.env.get("TMPDIR").unwrap_or("/tmp")).join(format!("kit-{id}"));
        let workspace = Arc::new(Workspace {
            cwd: opening.cwd.clone(),
            additional_directories: opening.additional_directories.clone(),
            env: config.env.clone(),
            storage: store.as_ref().map_or_else(scratch, |store| store.storage(id)),
            editor,
        });
        let job_ended =
            on_session(&root, |session, news: String| session.post(Event::context(news)));
        let config = Arc::new(config);
        let models = Arc::new(Models::new(config.clone()));
        Self {
            opening,
            processes: Arc::new(Processes::new(workspace.clone(), Box::new(job_ended))),
            workspace,
            store,
            tally: Mutex::default(),
            root,
            state: Mutex::new(State { config, models, setup: None, approval: None, sandbox: None }),
            loading: tokio::sync::Mutex::default(),
        }
    }

    pub fn root(&self) -> Option<Arc<Session>> {
        self.root.upgrade()
    }

    pub fn config(&self) -> Arc<Config> {
        self.state.lock().config.clone()
    }

    pub fn models(&self) -> Arc<Models> {
        self.state.lock().models.clone()
    }

    pub fn is_unattended(&self) -> bool {
        self.opening.launch.unattended
    }

    pub fn mode(&self) -> Mode {
        let state = self.state.lock();
        let default = if self.is_unattended() { Approval::Auto } else { Approval::Ask };
        Mode {
            approval: state.approval.or(state.config.settings.approval).unwrap_or(default),
            sandbox: state.sandbox.or(state.config.settings.sandbox).unwrap_or(Sandbox::Offline),
        }
    }

    pub fn set_approval(&self, approval: Approval) {
        self.state.lock().approval = Some(approval);
    }

    pub fn set_sandbox(&self, sandbox: Sandbox) {
        self.state.lock().sandbox = Some(sandbox);
    }

    pub fn loaded_setup(&self) -> Option<Arc<Setup>> {
        self.state.lock().setup.clone()
    }

    /// The setup, which the first call loads. A failure is tried again by the next.
    pub async fn setup(self: &Arc<Self>) -> Result<Arc<Setup>> {
        let _one_at_a_time = self.loading.lock().await;
        match self.loaded_setup() {
            Some(setup) => Ok(setup),
            None => self.load(None).await,
        }
    }

    /// Reads everything afresh. `trusted` is an offer that the user has just trusted.
    pub(super) async fn reload(self: &Arc<Self>, trusted: Option<Offer>) -> Result<Arc<Setup>> {
        let _one_at_a_time = self.loading.lock().await;
        self.load(trusted).await
    }

    async fn load(self: &Arc<Self>, trusted: Option<Offer>) -> Result<Arc<Setup>> {
        let project = self.clone();
        let FromDisk { config, custom, trusted, untrusted, recovered } =
            tokio::task::spawn_blocking(move || project.read_disk(trusted)).await??;
        let policy = Arc::new(Policy::new(self.workspace.clone(), &config)?);
        let models = Arc::new(Models::new(config.clone()));
        let secrets = models.secrets();
        self.processes.configure(&config.settings, &secrets.variables);
        let root = self.root().context("the session has closed")?;
        root.journal().redact(&secrets.values);

        let (host, taken) = (ExtensionHost::new(&root, None), &self.opening.reserved_commands);
        let spawn = |program| self.processes.spawn(program);
        let (extensions, failures) =
            Extensions::start(&custom.extensions, &spawn, &host, taken).await;
        // Nobody is there to read a warning and stand in for the guard.
        if self.is_unattended() && extensions.lacks_guard_among(&custom.extensions) {
            bail!("{}", failures.join("\n"));
        }

        let warn = on_session(&self.root, |session, text: String| session.warn(&text));
        [&recovered, &config.warnings, &custom.warnings, &failures]
            .into_iter()
            .flatten()
            .cloned()
            .for_each(&warn);
        let commands_changed =
            on_session(&self.root, |session, ()| session.frontend.live(Live::CommandsChanged));
        let mcp = Mcp::start(mcp::Sources {
            config: &config,
            trusted_project: trusted.as_ref().map(|offer| &*offer.root),
            from_client: &self.opening.mcp_servers,
            workspace: self.workspace.clone(),
            processes: self.processes.clone(),
            host: Arc::new(SessionHost(self.root.clone())),
            warn: Arc::new(warn),
            commands_changed: Arc::new(move || commands_changed(())),
        });

        let setup = Arc::new(Setup {
            config: config.clone(),
            policy,
            custom,
            extensions,
            mcp,
            trusted,
            untrusted: Mutex::new(untrusted),
        });
        let earlier = {
            let mut state = self.state.lock();
            (state.config, state.models) = (config, models);
            state.setup.replace(setup.clone())
        };
        if earlier.iter().chain([&setup]).any(|it| !it.extensions.all().is_empty()) {
            host.redraw();
        }
        Ok(setup)
    }

    fn read_disk(&self, mut trusted: Option<Offer>) -> Result<FromDisk> {
        let Opening { launch, cwd, reserved_commands, .. } = &self.opening;
        let so_far = self.config();
        let needs_no_look = trusted.is_some() || so_far.settings.bare;
        let mut untrusted = if needs_no_look { None } else { trust::inspect(cwd, &so_far.env)? };
        if let Some(accepted) =
            untrusted.take_if(|offer| offer.trusted || so_far.settings.trust_project)
        {
            trusted = Some(accepted);
        }
        let is_as_opened = trusted.is_none() && self.loaded_setup().is_none();
        let config = if is_as_opened {
            so_far
        } else {
            Arc::new(Config::load(launch, trusted.as_ref().map(|offer| &*offer.root))?)
        };
        let custom = Customizations::load(
            &config,
            cwd,
            trusted.as_ref().map(|offer| &*offer.root),
            reserved_commands,
        )?;
        let recovered = files::recover(&config.env);
        Ok(FromDisk { config, custom, trusted, untrusted, recovered })
    }

    /// Stops every process, and removes what a session that is not stored has left on disk.
    pub(super) async fn shut_down(&self) {
        self.state.lock().setup = None;
        self.processes.shut_down().await;
        if self.store.is_none() {
            let _ = std::fs::remove_dir_all(&self.workspace.storage);
        }
    }
}

/// A callback that does not keep the session alive.
fn on_session<T, F>(session: &Weak<Session>, act: F) -> impl Fn(T) + Send + Sync + use<T, F>
where
    F: Fn(&Session, T) + Send + Sync,
{
    let session = session.clone();
    move |value| {
        if let Some(session) = session.upgrade() {
            act(&session, value);
        }
    }
}
