//! Starts every child process: the model's commands, and programs such as hooks and MCP servers.
//!
//! [`Processes`] is a session's way in. It starts each child through a [`launcher`], which confines
//! the child if need be and makes sure that nothing outlives kit.

mod bash;
mod capture;
mod command;
mod jobs;
pub(super) mod launcher;
mod program;
mod terminal;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
pub use command::{Command, ExitReason, Script};
pub use jobs::Jobs;
pub use launcher::{Child, launch_if_asked, own_image, use_launcher};
use parking_lot::Mutex;
pub use program::{Program, spawn};
pub use terminal::{EditorTerminal, EditorTerminals, Terminal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::launcher::{Launcher, Request};
use super::Workspace;
use super::sandbox::{Monitor, Sandboxes};
use crate::base::Environment;
use crate::config::Settings;
use crate::platform::files::private_temp_dir;

/// A process that is stuck in the kernel must not keep its session open for longer than this.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);
/// A shorter key may be a placeholder, and equal some variable's value by chance.
const MIN_KEY_LENGTH: usize = 16;

/// What a command may touch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Confinement {
    None,
    /// It writes to the workspace, temporary folders and caches alone.
    Workspace {
        online: bool,
    },
    /// It changes nothing and has no network.
    ReadOnly,
}

/// One session's child processes, its subagents' included.
pub struct Processes {
    workspace: Arc<Workspace>,
    /// The session's environment, without the model keys.
    env: Mutex<Environment>,
    /// Looked up once, so that a command cannot put another bash earlier on the `PATH`.
    bash: OnceLock<PathBuf>,
    /// The launcher for children that need no sandbox.
    unconfined: Mutex<Option<Launcher>>,
    sandboxes: Sandboxes,
    jobs: Jobs,
    commands: TaskTracker,
    closing: CancellationToken,
}

impl Processes {
    /// `notify` is given a sentence for the model when something happens in the background, such as
    /// the end of a job.
    pub fn new(workspace: Arc<Workspace>, notify: Box<dyn Fn(String) + Send + Sync>) -> Self {
        Self {
            env: Mutex::default(),
            bash: OnceLock::new(),
            unconfined: Mutex::default(),
            sandboxes: Sandboxes::new(workspace.clone()),
            jobs: Jobs::new(notify.into()),
            commands: TaskTracker::new(),
            closing: CancellationToken::new(),
            workspace,
        }
    }

    /// Called before anything is started, and again whenever the settings are reloaded.
    pub fn configure(&self, settings: &Settings, withheld_variables: &[String]) {
        let is_given = |(name, value): &(&str, &str)| {
            let is_key = withheld_variables.iter().any(|withheld| withheld == name)
                || *name == "KIT_PROVIDER_API_KEY"
                || (value.len() >= MIN_KEY_LENGTH
                    && settings.provider_api_key.as_deref() == Some(value));
            !is_key || settings.pass_env.iter().any(|passed| passed == name)
        };
        *self.env.lock() = self.workspace.env.iter().filter(is_given).collect();
        self.sandboxes.configure(settings);
    }

    /// Starts `program`, by default in the session's folder. It gets no model keys.
    pub fn spawn(&self, mut program: Program) -> Result<Child> {
        program.cwd.get_or_insert_with(|| self.workspace.cwd.clone());
        let request = program.request(&self.env.lock())?;
        self.start_unconfined(&request)
    }

    /// Makes sure that `confinement` can be enforced here; the error says why not. The first
    /// time, a sandbox with gaps returns a sentence that names them.
    pub async fn prepare_sandbox(&self, confinement: Confinement) -> Result<Option<String>> {
        match confinement {
            Confinement::None => Ok(None),
            _ => self.sandboxes.prepare(confinement).await,
        }
    }

    /// Starts a shell command, with no input and no terminal.
    pub async fn run(&self, script: Script) -> Result<Command> {
        let (mut shell, monitor) = self.start_shell(&script).await?;
        bash::send_script(&mut shell, &script.text).await;
        Ok(Command::new(script, shell, monitor, self))
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// Ends every command and job.
    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.commands.close();
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, self.commands.wait()).await;
        *self.unconfined.lock() = None;
        self.sandboxes.close().await;
    }

    async fn start_shell(&self, script: &Script) -> Result<(Child, Monitor)> {
        let (env, cwd) = (self.env.lock().clone(), &self.workspace.cwd);
        let bash = match self.bash.get() {
            Some(bash) => bash,
            None => {
                let found = bash::find(&env)?;
                self.bash.get_or_init(|| found)
            }
        };
        if script.confinement == Confinement::None {
            let shell = self.start_unconfined(&bash::request(bash, &env, cwd, None))?;
            return Ok((shell, Monitor::default()));
        }
        let sandbox = self.sandboxes.enter(script.confinement).await?;
        let shell = sandbox.launcher.start(&bash::request(bash, &env, cwd, sandbox.temp_dir()))?;
        Ok((shell, sandbox.monitor(&script.text)))
    }

    fn start_unconfined(&self, request: &Request) -> Result<Child> {
        let mut kept = self.unconfined.lock();
        let launcher = match kept.take() {
            Some(launcher) if launcher.is_alive() => launcher,
            _ => Launcher::unconfined()?,
        };
        kept.insert(launcher).start(request)
    }
}

/// A new private folder, removed when the result is dropped.
pub(super) fn temporary_folder(env: &Environment) -> Result<tempfile::TempDir> {
    private_temp_dir(env.get("TMPDIR").map(Path::new).filter(|path| path.is_dir()))
        .context("cannot make a temporary folder: set TMPDIR to one that you may write to")
}
