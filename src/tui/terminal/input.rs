//! Reading the terminal. Only [`Input::next`] takes bytes from it, and only while it is polled, so
//! a program that borrows the terminal shares no key with kit.

use tokio::task::JoinHandle;

use super::decode::{Decoder, TerminalEvent};
use crate::platform::terminal;

#[derive(Default)]
pub struct Input {
    decoder: Decoder,
    /// Ends when there is something to read. The runtime could tell as well, but not while the
    /// agent keeps it busy.
    watch: Option<JoinHandle<()>>,
}

impl Input {
    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> TerminalEvent {
        loop {
            if let Some(event) = self.decoder.pop() {
                return event;
            }
            let mut bytes = [0; 4096];
            let Ok(count) = terminal::read_typed(&mut bytes) else {
                return TerminalEvent::Ended(terminal::HANG_UP);
            };
            if count > 0 {
                self.decoder.push(&bytes[..count]);
            } else if let Some(escape) = self.decoder.pause() {
                return escape;
            } else {
                let watch = || tokio::task::spawn_blocking(terminal::wait_for_typing);
                let _ = self.watch.get_or_insert_with(watch).await;
                self.watch = None;
            }
        }
    }

    pub fn has_more(&self) -> bool {
        !self.decoder.is_empty()
    }
}
