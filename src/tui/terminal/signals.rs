//! The signals that concern the terminal.

use std::io;

use futures::stream::{self, BoxStream, SelectAll, StreamExt};
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal::SIGTSTP};
use nix::unistd::Pid;

#[derive(Clone, Copy)]
pub enum Signal {
    Resize,
    Suspend,
    Interrupt,
    End(i32),
}

pub struct Signals(SelectAll<BoxStream<'static, Signal>>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let ends = [libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT].map(|n| (n, Signal::End(n)));
        let others = [
            (libc::SIGWINCH, Signal::Resize),
            (libc::SIGTSTP, Signal::Suspend),
            (libc::SIGINT, Signal::Interrupt),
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

pub fn raise(number: i32) -> nix::Result<()> {
    signal::raise(signal::Signal::try_from(number)?)
}

/// Stops this job, as Ctrl+Z does in a terminal that is not raw, and returns once it is continued.
pub fn stop() {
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
