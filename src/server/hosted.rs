//! An open session, its clients, and the prompts that wait their turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::audience::Audience;
use super::options;
use crate::agent::{Frontend, Live, Opening, Session};
use crate::config::Config;
use crate::journal::Journal;
use crate::protocol::messages::Activity;

/// Zed drops a command list that follows the reply to `session/new` too closely.
const ADVERTISING_DELAY: Duration = Duration::from_millis(100);

pub struct Hosted {
    pub number: u32,
    pub session: Arc<Session>,
    pub audience: Arc<Audience>,
    pub queue: Queue,
    /// Those that run or wait. Each is a task, since it may outlive its client.
    pub prompts: TaskTracker,
    pub has_been_prompted: AtomicBool,
    /// Nobody needed it when the server last looked.
    pub was_idle: AtomicBool,
    closed: CancellationToken,
}

impl Hosted {
    pub fn open(
        number: u32,
        opening: Opening,
        config: Config,
        journal: Journal,
    ) -> Result<Arc<Self>> {
        let audience = Arc::new(Audience::new(&journal));
        let session = Session::open(opening, config, journal, audience.clone(), audience.clone())?;
        let _ = audience.session.set(Arc::downgrade(&session));
        Ok(Arc::new(Self {
            number,
            session,
            audience,
            queue: Queue::default(),
            prompts: TaskTracker::new(),
            has_been_prompted: false.into(),
            was_idle: false.into(),
            closed: CancellationToken::new(),
        }))
    }

    /// Once the client has its reply: loads the project, and says which commands and models there are,
    /// and how full the window is.
    pub fn advertise_soon(self: &Arc<Self>) {
        let (hosted, has_history) = (self.clone(), self.session.title().is_some());
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(ADVERTISING_DELAY).await;
            let Self { session, audience, .. } = &*hosted;
            let offered = audience.options(session);
            // The first prompt reports a setup that fails.
            let _ = session.project.setup().await;
            audience.live(Live::CommandsChanged);
            if !session.project.is_unattended() {
                *audience.discovered.lock() = session.project.models().discover().await;
            }
            if audience.options(session) != offered {
                audience.live(Live::OptionsChanged);
            }
            if has_history
                && audience.activity() == Activity::Idle
                && let Some(model) = options::current_model(session, &audience.discovered.lock())
            {
                session.show_usage(model.context, None);
            }
        }));
    }

    /// Running and queued prompts are answered `cancelled` first.
    pub async fn close(&self) {
        self.closed.cancel();
        self.queue.running.lock().cancel();
        let _no_turn = self.queue.floor.lock().await;
        self.session.close().await;
    }
}

#[derive(Default)]
pub struct Queue {
    /// First come, first served.
    floor: tokio::sync::Mutex<()>,
    running: Mutex<CancellationToken>,
    waiting: Mutex<CancellationToken>,
    length: AtomicUsize,
}

pub struct Ticket {
    pub cancel: CancellationToken,
    unqueue: CancellationToken,
}

impl Queue {
    pub fn ticket(&self) -> Ticket {
        Ticket { cancel: self.running.lock().child_token(), unqueue: self.waiting.lock().clone() }
    }

    /// Waits for the turns ahead. `None` if the ticket was cancelled meanwhile.
    pub async fn wait(&self, ticket: &Ticket) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        self.length.fetch_add(1, Ordering::Relaxed);
        let floor = tokio::select! {
            biased;
            () = ticket.cancel.cancelled() => None,
            () = ticket.unqueue.cancelled() => None,
            floor = self.floor.lock() => Some(floor),
        };
        self.length.fetch_sub(1, Ordering::Relaxed);
        floor
    }

    pub fn cancel_all(&self) {
        std::mem::take(&mut *self.running.lock()).cancel();
    }

    /// Leaves the running turn alone, and says how many were waiting.
    pub fn clear(&self) -> usize {
        std::mem::take(&mut *self.waiting.lock()).cancel();
        self.length.load(Ordering::Relaxed)
    }
}
