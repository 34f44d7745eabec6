//! kit's side of a launcher. `entry`, `server` and `keeper` are the launcher's own.

mod channel;
mod entry;
mod keeper;
mod server;

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
pub use channel::{FarEnd, Line, Request};
pub use entry::{SHOW, executable, launch_if_asked, own_image, use_launcher};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use self::channel::Exit;
use crate::workspace::sandbox::Setup;

/// Dropping it lets the launcher go, once the children that it started have ended.
pub struct Launcher {
    socket: UnixStream,
}

/// The line to the process that watches over one child. Dropping it ends the child.
pub struct Keeper {
    line: Line,
    exit: Option<Exit>,
}

impl Launcher {
    pub(super) fn unconfined() -> Result<Self> {
        Self::spawn(entry::UNCONFINED)
    }

    /// The line carries the launcher's word that it has entered the sandbox, and later guards.
    pub fn confined(setup: &Setup) -> Result<(Self, Line)> {
        let launcher = Self::spawn(entry::CONFINED)?;
        let line = channel::open_line(&launcher.socket, setup, &[])?;
        Ok((launcher, line))
    }

    fn spawn(role: &str) -> Result<Self> {
        let program = entry::own_image()?;
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_write_timeout(Some(Duration::from_secs(5)))?;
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

    /// `streams` are the child's input, output and errors.
    pub(super) fn start(&self, request: &Request, streams: [OwnedFd; 3]) -> Result<Keeper> {
        let line = channel::open_line(&self.socket, request, &streams);
        Ok(Keeper { line: line.context("kit's launcher does not answer; try again")?, exit: None })
    }
}

impl Keeper {
    /// Waits for the child itself. What it started may live on.
    pub async fn exit(&mut self) -> Result<ExitStatus> {
        let exit = match self.exit {
            Some(exit) => exit,
            None => self.line.reply().await?,
        };
        Ok(ExitStatus::from_raw(self.exit.insert(exit).status))
    }

    /// Waits until nothing that the child started is left.
    pub async fn finished(&mut self) {
        if !self.exit.is_some_and(|exit| exit.was_last) {
            self.line.closed().await;
        }
    }

    /// Ends the child and all that it started.
    pub async fn stop(&mut self) {
        self.line.hang_up().await;
        self.finished().await;
    }
}
