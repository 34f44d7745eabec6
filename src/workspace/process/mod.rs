//! The one supervisor that starts every child process.
//!
//! kit starts nothing itself but launchers: copies of its own program, one for each confinement
//! that a session uses, started at the first need. A launcher enters its sandbox once, and forks a
//! keeper for each child. The keeper holds a line to kit; when that closes, for whatever reason,
//! it ends the child and all that the child started.

mod capture;
mod command;
mod jobs;
mod launcher;
mod program;
mod shells;
mod terminal;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
pub use command::{Command, Ending, Script};
pub use jobs::Jobs;
pub(super) use launcher::{FarEnd, Launcher, Line};
pub use launcher::{launch_if_asked, own_image, use_launcher};
use parking_lot::Mutex;
pub use program::{Child, Program, spawn};
pub(super) use shells::Shells;
pub use terminal::Terminal;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::launcher::Request;
use super::Workspace;
use super::sandbox::{Sandboxes, Watch};
use crate::base::Environment;
use crate::config::Settings;

/// Nobody is there to page, edit or type a password.
const UNATTENDED: [(&str, &str); 13] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
];

/// An editor's terminals.
#[async_trait]
pub trait EditorTerminals: Send + Sync {
    async fn create(
        &self,
        program: &Path,
        args: Vec<String>,
        cwd: &Path,
    ) -> Result<Box<dyn EditorTerminal>>;
}

/// Dropping it releases the terminal.
#[async_trait]
pub trait EditorTerminal: Send + Sync {
    fn id(&self) -> &str;
    async fn wait(&self) -> Result<()>;
}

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
    /// The session's, less the model keys.
    env: Mutex<Environment>,
    bash: Mutex<Option<PathBuf>>,
    /// For programs, which cannot wait for a lock.
    launcher: Mutex<Option<Launcher>>,
    unconfined: tokio::sync::Mutex<Option<Shells>>,
    sandboxes: Sandboxes,
    jobs: Jobs,
    commands: TaskTracker,
    closing: CancellationToken,
}

impl Processes {
    /// `job_ended` is given a sentence for the model whenever a background job ends.
    pub fn new(workspace: Arc<Workspace>, job_ended: Box<dyn Fn(String) + Send + Sync>) -> Self {
        Self {
            env: Mutex::default(),
            bash: Mutex::default(),
            launcher: Mutex::default(),
            unconfined: Default::default(),
            sandboxes: Sandboxes::new(workspace.clone()),
            jobs: Jobs::new(job_ended.into()),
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
                || (value.len() >= 16 && settings.provider_api_key.as_deref() == Some(value));
            !is_key || settings.pass_env.iter().any(|passed| passed == name)
        };
        *self.env.lock() = self.workspace.env.iter().filter(is_given).collect();
        self.sandboxes.configure(settings);
    }

    /// Starts `program` in the session's folder, with its environment less the model keys.
    pub fn spawn(&self, mut program: Program) -> Result<Child> {
        program.cwd.get_or_insert_with(|| self.workspace.cwd.clone());
        let request = program.request(&self.env.lock())?;
        let mut slot = self.launcher.lock();
        let launcher =
            slot.take().filter(Launcher::is_alive).map_or_else(Launcher::unconfined, Ok)?;
        Child::start(|streams| slot.insert(launcher).start(&request, streams))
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
        let (shell, watch) = if script.confinement == Confinement::None {
            let mut slot = self.unconfined.lock().await;
            let shells = match slot.take().filter(|shells| shells.launcher.is_alive()) {
                Some(shells) => shells,
                None => Shells::new(Launcher::unconfined()?),
            };
            (slot.insert(shells).run(self.shell(None)?, &script.text).await?, Watch::default())
        } else {
            let mut sandbox = self.sandboxes.enter(script.confinement).await?;
            let (request, watch) = (self.shell(sandbox.scratch())?, sandbox.watch(&script.text));
            (sandbox.shells.run(request, &script.text).await?, watch)
        };
        let storage = self.workspace.storage.clone();
        let (command, supervision) =
            Command::new(script, shell, watch, storage, self.closing.child_token())?;
        let announce = self.jobs.announce.clone();
        self.commands.spawn(async move { supervision.await.into_iter().for_each(&*announce) });
        Ok(command)
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// The background jobs, as Markdown.
    pub fn describe_jobs(&self) -> String {
        self.jobs.describe()
    }

    /// Ends every command and job.
    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.commands.close();
        // A process stuck in the kernel must not keep the session open.
        let _ = tokio::time::timeout(Duration::from_secs(3), self.commands.wait()).await;
        self.launcher.lock().take();
        self.unconfined.lock().await.take();
        self.sandboxes.close().await;
    }

    fn shell(&self, scratch: Option<&Path>) -> Result<Request> {
        let (env, cwd) = (self.env.lock().clone(), &self.workspace.cwd);
        let folders = [("PWD", Some(cwd.as_path())), ("TMPDIR", scratch)];
        let folders = folders.into_iter().filter_map(|(name, path)| Some((name, path?.to_str()?)));
        let variables = env.iter().chain(UNATTENDED).chain(folders);
        Ok(Request {
            program: self.bash()?,
            argv: ["bash", "--norc", "-c", shells::AWAIT_SCRIPT].map(String::from).into(),
            env: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            cwd: cwd.clone(),
        })
    }

    /// Rules are matched against commands parsed as bash, so no other shell will do.
    fn bash(&self) -> Result<PathBuf> {
        let mut known = self.bash.lock();
        if let Some(bash) = &*known {
            return Ok(bash.clone());
        }
        let path = self.workspace.env.get("PATH").unwrap_or_default();
        let folders = std::env::split_paths(path).chain(["/bin".into()]);
        let mut candidates = folders.filter(|f| f.is_absolute()).map(|folder| folder.join("bash"));
        let found = candidates.find(|candidate| candidate.is_file());
        Ok(known
            .insert(found.context("commands need bash: install it, or add it to PATH")?)
            .clone())
    }
}

/// A new private folder, removed when the result is dropped.
pub(super) fn temporary_folder(env: &Environment) -> Result<tempfile::TempDir> {
    let parent = env.get("TMPDIR").filter(|path| Path::new(path).is_dir()).unwrap_or("/tmp");
    let private = std::fs::Permissions::from_mode(0o700);
    let made = tempfile::Builder::new().prefix("kit-").permissions(private).tempdir_in(parent);
    made.context("cannot make a temporary folder: set TMPDIR to one that you may write to")
}
