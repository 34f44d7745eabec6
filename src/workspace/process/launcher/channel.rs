//! How kit and its launchers talk.
//!
//! Each request goes over the launcher's socket as a length, some open files, and JSON. The first
//! of the files is a new socket, the channel, on which that conversation goes on as lines of JSON.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use crate::base::Environment;

/// A child to start.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub program: PathBuf,
    pub argv: Vec<String>,
    pub env: Environment,
    pub cwd: PathBuf,
    /// Its errors go to the same pipe as its output, so that they keep their order.
    #[serde(skip)]
    pub merges_output: bool,
}

/// A supervisor's report of its child's exit.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Exit {
    /// The raw status that `wait` gave.
    pub status: i32,
    /// The child left nothing running.
    pub was_last: bool,
}

/// kit's channel to a launcher or a supervisor.
pub struct Channel(tokio::io::Lines<tokio::io::BufReader<tokio::net::UnixStream>>);

/// The other end: a launcher's or a supervisor's channel to kit.
pub struct KitChannel(pub UnixStream);

impl Channel {
    /// Sends `request` and `files` over a launcher's socket.
    pub(super) fn open(
        mut socket: &UnixStream,
        request: &impl Serialize,
        files: &[OwnedFd],
    ) -> Result<Self> {
        const NO_ANSWER: &str = "kit's launcher does not answer; try again";
        let (ours, theirs) = UnixStream::pair()?;
        let body = serde_json::to_vec(request)?;
        let length = u32::try_from(body.len())?.to_ne_bytes();
        let mut passed = vec![theirs.as_raw_fd()];
        passed.extend(files.iter().map(AsRawFd::as_raw_fd));
        let parts = [&length, &*body].map(IoSlice::new);
        let rights = [ControlMessage::ScmRights(&passed)];
        let sent = sendmsg::<()>(socket.as_raw_fd(), &parts, &rights, MsgFlags::empty(), None)
            .context(NO_ANSWER)?;
        let unsent = body.get(sent.saturating_sub(length.len())..).unwrap_or_default();
        socket.write_all(unsent).context(NO_ANSWER)?;
        ours.set_nonblocking(true)?;
        Ok(Self(tokio::io::BufReader::new(tokio::net::UnixStream::from_std(ours)?).lines()))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        Ok(self.0.get_mut().write_all(&encode(message)?).await?)
    }

    /// The next reply. Dropping the future loses nothing.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let line = self.0.next_line().await.ok().flatten().context("kit's launcher was killed")?;
        serde_json::from_str::<Result<T, String>>(&line)?.map_err(anyhow::Error::msg)
    }

    pub(super) async fn hang_up(&mut self) {
        let _ = self.0.get_mut().shutdown().await;
    }

    pub(super) async fn closed(&mut self) {
        while let Ok(Some(_)) = self.0.next_line().await {}
    }
}

impl KitChannel {
    /// Waits for the next request, its channel and its files. Fails once kit has closed the socket.
    pub(super) fn accept<T: DeserializeOwned>(
        mut socket: &UnixStream,
    ) -> Result<(T, Self, Vec<OwnedFd>)> {
        let (mut length, mut space) = ([0; 4], nix::cmsg_space!([RawFd; 4]));
        let mut parts = [IoSliceMut::new(&mut length)];
        let received =
            recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut space), MsgFlags::empty())?;
        let Some(ControlMessageOwned::ScmRights(passed)) = received.cmsgs()?.next() else {
            bail!("kit has gone");
        };
        // SAFETY: the kernel has just made these descriptors, and nothing else knows of them.
        let own = |fd: &RawFd| unsafe { OwnedFd::from_raw_fd(*fd) };
        let mut files: Vec<_> = passed.iter().map(own).collect();
        ensure!(!files.is_empty(), "kit sent no channel");
        for file in &files {
            fcntl(file, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        let mut body = vec![0; u32::from_ne_bytes(length) as usize];
        socket.read_exact(&mut body)?;
        Ok((serde_json::from_slice(&body)?, Self(files.remove(0).into()), files))
    }

    /// A failure to send is ignored: kit has gone, and there is nobody left to tell.
    pub fn reply<T: Serialize>(&self, reply: Result<T>) {
        let reply = reply.map_err(|error| format!("{error:#}"));
        let _ = encode(&reply).and_then(|line| (&self.0).write_all(&line));
    }

    /// What kit sends, until it hangs up.
    #[cfg(target_os = "linux")]
    pub fn messages<T: DeserializeOwned>(&self) -> impl Iterator<Item = T> {
        let lines = io::BufRead::lines(io::BufReader::new(&self.0));
        lines.map_while(|line| serde_json::from_str(&line.ok()?).ok())
    }
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
