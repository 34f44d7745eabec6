//! The prompts of a session, which run one at a time, first come, first served.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Queue {
    /// Held by the prompt that runs. Tokio hands it on in the order that it was asked for.
    running: tokio::sync::Mutex<()>,
    /// Each is replaced once it has been cancelled, so that later prompts are not affected.
    cancel_all: Mutex<CancellationToken>,
    cancel_waiting: Mutex<CancellationToken>,
    waiting: AtomicUsize,
}

/// A prompt's place in the queue.
pub struct Ticket {
    /// Ends the prompt, whether it waits or runs.
    pub cancel: CancellationToken,
    cancel_waiting: CancellationToken,
}

/// The next prompt starts when this is dropped.
pub type Running<'a> = tokio::sync::MutexGuard<'a, ()>;

impl Queue {
    pub fn ticket(&self) -> Ticket {
        Ticket {
            cancel: self.cancel_all.lock().child_token(),
            cancel_waiting: self.cancel_waiting.lock().clone(),
        }
    }

    /// Waits for the prompts ahead. `None` if the ticket was cancelled meanwhile.
    pub async fn wait(&self, ticket: &Ticket) -> Option<Running<'_>> {
        self.waiting.fetch_add(1, Ordering::Relaxed);
        let running = tokio::select! {
            biased;
            () = ticket.cancel.cancelled() => None,
            () = ticket.cancel_waiting.cancelled() => None,
            running = self.running.lock() => Some(running),
        };
        self.waiting.fetch_sub(1, Ordering::Relaxed);
        running
    }

    /// Cancels the running prompt and those that wait.
    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancel_all.lock()).cancel();
    }

    /// Cancels the prompts that wait, and says how many there were.
    pub fn clear(&self) -> usize {
        std::mem::take(&mut *self.cancel_waiting.lock()).cancel();
        self.waiting.load(Ordering::Relaxed)
    }

    /// Cancels every prompt, now and later, and waits for the running one to end.
    pub async fn close(&self) -> Running<'_> {
        self.cancel_all.lock().cancel();
        self.running.lock().await
    }
}
