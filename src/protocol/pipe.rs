//! A two-way byte stream, whatever carries it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe::{Receiver, Sender};

pub struct Pipe {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
}

impl Pipe {
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self { reader: Box::new(reader), writer: Box::new(writer) }
    }

    /// The two ends of a pipe inside this process.
    pub fn pair() -> (Self, Self) {
        const CAPACITY: usize = 256 << 10;
        let (near_reader, far_writer) = tokio::io::duplex(CAPACITY);
        let (far_reader, near_writer) = tokio::io::duplex(CAPACITY);
        (Self::new(near_reader, near_writer), Self::new(far_reader, far_writer))
    }

    /// Standard input and output. Pipes and sockets are polled, which saves two threads and a
    /// hand-over per frame; files and terminals cannot be.
    pub fn stdio() -> io::Result<Self> {
        let mut pipe = Self::new(tokio::io::stdin(), tokio::io::stdout());
        if let Some(input) = pollable(io::stdin())? {
            pipe.reader = Box::new(Receiver::from_owned_fd_unchecked(input)?);
        }
        if let Some(output) = pollable(io::stdout())? {
            pipe.writer = Box::new(Sender::from_owned_fd_unchecked(output)?);
        }
        Ok(pipe)
    }
}

fn pollable(stream: impl AsFd) -> io::Result<Option<OwnedFd>> {
    let file = File::from(stream.as_fd().try_clone_to_owned()?);
    let kind = file.metadata()?.file_type();
    if !kind.is_fifo() && !kind.is_socket() {
        return Ok(None);
    }
    fcntl(&file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(Some(file.into()))
}

impl From<tokio::net::UnixStream> for Pipe {
    fn from(stream: tokio::net::UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self::new(reader, writer)
    }
}
