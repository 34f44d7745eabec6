//! One running shell command: its output, its deadline and its end.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Confinement;
use super::capture::{Capture, Unshown};
use super::launcher::Keeper;
use super::shells::Shell;
use crate::workspace::sandbox::{self, Watch};

/// How long what a shell leaves behind has to finish, before it counts as a job.
const SETTLE: Duration = Duration::from_millis(100);
/// A process that even SIGKILL does not end must not hold up the turn.
const GIVE_UP: Duration = Duration::from_secs(2);

pub struct Script {
    pub text: String,
    pub confinement: Confinement,
    pub timeout: Option<Duration>,
    pub background: bool,
    /// The most output to hand back at once.
    pub max_bytes: usize,
}

/// Dropping it stops the command.
pub struct Command {
    shared: Arc<Shared>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    Stopped,
    /// It could not start, or its keeper was lost.
    Failed(String),
}

struct Shared {
    script: Script,
    started: std::time::Instant,
    capture: Mutex<Capture>,
    unshown: Mutex<Unshown>,
    notes: Mutex<Vec<String>>,
    /// Also marked as changed by new output.
    state: watch::Sender<State>,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    /// The shell's own.
    ending: Option<Ending>,
    /// Nothing that the shell started is left.
    finished: bool,
    has_survivors: bool,
}

impl Command {
    /// The future supervises the command, and must be run. It gives the notes that came too late
    /// for a command that was dropped.
    pub(super) fn new(
        script: Script,
        Shell { keeper, output }: Shell,
        watch: Watch,
        storage: PathBuf,
        stop: CancellationToken,
    ) -> Result<(Self, impl Future<Output = Vec<String>>)> {
        let output = pipe::Receiver::from_owned_fd(output.into())?;
        let shared = Arc::new(Shared {
            started: std::time::Instant::now(),
            capture: Mutex::new(Capture::new(script.max_bytes, storage)),
            notes: Mutex::new(Vec::from_iter(watch.hidden_note.clone())),
            unshown: Mutex::default(),
            state: watch::Sender::default(),
            script,
            stop,
        });
        let command = Self { shared: shared.clone() };
        Ok((command, async move {
            let drained = CancellationToken::new();
            tokio::select! {
                biased;
                () = shared.collect(output, &drained) => {}
                () = shared.supervise(keeper, watch, &drained) => {}
            }
            Arc::into_inner(shared).map(|shared| shared.notes.into_inner()).unwrap_or_default()
        }))
    }

    pub fn text(&self) -> &str {
        &self.shared.script.text
    }

    /// Waits for the shell, though not for what it left running.
    pub async fn ended(&self) -> Ending {
        self.until(|state| state.ending.is_some()).await;
        self.ending().unwrap_or(Ending::Stopped)
    }

    pub fn ending(&self) -> Option<Ending> {
        self.shared.state.borrow().ending.clone()
    }

    pub fn age(&self) -> Duration {
        self.shared.started.elapsed()
    }

    pub fn is_finished(&self) -> bool {
        self.shared.state.borrow().finished
    }

    pub fn outlived_its_shell(&self) -> bool {
        self.shared.state.borrow().has_survivors
    }

    pub fn finished(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.shared.state.subscribe();
        async move { drop(state.wait_for(|state| state.finished).await) }
    }

    /// Waits until there is output to take, or none can come.
    pub async fn news(&self) {
        self.until(|state| state.finished || !self.shared.capture.lock().is_empty()).await
    }

    pub fn stop(&self) {
        self.shared.stop.cancel();
    }

    pub fn was_stopped(&self) -> bool {
        self.shared.stop.is_cancelled()
    }

    /// The output since the last call, and what the sandbox has to say about it.
    pub fn take_output(&self) -> (String, Vec<String>) {
        let (output, script) = (self.shared.capture.lock().take(), &self.shared.script);
        let failed = self.ending().is_some_and(|ending| !ending.is_success());
        let mut notes = std::mem::take(&mut *self.shared.notes.lock());
        notes.extend(sandbox::explain(script.confinement, &output, failed));
        (output, notes)
    }

    /// What the user has not been shown yet.
    pub fn take_unshown(&self) -> String {
        self.shared.unshown.lock().take(self.ending().is_none())
    }

    async fn until(&self, holds: impl FnMut(&State) -> bool) {
        let _ = self.shared.state.subscribe().wait_for(holds).await;
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    /// Never returns, since a command can outlive its output.
    async fn collect(&self, mut output: pipe::Receiver, drained: &CancellationToken) {
        let mut chunk = Vec::with_capacity(64 << 10);
        while let Ok(1..) = output.read_buf(&mut chunk).await {
            self.capture.lock().push(&chunk);
            self.unshown.lock().push(&chunk);
            self.state.send_modify(|_| {});
            if chunk.len() >= 4096 {
                // A flood must not delay a cancel.
                tokio::task::yield_now().await;
            }
            chunk.clear();
        }
        drained.cancel();
        std::future::pending().await
    }

    async fn supervise(&self, mut keeper: Keeper, watch: Watch, drained: &CancellationToken) {
        let limit = self.script.timeout.unwrap_or(Duration::MAX);
        let ending = tokio::select! {
            biased;
            exit = keeper.exit() => {
                exit.map_or_else(|error| Ending::Failed(format!("{error:#}")), Ending::Exited)
            }
            () = self.stop.cancelled() => Ending::Stopped,
            () = watch.alarm() => Ending::Stopped,
            () = sleep(limit) => Ending::TimedOut(limit),
        };
        let has_survivors = match ending {
            Ending::Exited(_) => timeout(SETTLE, keeper.finished()).await.is_err(),
            _ => {
                let _ = timeout(GIVE_UP, keeper.stop()).await;
                false
            }
        };
        if !has_survivors {
            let _ = timeout(SETTLE, drained.cancelled()).await;
        }
        self.notes.lock().extend(watch.sweep(self.script.background));
        self.state.send_replace(State {
            ending: Some(ending),
            finished: !has_survivors,
            has_survivors,
        });
        if has_survivors {
            let must_stop = tokio::select! {
                biased;
                () = keeper.finished() => false,
                () = self.stop.cancelled() => true,
                () = watch.alarm() => true,
            };
            if must_stop {
                let _ = timeout(GIVE_UP, keeper.stop()).await;
            }
            let _ = timeout(SETTLE, drained.cancelled()).await;
            self.notes.lock().extend(watch.sweep(true));
            self.state.send_modify(|state| state.finished = true);
        }
    }
}

impl Ending {
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Exited(status) => status.code(),
            _ => None,
        }
    }

    pub fn is_success(&self) -> bool {
        self.code() == Some(0)
    }
}

/// Completes "The command …".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => match (status.code(), status.signal().map(Signal::try_from)) {
                (Some(code), _) => write!(f, "exited with code {code}"),
                (_, Some(Ok(signal))) => write!(f, "was killed by {signal}"),
                _ => write!(f, "was killed by a signal"),
            },
            Self::TimedOut(limit) => write!(f, "timed out after {} s", limit.as_secs_f64()),
            Self::Stopped => write!(f, "was stopped"),
            Self::Failed(reason) => write!(f, "failed: {reason}"),
        }
    }
}
