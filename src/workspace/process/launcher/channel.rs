//! How kit and its launchers talk.
//!
//! A launcher's socket carries nothing but open files. The first of each set is a new socket, the
//! channel, on which a request and its replies go as lines of JSON.

use std::io::{self, BufRead, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use crate::base::Environment;

/// Room for a channel and a child's three streams.
const FILES_SPACE: usize = rustix::cmsg_space!(ScmRights(4));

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
    /// Passes a new channel and `files` over a launcher's socket, and sends `request` on the channel.
    pub(super) fn open(
        socket: &UnixStream,
        request: &impl Serialize,
        files: &[OwnedFd],
    ) -> Result<Self> {
        const NO_ANSWER: &str = "kit's launcher does not answer; try again";
        let (mut ours, theirs) = UnixStream::pair()?;
        ours.set_write_timeout(socket.write_timeout()?)?;
        let passed: Vec<_> =
            [theirs.as_fd()].into_iter().chain(files.iter().map(AsFd::as_fd)).collect();
        let mut space = [MaybeUninit::uninit(); FILES_SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&passed));
        // Files can travel only with some data.
        sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())
            .context(NO_ANSWER)?;
        // With this copy open, a long write would not notice the launcher's death.
        drop(theirs);
        ours.write_all(&encode(request)?).context(NO_ANSWER)?;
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
    /// Waits for the next channel and its files. Fails once kit has closed the socket.
    pub(super) fn accept(socket: &UnixStream) -> Result<(Self, Vec<OwnedFd>)> {
        let mut space = [MaybeUninit::uninit(); FILES_SPACE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
        let Some(RecvAncillaryMessage::ScmRights(mut passed)) = control.drain().next() else {
            bail!("kit has gone");
        };
        let channel = passed.next().context("kit sent no channel")?;
        let files: Vec<_> = passed.collect();
        for file in files.iter().chain([&channel]) {
            fcntl_setfd(file, FdFlags::CLOEXEC)?;
        }
        Ok((Self(channel.into()), files))
    }

    /// Waits for kit's next request. kit sends no other before it has the reply.
    pub fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        let line = io::BufReader::new(&self.0).lines().next().context("kit has gone")?;
        Ok(serde_json::from_str(&line?)?)
    }

    /// A failure to send is ignored: kit has gone, and there is nobody left to tell.
    pub fn reply<T: Serialize>(&self, reply: Result<T>) {
        let reply = reply.map_err(|error| format!("{error:#}"));
        let _ = encode(&reply).and_then(|line| (&self.0).write_all(&line));
    }
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
