//! One running shell command: its output, its deadline and its end.
//!
//! A task reads the output and waits for the processes. [`Command`] is the handle that tools hold.
//! A command has *ended* when its shell has, and is *finished* when all that it started has.

use std::fmt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStdout;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::capture::{Capture, LiveOutput};
use super::launcher::Child;
use super::{Confinement, Processes};
use crate::platform::process::fatal_signal;
use crate::workspace::sandbox::{self, Monitor};

/// How long the processes that a shell leaves behind have to exit, before they count as a job.
const LINGER_TIMEOUT: Duration = Duration::from_millis(100);
/// How long to wait for the last of the output. Some other process may hold the pipe open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
/// A process that even SIGKILL does not end must not hold up the turn.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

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
pub enum ExitReason {
    Exited(ExitStatus),
    TimedOut(Duration),
    Stopped,
    /// It could not start, or its supervisor was lost.
    Failed(String),
}

/// What the handle and the task share.
struct Shared {
    script: Script,
    started: Instant,
    capture: Mutex<Capture>,
    live: Mutex<LiveOutput>,
    /// What the sandbox has to tell the model about this command.
    notes: Mutex<Vec<String>>,
    /// New output also wakes those who wait on this.
    state: watch::Sender<State>,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    /// How the shell ended, once it has.
    exit_reason: Option<ExitReason>,
    finished: bool,
    outlived_its_shell: bool,
}

impl Command {
    /// Starts the command's task. That can outlast the tool call, so it is outside the call's span.
    pub(super) fn new(
        script: Script,
        mut shell: Child,
        monitor: Monitor,
        processes: &Processes,
    ) -> Self {
        // The script is not logged, for it may hold a secret.
        let Script { confinement, timeout, background, .. } = &script;
        tracing::debug!(?confinement, ?timeout, background, "command started");
        let shared = Arc::new(Shared {
            started: Instant::now(),
            capture: Mutex::new(Capture::new(
                script.max_bytes,
                processes.workspace.storage.clone(),
            )),
            notes: Mutex::new(Vec::from_iter(monitor.hidden_note.clone())),
            live: Mutex::default(),
            state: watch::Sender::default(),
            script,
            stop: processes.closing.child_token(),
        });
        let command = Self { shared: shared.clone() };
        let notify = processes.jobs.notify.clone();
        processes.commands.spawn(async move {
            let (output, drained) = (shell.stdout.take(), CancellationToken::new());
            tokio::select! {
                biased;
                () = shared.collect(output, &drained) => {}
                () = shared.supervise(shell, monitor, &drained) => {}
            }
            // If the handle is gone, nobody else will pass the last notes on to the model.
            if let Some(shared) = Arc::into_inner(shared) {
                shared.notes.into_inner().into_iter().for_each(&*notify);
            }
        });
        command
    }

    pub fn text(&self) -> &str {
        &self.shared.script.text
    }

    /// Waits for the shell, though not for what it left running.
    pub async fn ended(&self) -> ExitReason {
        self.until(|state| state.exit_reason.is_some()).await;
        self.exit_reason().unwrap_or(ExitReason::Stopped)
    }

    pub fn exit_reason(&self) -> Option<ExitReason> {
        self.shared.state.borrow().exit_reason.clone()
    }

    pub fn age(&self) -> Duration {
        self.shared.started.elapsed()
    }

    pub fn is_finished(&self) -> bool {
        self.shared.state.borrow().finished
    }

    pub fn outlived_its_shell(&self) -> bool {
        self.shared.state.borrow().outlived_its_shell
    }

    pub fn finished(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.shared.state.subscribe();
        async move { drop(state.wait_for(|state| state.finished).await) }
    }

    /// Waits until there is output to take, or none can come.
    pub async fn wait_for_output(&self) {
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
        let failed = self.exit_reason().is_some_and(|reason| !reason.is_success());
        let mut notes = std::mem::take(&mut *self.shared.notes.lock());
        notes.extend(sandbox::explain(script.confinement, &output, failed));
        (output, notes)
    }

    /// What the user has not been shown yet.
    pub fn take_live_output(&self) -> String {
        self.shared.live.lock().take(self.exit_reason().is_none())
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
    /// Reads the output to its end, and then cancels `drained`. It never returns, since a command
    /// can close its output and run on.
    async fn collect(&self, mut output: Option<ChildStdout>, drained: &CancellationToken) {
        let mut chunk = Vec::with_capacity(64 << 10);
        while let Some(output) = &mut output
            && let Ok(1..) = output.read_buf(&mut chunk).await
        {
            self.capture.lock().push(&chunk);
            self.live.lock().push(&chunk);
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

    /// Returns when the command is finished.
    async fn supervise(&self, mut shell: Child, monitor: Monitor, drained: &CancellationToken) {
        let reason = self.wait_for_shell(&mut shell, &monitor).await;
        let outlived_its_shell = if matches!(reason, ExitReason::Exited(_)) {
            timeout(LINGER_TIMEOUT, shell.finished()).await.is_err()
        } else {
            let _ = timeout(STOP_TIMEOUT, shell.stop()).await;
            false
        };
        let finished = !outlived_its_shell;
        if finished {
            let _ = timeout(DRAIN_TIMEOUT, drained.cancelled()).await;
        }
        self.notes.lock().extend(monitor.move_forbidden_files(self.script.background));
        self.state.send_replace(State { exit_reason: Some(reason), finished, outlived_its_shell });
        if finished {
            return;
        }

        let must_stop = tokio::select! {
            biased;
            () = shell.finished() => false,
            () = self.stop.cancelled() => true,
            () = monitor.violation() => true,
        };
        if must_stop {
            let _ = timeout(STOP_TIMEOUT, shell.stop()).await;
        }
        let _ = timeout(DRAIN_TIMEOUT, drained.cancelled()).await;
        self.notes.lock().extend(monitor.move_forbidden_files(true));
        self.state.send_modify(|state| state.finished = true);
    }

    /// Waits until the shell exits, or there is a reason to stop it.
    async fn wait_for_shell(&self, shell: &mut Child, monitor: &Monitor) -> ExitReason {
        let limit = self.script.timeout.unwrap_or(Duration::MAX);
        tokio::select! {
            biased;
            exit = shell.wait() => match exit {
                Ok(status) => ExitReason::Exited(status),
                Err(error) => ExitReason::Failed(format!("{error:#}")),
            },
            () = self.stop.cancelled() => ExitReason::Stopped,
            () = monitor.violation() => ExitReason::Stopped,
            () = sleep(limit) => ExitReason::TimedOut(limit),
        }
    }
}

impl ExitReason {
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
impl fmt::Display for ExitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => match (status.code(), fatal_signal(*status)) {
                (Some(code), _) => write!(f, "exited with code {code}"),
                (_, Some(signal)) => write!(f, "was killed by {signal}"),
                _ => write!(f, "was killed by a signal"),
            },
            Self::TimedOut(limit) => write!(f, "timed out after {} s", limit.as_secs_f64()),
            Self::Stopped => write!(f, "was stopped"),
            Self::Failed(reason) => write!(f, "failed: {reason}"),
        }
    }
}
