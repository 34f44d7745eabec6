//! Confining commands.
//!
//! A session enters each sandbox once, in a launcher, and every command of that confinement is
//! forked from there. A [`Setup`] says what to enforce: the [`Layout`] of writable folders, which
//! is fixed, and the [`ProtectedPath`]s, which are looked up again before each command. The
//! system's own module enforces it, and a [`Monitor`] makes up for what that cannot.

mod caches;
mod explain;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
mod monitor;
mod protected_paths;
#[cfg(target_os = "macos")]
mod seatbelt;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
pub use explain::explain;
#[cfg(target_os = "linux")]
use linux as system;
pub use monitor::Monitor;
#[cfg(target_os = "macos")]
use seatbelt as system;
use serde::{Deserialize, Serialize};
use system::Backend;
pub use system::enter;
use tempfile::TempDir;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use self::layout::{Layout, Options};
use self::protected_paths::ProtectedPath;
use super::Workspace;
use super::process::launcher::{Channel, Launcher};
use super::process::{Confinement, temporary_folder};
use super::protected::resolved;
use crate::config::Settings;

const START_TIMEOUT: Duration = Duration::from_secs(20);

/// What a launcher needs to confine itself.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    backend: Backend,
    layout: Layout,
    protected: Vec<ProtectedPath>,
}

/// One session's sandboxes: at most one for each confinement.
pub struct Sandboxes {
    workspace: Arc<Workspace>,
    options: parking_lot::Mutex<Options>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Vec<Sandbox>,
    /// For commands that cannot use the usual temporary folder.
    temp_dir: Option<TempDir>,
    reported_gaps: Vec<String>,
}

pub struct Sandbox {
    workspace: Arc<Workspace>,
    confinement: Confinement,
    options: Options,
    setup: Setup,
    pub launcher: Launcher,
    /// Carries new protected paths to the launcher.
    channel: Channel,
    /// Where this sandbox falls short on this system, as clauses for the user.
    gaps: Vec<String>,
}

impl Sandboxes {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, options: parking_lot::Mutex::default(), state: Mutex::default() }
    }

    pub fn configure(&self, settings: &Settings) {
        *self.options.lock() = Options::new(&self.workspace, settings);
    }

    /// Opens the sandbox if need be. Returns the gaps that the user has not been told of.
    pub async fn prepare(&self, confinement: Confinement) -> Result<Option<String>> {
        let state = &mut *self.state.lock().await;
        let sandbox = match state.take(confinement) {
            Some(sandbox) => sandbox,
            None => self.open(confinement, state).await?,
        };
        let mut gaps = sandbox.gaps.clone();
        gaps.retain(|gap| !state.reported_gaps.contains(gap));
        state.reported_gaps.extend(gaps.clone());
        state.open.push(sandbox);
        Ok((!gaps.is_empty()).then(|| format!("In this sandbox, {}.", gaps.join("; "))))
    }

    /// The sandbox, brought up to date with the settings and the disk.
    pub async fn enter(&self, confinement: Confinement) -> Result<MappedMutexGuard<'_, Sandbox>> {
        let mut state = self.state.lock().await;
        // It is off the list while it changes, so that a cancel cannot leave it half done.
        let mut kept = state.take(confinement).filter(|kept| kept.options == *self.options.lock());
        if let Some(sandbox) = &mut kept
            && !sandbox.refresh().await
        {
            tracing::debug!(?confinement, "the sandbox is out of date");
            kept = None;
        }
        let sandbox = match kept {
            Some(sandbox) => sandbox,
            None => self.open(confinement, &mut state).await?,
        };
        Ok(MutexGuard::map(state, |state| state.open.push_mut(sandbox)))
    }

    pub async fn close(&self) {
        *self.state.lock().await = State::default();
    }

    /// Uses the first backend that works here.
    async fn open(&self, confinement: Confinement, state: &mut State) -> Result<Sandbox> {
        let mut failures = Vec::new();
        for backend in Backend::BEST_FIRST {
            let started = Instant::now();
            match self.open_with(backend, confinement, state).await {
                Ok(sandbox) => {
                    sandbox.log_start(started.elapsed());
                    return Ok(sandbox);
                }
                Err(error) => {
                    tracing::debug!(?backend, "sandbox unavailable: {error:#}");
                    failures.push(format!("{backend:?}: {error:#}"));
                }
            }
        }
        bail!("this system offers no sandbox ({})", failures.join("; "))
    }

    async fn open_with(
        &self,
        backend: Backend,
        confinement: Confinement,
        state: &mut State,
    ) -> Result<Sandbox> {
        let (workspace, options) = (self.workspace.clone(), self.options.lock().clone());
        let is_read_only = confinement == Confinement::ReadOnly;
        let temp_dir = if is_read_only || backend.needs_temp_dir() {
            Some(state.temp_dir(&workspace)?)
        } else {
            None
        };
        let layout = Layout::new(&workspace, &options, confinement, temp_dir);
        let protected = protected_paths::find(&workspace, &options, &layout, backend);
        let setup = Setup { backend, layout, protected };
        backend.hide_key_argument();
        let (launcher, mut channel) = Launcher::confined(&setup)?;
        let entered = tokio::time::timeout(START_TIMEOUT, channel.receive());
        let mut gaps: Vec<String> = entered.await.context("it did not start")??;
        if !is_read_only && !setup.layout.is_writable(&resolved(&workspace.cwd)) {
            gaps.push(explain::HOME_IS_READ_ONLY.into());
        }
        Ok(Sandbox { workspace, confinement, options, setup, launcher, channel, gaps })
    }
}

impl State {
    fn take(&mut self, confinement: Confinement) -> Option<Sandbox> {
        let index = self.open.iter().position(|open| open.confinement == confinement)?;
        Some(self.open.swap_remove(index))
    }

    fn temp_dir(&mut self, workspace: &Workspace) -> Result<PathBuf> {
        let folder = match self.temp_dir.take() {
            Some(folder) if folder.path().is_dir() => folder,
            _ => temporary_folder(&workspace.env)?,
        };
        Ok(resolved(self.temp_dir.insert(folder).path()))
    }
}

impl Sandbox {
    /// What commands should have as `TMPDIR`, if not the user's.
    pub fn temp_dir(&self) -> Option<&Path> {
        self.setup.layout.temp_dir.as_deref()
    }

    pub fn monitor(&self, script: &str) -> Monitor {
        Monitor::new(&self.workspace, &self.setup, script)
    }

    /// Protects what has appeared or been replaced since the last command. Returns false if this
    /// sandbox cannot, and a new one is needed.
    async fn refresh(&mut self) -> bool {
        let Setup { layout, backend, protected } = &mut self.setup;
        if !self.launcher.is_alive() || !layout.is_current() {
            return false;
        }
        let found = protected_paths::find(&self.workspace, &self.options, layout, *backend);
        if found == *protected {
            return true;
        }
        *protected = found;
        self.channel.send(protected).await.is_ok() && self.channel.receive::<()>().await.is_ok()
    }

    fn log_start(&self, elapsed: Duration) {
        let Setup { backend, layout, protected } = &self.setup;
        let paths = |hidden: bool| -> Vec<&PathBuf> {
            let kept = protected.iter().filter(|it| it.is_hidden() == hidden && it.target.exists());
            kept.map(|it| &it.target.path).collect()
        };
        tracing::debug!(
            ?backend,
            ?elapsed,
            online = layout.online,
            writable = ?Vec::from_iter(layout.writable.iter().map(|it| &it.path)),
            read_only = ?paths(false),
            hidden = ?paths(true),
            gaps = ?self.gaps,
            "sandbox ready"
        );
    }
}
