//! How kit and its launchers talk.
//!
//! Over a launcher's socket go a length, some open files, and JSON. The first of the files is a
//! new line, on which the rest of that conversation goes as lines of JSON.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub program: PathBuf,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Exit {
    /// As `wait` gives it.
    pub status: i32,
    /// The child left nothing running.
    pub was_last: bool,
}

/// kit's end of a line.
pub struct Line(tokio::io::Lines<tokio::io::BufReader<tokio::net::UnixStream>>);

/// The launcher's end of a line.
pub struct FarEnd(pub UnixStream);

pub fn open_line(
    mut socket: &UnixStream,
    message: &impl Serialize,
    files: &[OwnedFd],
) -> Result<Line> {
    let (ours, theirs) = UnixStream::pair()?;
    let body = serde_json::to_vec(message)?;
    let length = u32::try_from(body.len())?.to_ne_bytes();
    let mut passed = vec![theirs.as_raw_fd()];
    passed.extend(files.iter().map(AsRawFd::as_raw_fd));
    let (parts, rights) = ([&length, &*body].map(IoSlice::new), ControlMessage::ScmRights(&passed));
    let sent = sendmsg::<()>(socket.as_raw_fd(), &parts, &[rights], MsgFlags::empty(), None)?;
    socket.write_all(body.get(sent.saturating_sub(length.len())..).unwrap_or_default())?;
    ours.set_nonblocking(true)?;
    Ok(Line(tokio::io::BufReader::new(tokio::net::UnixStream::from_std(ours)?).lines()))
}

/// Fails once kit has closed the socket.
pub fn accept_line<T: DeserializeOwned>(
    mut socket: &UnixStream,
) -> Result<(T, FarEnd, Vec<OwnedFd>)> {
    let (mut length, mut space) = ([0; 4], nix::cmsg_space!([RawFd; 4]));
    let mut parts = [IoSliceMut::new(&mut length)];
    let got = recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut space), MsgFlags::empty())?;
    let Some(ControlMessageOwned::ScmRights(passed)) = got.cmsgs()?.next() else {
        anyhow::bail!("kit has gone");
    };
    // SAFETY: the kernel has just made these descriptors, and nothing else knows of them.
    let mut files: Vec<_> = passed.iter().map(|fd| unsafe { OwnedFd::from_raw_fd(*fd) }).collect();
    ensure!(!files.is_empty(), "kit sent no line");
    for file in &files {
        fcntl(file, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    let mut body = vec![0; u32::from_ne_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, FarEnd(files.remove(0).into()), files))
}

impl Line {
    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        Ok(self.0.get_mut().write_all(&encode(message)?).await?)
    }

    /// Loses nothing if it is cancelled.
    pub async fn reply<T: DeserializeOwned>(&mut self) -> Result<T> {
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

impl FarEnd {
    /// If kit has gone, there is nobody left to tell.
    pub fn reply<T: Serialize>(&self, reply: Result<T>) {
        let reply = reply.map_err(|error| format!("{error:#}"));
        let _ = encode(&reply).and_then(|line| (&self.0).write_all(&line));
    }

    /// Ends when kit hangs up.
    pub fn messages<T: DeserializeOwned>(&self) -> impl Iterator<Item = T> {
        BufReader::new(&self.0).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
    }
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
