//! The helper processes that children are started through.
//!
//! A launcher is a copy of kit's own program. A session has one for each confinement that it uses,
//! started at the first need. It enters its sandbox once, so that a command costs only a fork and
//! the start of bash. For each child it forks a supervisor, which holds a [`Channel`] to kit. When
//! that closes, even because kit was killed, the supervisor ends the child and all that it started.
//!
//! This file is kit's side. `entry`, `server` and `supervisor` run in the launcher.

mod channel;
mod entry;
mod server;
mod supervisor;

use std::io::pipe;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
pub use channel::{Channel, KitChannel, Request};
pub use entry::{TERMINAL, executable, launch_if_asked, own_image, use_launcher};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use self::channel::Exit;
use crate::workspace::sandbox::Setup;

const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// Once this is dropped, the launcher exits when its last child has ended.
pub struct Launcher {
    socket: UnixStream,
}

/// Dropping it ends the child and all that it started, and so does kit's own death.
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    supervisor: Channel,
    exit: Option<Exit>,
}

impl Launcher {
    pub(super) fn unconfined() -> Result<Self> {
        Self::spawn(entry::UNCONFINED)
    }

    /// The launcher replies on the channel once it has entered the sandbox, or has failed to.
    pub fn confined(setup: &Setup) -> Result<(Self, Channel)> {
        let launcher = Self::spawn(entry::CONFINED)?;
        let channel = Channel::open(&launcher.socket, setup, &[])?;
        Ok((launcher, channel))
    }

    fn spawn(role: &str) -> Result<Self> {
        let program = entry::own_image()?;
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_write_timeout(Some(SEND_TIMEOUT))?;
        let mut command = tokio::process::Command::new(&program);
        command.arg0("kit").arg(role).env_clear().current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self { socket })
    }

    /// A launcher never writes to its socket, so there is nothing to read until it closes.
    pub fn is_alive(&self) -> bool {
        poll(&mut [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(0)
    }

    /// It does not wait for the child to start: if that fails, [`Child::wait`] says why.
    pub(super) fn start(&self, request: &Request) -> Result<Child> {
        let (input, stdin) = pipe()?;
        let (stdout, output) = pipe()?;
        let (stderr, errors) = if request.merges_output {
            (None, output.try_clone()?)
        } else {
            let (stderr, errors) = pipe()?;
            (Some(ChildStderr::from_std(OwnedFd::from(stderr).into())?), errors)
        };
        let streams = [input.into(), output.into(), errors.into()];
        Ok(Child {
            supervisor: Channel::open(&self.socket, request, &streams)?,
            stdin: Some(ChildStdin::from_std(OwnedFd::from(stdin).into())?),
            stdout: Some(ChildStdout::from_std(OwnedFd::from(stdout).into())?),
            stderr,
            exit: None,
        })
    }
}

impl Child {
    /// Closes the child's input, unless that was taken, and waits for the child itself to exit.
    /// What it started may live on.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        self.stdin = None;
        let exit = match self.exit {
            Some(exit) => exit,
            None => self.supervisor.receive().await?,
        };
        self.exit = Some(exit);
        Ok(ExitStatus::from_raw(exit.status))
    }

    /// Waits until nothing that the child started is left.
    pub(super) async fn finished(&mut self) {
        if !self.exit.is_some_and(|exit| exit.was_last) {
            self.supervisor.closed().await;
        }
    }

    /// Ends the child and all that it started.
    pub(super) async fn stop(&mut self) {
        self.supervisor.hang_up().await;
        self.finished().await;
    }
}
