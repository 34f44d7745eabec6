//! Programs that kit talks to, such as hooks and MCP servers.

use std::collections::BTreeMap;
use std::io::pipe;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::launcher::{Keeper, Launcher, Request};
use crate::base::Environment;

/// A program of the user's choosing, such as a hook or an MCP server. It runs unconfined.
#[derive(Default)]
pub struct Program {
    pub argv: Vec<String>,
    /// Added to the session's environment.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

/// Dropping it ends the child and all that it started, and so does kit's own death.
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    keeper: Keeper,
}

/// Starts `program` with exactly `env`, its three streams piped.
pub fn spawn(program: Program, env: &Environment) -> Result<Child> {
    let request = program.request(env)?;
    Child::start(|streams| Launcher::unconfined()?.start(&request, streams))
}

impl Program {
    pub(super) fn request(self, env: &Environment) -> Result<Request> {
        let inherited = env.iter().map(|(name, value)| (name.into(), value.into()));
        let env: BTreeMap<String, String> = inherited.chain(self.env).collect();
        let cwd = std::path::absolute(self.cwd.unwrap_or_else(|| ".".into()))?;
        let name = self.argv.first().context("the command is empty")?;
        let path = env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        let program = which::which_in(name, Some(path), &cwd).ok().with_context(|| {
            format!("cannot run `{name}`: it was not found, or is not executable")
        })?;
        // Some programs find their own files from the name that they were started by.
        let mut argv = self.argv;
        argv[0] = program.to_string_lossy().into_owned();
        Ok(Request { program, argv, env, cwd })
    }
}

impl Child {
    pub(super) fn start(start: impl FnOnce([OwnedFd; 3]) -> Result<Keeper>) -> Result<Self> {
        let ((input, stdin), (stdout, output), (stderr, errors)) = (pipe()?, pipe()?, pipe()?);
        Ok(Self {
            keeper: start([input.into(), output.into(), errors.into()])?,
            stdin: Some(ChildStdin::from_std(OwnedFd::from(stdin).into())?),
            stdout: Some(ChildStdout::from_std(OwnedFd::from(stdout).into())?),
            stderr: Some(ChildStderr::from_std(OwnedFd::from(stderr).into())?),
        })
    }

    /// Closes the child's input, unless that was taken, and waits for it to exit.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        self.stdin = None;
        self.keeper.exit().await
    }
}
