//! Lua extensions. Each runs in a child of the server, because only a process can be stopped
//! wherever it is stuck. `lua` is the child's side, and all the rest is the server's.

mod child;
mod discover;
mod extension;
mod listen;
mod lua;
mod messages;
pub mod packages;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
pub use discover::{Scope, Source, discover};
pub use extension::Extension;
pub use lua::{API, check_syntax, run_if_asked};
pub use messages::{Command, Service, ToolOffer};
use serde_json::Value;

use super::CommandInfo;
use super::hooks::may_hold_guard;
use crate::workspace::process::{Child, Program};

/// An extension's stored values are in the journal under this prefix, its name and its own key.
pub const STATE_KEY: &str = "extension:";

/// Starts a program through the supervisor.
pub type Spawn<'a> = &'a (dyn Fn(Program) -> Result<Child> + Sync);

/// The session, as an extension sees it.
#[async_trait]
pub trait Host: Sync {
    /// Does what an extension asks. An error is raised in its Lua code.
    async fn serve(&self, extension: &str, service: Service) -> Result<Value>;

    /// Called when an extension's status or widget has changed.
    fn redraw(&self);
}

/// One session's extensions, the project's first. Dropping it ends them.
pub struct Extensions(Vec<Arc<Extension>>);

impl Extensions {
    /// Loads them side by side. One that fails becomes a warning.
    /// `taken` are the built-in commands' names.
    pub async fn start(
        sources: &[Source],
        spawn: Spawn<'_>,
        host: &dyn Host,
        taken: &[&str],
    ) -> (Self, Vec<String>) {
        let loading: Vec<_> = sources.iter().map(|it| Extension::load(it, spawn, host)).collect();
        let (mut loaded, mut warnings) = (Vec::new(), Vec::new());
        let mut claimed: HashSet<_> = taken.iter().map(|name| format!("command /{name}")).collect();
        // The user's come last, and have the first claim to a name.
        for extension in futures::future::join_all(loading).await.into_iter().rev() {
            let mut extension = match extension {
                Ok(extension) => extension,
                Err(error) => {
                    warnings.push(format!("{error:#}"));
                    continue;
                }
            };
            let mut claim = |what: String| {
                let is_free = claimed.insert(what.clone());
                if !is_free {
                    let name = &extension.source.name;
                    warnings.push(format!(
                        "There is already a {what}; rename the one in the extension {name}."
                    ));
                }
                is_free
            };
            extension.offers.tools.retain(|it| claim(format!("tool {}", it.name)));
            extension.offers.commands.retain(|it| claim(format!("command /{}", it.name)));
            extension.offers.shortcuts.retain(|it| claim(format!("shortcut {}", it.key)));
            loaded.insert(0, Arc::new(extension));
        }
        (Self(loaded), warnings)
    }

    /// Whether one of `sources` that looks like a guard did not load.
    pub fn lacks_guard_among(&self, sources: &[Source]) -> bool {
        let has_loaded = |source: &Source| self.0.iter().any(|it| it.source.path == source.path);
        sources.iter().any(|source| !has_loaded(source) && may_hold_guard(&source.path))
    }

    pub fn all(&self) -> &[Arc<Extension>] {
        &self.0
    }

    pub fn tools(&self) -> impl Iterator<Item = (&Arc<Extension>, &ToolOffer)> {
        self.0.iter().flat_map(|it| it.offers.tools.iter().map(move |tool| (it, tool)))
    }

    pub fn command(&self, name: &str) -> Option<(&Extension, &Command)> {
        self.0.iter().find_map(|extension| {
            let command = extension.offers.commands.iter().find(|it| it.name == name)?;
            Some((&**extension, command))
        })
    }

    pub fn commands(&self) -> Vec<CommandInfo> {
        let commands = self.0.iter().flat_map(|extension| &extension.offers.commands);
        let describe = |command: &Command| CommandInfo {
            name: command.name.clone(),
            description: command.description.clone(),
            hint: command.hint.clone(),
            badge: "ext",
        };
        commands.map(describe).collect()
    }
}
