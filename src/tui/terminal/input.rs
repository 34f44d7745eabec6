//! Reading the terminal. Only [`Input::next`] takes bytes from it, and only while it is polled, so
//! a program that borrows the terminal shares no key with kit.

use std::io::stdin;
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::sys::select::{FdSet, select};
use nix::sys::time::TimeVal;
use tokio::task::JoinHandle;

use super::decode::{Decoder, Event};

#[derive(Default)]
pub struct Input {
    decoder: Decoder,
    /// Ends when there is something to read. The runtime could tell as well, but not while the
    /// agent keeps it busy.
    watch: Option<JoinHandle<bool>>,
}

impl Input {
    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Event {
        loop {
            if let Some(event) = self.decoder.pop() {
                return event;
            }
            if is_readable(Some(TimeVal::new(0, 0))) {
                let mut bytes = [0; 4096];
                match nix::unistd::read(stdin(), &mut bytes) {
                    Ok(count @ 1..) => self.decoder.push(bytes.split_at(count).0),
                    Err(Errno::EINTR | Errno::EAGAIN) => {}
                    _ => return Event::Ended(libc::SIGHUP),
                }
            } else if let Some(escape) = self.decoder.pause() {
                return escape;
            } else {
                let watch = || tokio::task::spawn_blocking(|| is_readable(None));
                let _ = self.watch.get_or_insert_with(watch).await;
                self.watch = None;
            }
        }
    }

    pub fn has_more(&self) -> bool {
        !self.decoder.is_empty()
    }
}

/// Also if reading would fail. On macOS, `poll` does not work for terminals.
fn is_readable(mut patience: Option<TimeVal>) -> bool {
    let (stdin, mut wanted) = (stdin(), FdSet::new());
    wanted.insert(stdin.as_fd());
    let found = select(None, &mut wanted, None, None, patience.as_mut());
    !matches!(found, Ok(0) | Err(Errno::EINTR))
}
