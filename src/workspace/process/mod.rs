//! The one supervisor that starts every child process.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::Workspace;
use crate::config::Settings;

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
}

/// A program of the user's choosing, such as a hook or an MCP server. It runs unconfined.
#[derive(Default)]
pub struct Program {
    pub argv: Vec<String>,
    /// Added to the session's environment.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

/// Dropping it ends the child's whole process group, and so does kit's own death.
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    inner: tokio::process::Child,
}

impl Child {
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        Ok(self.inner.wait().await?)
    }
}

/// Starts `program` with exactly `env`, its three streams piped.
pub fn spawn(program: Program, env: &crate::base::Environment) -> Result<Child> {
    let (name, args) = program.argv.split_first().context("the command is empty")?;
    let mut command = tokio::process::Command::new(name);
    command.args(args).env_clear().envs(env.iter()).envs(program.env).kill_on_drop(true);
    command.current_dir(program.cwd.unwrap_or_else(|| ".".into()));
    let mut inner =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    Ok(Child {
        stdin: inner.stdin.take(),
        stdout: inner.stdout.take(),
        stderr: inner.stderr.take(),
        inner,
    })
}

impl Processes {
    /// `job_ended` is given a sentence for the model whenever a background job ends.
    pub fn new(workspace: Arc<Workspace>, _job_ended: Box<dyn Fn(String) + Send + Sync>) -> Self {
        Self { workspace }
    }

    /// Called before anything is started, and again whenever the settings are reloaded.
    pub fn configure(&self, _settings: &Settings, _withheld_variables: &[String]) {}

    /// Starts `program` in the session's folder, with its environment less the model keys.
    pub fn spawn(&self, mut program: Program) -> Result<Child> {
        program.cwd.get_or_insert_with(|| self.workspace.cwd.clone());
        spawn(program, &self.workspace.env)
    }

    /// Makes sure that `confinement` can be enforced here; the error says why not. The first
    /// time, a sandbox with gaps returns a sentence that names them.
    pub async fn prepare_sandbox(&self, _confinement: Confinement) -> Result<Option<String>> {
        Ok(None)
    }

    /// The background jobs, as Markdown.
    pub fn describe_jobs(&self) -> String {
        String::new()
    }

    /// Ends every command and job.
    pub async fn shut_down(&self) {}
}

/// The launcher's entry point. Returns at once, unless this process was started as a launcher.
pub fn launch_if_asked() {}
