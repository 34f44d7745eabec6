//! This process's standard streams.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub fn async_input() -> io::Result<Box<dyn AsyncRead + Send + Unpin>> {
    Ok(match InheritedPipe::new(io::stdin())? {
        Some(pipe) => Box::new(pipe),
        None => Box::new(tokio::io::stdin()),
    })
}

pub fn async_output() -> io::Result<Box<dyn AsyncWrite + Send + Unpin>> {
    Ok(match InheritedPipe::new(io::stdout())? {
        Some(pipe) => Box::new(pipe),
        None => Box::new(tokio::io::stdout()),
    })
}

/// Standard output without the standard library's line buffer.
pub fn unbuffered_output() -> io::Result<File> {
    duplicate(io::stdout())
}

/// Returns standard input and output for the caller's sole use. From then on, other code in this
/// process reads nothing from the standard streams, and what it writes to them is discarded.
pub fn take_over() -> io::Result<(File, File)> {
    let taken = (duplicate(io::stdin())?, duplicate(io::stdout())?);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    dup2_stderr(&null)?;
    Ok(taken)
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// A pipe or socket that the runtime waits on itself, which saves each message a trip through
/// another thread.
///
/// It is not made non-blocking. That flag is shared with every process that holds the same end,
/// and a killed kit could not put it back. So each read and write first asks whether it would wait.
struct InheritedPipe(AsyncFd<File>);

impl InheritedPipe {
    /// `None` for a file or a terminal, which the runtime cannot wait on.
    fn new(stream: impl AsFd) -> io::Result<Option<Self>> {
        let file = duplicate(stream)?;
        let kind = file.metadata()?.file_type();
        if !kind.is_fifo() && !kind.is_socket() {
            return Ok(None);
        }
        // SAFETY: the file owns its descriptor, and is never swapped for another.
        Ok(Some(Self(unsafe { AsyncFd::register(file) }?)))
    }

    /// The file, if it is ready just now for a read or a write.
    fn if_ready(&self, events: PollFlags) -> io::Result<&File> {
        loop {
            match poll(&mut [PollFd::new(self.0.as_fd(), events)], PollTimeout::ZERO) {
                Ok(0) => return Err(ErrorKind::WouldBlock.into()),
                Ok(_) => return Ok(self.0.get_ref()),
                Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl AsyncRead for InheritedPipe {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            let mut readiness = ready!(self.0.poll_read_ready(context))?;
            let space = buffer.initialize_unfilled();
            if let Ok(read) = readiness.try_io(|_| self.if_ready(PollFlags::POLLIN)?.read(space)) {
                return Poll::Ready(read.map(|count| buffer.advance(count)));
            }
        }
    }
}

impl AsyncWrite for InheritedPipe {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        // A pipe that is ready is sure to have room for this much, but not for more.
        let part = &bytes[..bytes.len().min(libc::PIPE_BUF)];
        loop {
            let mut readiness = ready!(self.0.poll_write_ready(context))?;
            if let Ok(sent) = readiness.try_io(|_| self.if_ready(PollFlags::POLLOUT)?.write(part)) {
                return Poll::Ready(sent);
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
