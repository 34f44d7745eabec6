//! The user's terminal: the bytes that are typed, and the signals that concern a program in it.

use std::io::{self, stdin};
use std::os::fd::AsFd;

use futures::stream::{self, BoxStream, SelectAll, StreamExt};
use nix::errno::Errno;
use nix::sys::select::{FdSet, select};
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal::SIGTSTP};
use nix::sys::time::TimeVal;
use nix::unistd::Pid;

/// The number of the signal for a terminal that has closed.
pub const HANG_UP: i32 = libc::SIGHUP;
/// The number of the signal for Ctrl+C.
pub const INTERRUPT: i32 = libc::SIGINT;

/// Reads what has been typed, without waiting: 0 bytes if nothing has. Fails once the terminal has
/// closed.
pub fn read_typed(buffer: &mut [u8]) -> io::Result<usize> {
    if !is_readable(Some(TimeVal::new(0, 0))) {
        return Ok(0);
    }
    match nix::unistd::read(stdin(), buffer) {
        Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
        Err(Errno::EINTR | Errno::EAGAIN) => Ok(0),
        read => Ok(read?),
    }
}

/// Blocks until [`read_typed`] is worth calling. It takes nothing from the terminal.
pub fn wait_for_typing() {
    is_readable(None);
}

/// Also true if a read would fail. It uses `select` because `poll` does not work for terminals on
/// macOS.
fn is_readable(mut timeout: Option<TimeVal>) -> bool {
    let (stdin, mut wanted) = (stdin(), FdSet::new());
    wanted.insert(stdin.as_fd());
    let found = select(None, &mut wanted, None, None, timeout.as_mut());
    !matches!(found, Ok(0) | Err(Errno::EINTR))
}

#[derive(Clone, Copy)]
pub enum Signal {
    Resize,
    Suspend,
    Interrupt,
    /// The program is to end, because of the signal with this number.
    End(i32),
}

pub struct Signals(SelectAll<BoxStream<'static, Signal>>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let ends = [libc::SIGTERM, HANG_UP, libc::SIGQUIT].map(|n| (n, Signal::End(n)));
        let others = [
            (libc::SIGWINCH, Signal::Resize),
            (libc::SIGTSTP, Signal::Suspend),
            (INTERRUPT, Signal::Interrupt),
        ];
        let mut streams = SelectAll::new();
        for (number, meaning) in ends.into_iter().chain(others) {
            let mut caught = tokio::signal::unix::signal(number.into())?;
            streams.push(
                stream::poll_fn(move |cx| caught.poll_recv(cx)).map(move |()| meaning).boxed(),
            );
        }
        Ok(Self(streams))
    }

    pub async fn next(&mut self) -> Signal {
        self.0.select_next_some().await
    }
}

/// Has the signal of a [`Signal::End`] arrive again, for a caller that cannot act on it itself.
pub fn raise(number: i32) -> io::Result<()> {
    Ok(signal::raise(signal::Signal::try_from(number)?)?)
}

/// Stops this job, as Ctrl+Z does in a terminal that is not raw, and returns once it is continued.
pub fn suspend() {
    let action = |handler| SigAction::new(handler, SaFlags::empty(), SigSet::empty());
    // SAFETY: these actions run no code, and the handler put back is the one taken out.
    unsafe {
        let Ok(handler) = signal::sigaction(SIGTSTP, &action(SigHandler::SigIgn)) else { return };
        let _ = signal::kill(Pid::from_raw(0), SIGTSTP);
        // Only a signal to this very thread is sure to have stopped it before the next line.
        let _ = signal::sigaction(SIGTSTP, &action(SigHandler::SigDfl));
        let _ = signal::raise(SIGTSTP);
        let _ = signal::sigaction(SIGTSTP, &handler);
    }
}
