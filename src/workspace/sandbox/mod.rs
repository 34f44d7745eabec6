//! Confining commands. A session enters each sandbox once, in a launcher, and every command of
//! that confinement is forked from there.

mod explain;
mod guards;
#[cfg(target_os = "linux")]
mod linux;
mod monitor;
mod plan;
#[cfg(target_os = "macos")]
mod seatbelt;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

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

use self::guards::Guard;
use self::plan::{Options, Plan};
use super::Workspace;
use super::process::launcher::{Channel, Launcher};
use super::process::{Confinement, temporary_folder};
use super::protected::resolved;
use crate::config::Settings;

/// What a launcher needs to confine itself.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    backend: Backend,
    plan: Plan,
    guards: Vec<Guard>,
}

/// One session's sandboxes.
pub struct Sandboxes {
    workspace: Arc<Workspace>,
    options: parking_lot::Mutex<Options>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Vec<Sandbox>,
    /// For commands that cannot use the usual temporary folder.
    scratch: Option<TempDir>,
    gaps_told: Vec<String>,
}

pub struct Sandbox {
    workspace: Arc<Workspace>,
    confinement: Confinement,
    options: Options,
    setup: Setup,
    pub launcher: Launcher,
    channel: Channel,
    gaps: Vec<String>,
}

impl Sandboxes {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, options: parking_lot::Mutex::default(), state: Mutex::default() }
    }

    pub fn configure(&self, settings: &Settings) {
        *self.options.lock() = Options::new(&self.workspace, settings);
    }

    /// Returns the gaps that the user has not been told of.
    pub async fn prepare(&self, confinement: Confinement) -> Result<Option<String>> {
        let state = &mut *self.state.lock().await;
        let sandbox = match state.take(confinement) {
            Some(sandbox) => sandbox,
            None => self.open(confinement, state).await?,
        };
        let untold = sandbox.gaps.iter().filter(|gap| !state.gaps_told.contains(gap));
        let untold: Vec<String> = untold.cloned().collect();
        state.gaps_told.extend(untold.clone());
        state.open.push(sandbox);
        Ok((!untold.is_empty()).then(|| format!("In this sandbox, {}.", untold.join("; "))))
    }

    /// The sandbox, brought up to date with the settings and the disk.
    pub async fn enter(&self, confinement: Confinement) -> Result<MappedMutexGuard<'_, Sandbox>> {
        let mut state = self.state.lock().await;
        // It is off the list while it changes, so that a cancel cannot leave it half done.
        let mut kept = state.take(confinement).filter(|kept| kept.options == *self.options.lock());
        if let Some(sandbox) = &mut kept
            && !sandbox.refresh().await
        {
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

    async fn open(&self, confinement: Confinement, state: &mut State) -> Result<Sandbox> {
        let mut failures = Vec::new();
        for backend in Backend::BEST_FIRST {
            match self.open_with(backend, confinement, state).await {
                Ok(sandbox) => return Ok(sandbox),
                Err(error) => failures.push(format!("{backend:?}: {error:#}")),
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
        let needs_scratch = confinement == Confinement::ReadOnly || backend.needs_scratch();
        let scratch = needs_scratch.then(|| state.scratch(&workspace)).transpose()?;
        let plan = Plan::new(&workspace, &options, confinement, scratch);
        let setup =
            Setup { backend, guards: guards::find(&workspace, &options, &plan, backend), plan };
        backend.shield_kit();
        let (launcher, mut channel) = Launcher::confined(&setup)?;
        let entered = tokio::time::timeout(Duration::from_secs(20), channel.receive());
        let mut gaps: Vec<String> = entered.await.context("it did not start")??;
        let is_home = || !setup.plan.is_writable(&resolved(&workspace.cwd));
        if confinement != Confinement::ReadOnly && is_home() {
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

    fn scratch(&mut self, workspace: &Workspace) -> Result<PathBuf> {
        let scratch = match self.scratch.take().filter(|scratch| scratch.path().is_dir()) {
            Some(scratch) => scratch,
            None => temporary_folder(&workspace.env)?,
        };
        Ok(resolved(self.scratch.insert(scratch).path()))
    }
}

impl Sandbox {
    /// What commands should have as `TMPDIR`, if not the user's.
    pub fn temp_dir(&self) -> Option<&Path> {
        self.setup.plan.scratch.as_deref()
    }

    pub fn monitor(&self, script: &str) -> Monitor {
        Monitor::new(&self.workspace, &self.setup, script)
    }

    /// Guards what has appeared or been replaced since the last command. If this sandbox cannot,
    /// it takes a new one.
    async fn refresh(&mut self) -> bool {
        if !self.launcher.is_alive() || !self.setup.plan.is_current() {
            return false;
        }
        let Setup { plan, backend, .. } = &self.setup;
        let guards = guards::find(&self.workspace, &self.options, plan, *backend);
        if guards == self.setup.guards {
            return true;
        }
        self.setup.guards = guards;
        self.channel.send(&self.setup.guards).await.is_ok()
            && self.channel.receive::<()>().await.is_ok()
    }
}
