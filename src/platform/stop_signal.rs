//! A request to stop, from Ctrl+C or from whatever manages this process.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct StopSignal {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignal {
    /// From now on, a request to stop no longer ends the process.
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    /// Catches only the first request of each kind. A second ends the process, even if it is stuck.
    pub fn catch_once() -> io::Result<Self> {
        let caught = Self::catch()?;
        for number in [libc::SIGINT, libc::SIGTERM] {
            // SAFETY: this only reads the installed action, and puts it back with one more flag.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(number, std::ptr::null(), &mut action);
                action.sa_flags |= libc::SA_RESETHAND;
                libc::sigaction(number, &action, std::ptr::null_mut());
            }
        }
        Ok(caught)
    }

    /// Waits for the next request. Dropping the future loses none.
    pub async fn recv(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}
