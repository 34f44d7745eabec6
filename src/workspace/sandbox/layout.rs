//! Where a sandbox's commands may write. It is fixed when the sandbox is entered.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{caches, protected_paths};
use crate::base::Environment;
use crate::config::Settings;
use crate::platform::files::{FileId, create_private_dir};
use crate::workspace::git::Repository;
use crate::workspace::process::Confinement;
use crate::workspace::protected::resolved;
use crate::workspace::{Workspace, protected};

/// What the settings say about a sandbox. It is resolved when they are loaded, so that no command
/// can sway it by making a link.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    roots: Vec<PathBuf>,
    granted: Vec<PathBuf>,
    pub config_file: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Layout {
    pub online: bool,
    /// Sorted, so that a folder comes before those inside it.
    pub writable: Vec<TrackedPath>,
    /// Read-only even if it lies in a writable folder. Folders inside it can still be writable.
    pub home: PathBuf,
    /// What `sandbox-write` names. Sockets there can be reached, and naming a protected path
    /// exactly lifts its protection.
    pub granted: Vec<PathBuf>,
    /// The workspace's own folders.
    pub roots: Vec<PathBuf>,
    /// Those that held the roots when the sandbox was entered.
    pub repositories: Vec<Repository>,
    /// A private folder that takes the place of the user's `TMPDIR`.
    pub temp_dir: Option<PathBuf>,
}

/// A path, and which file is there. A mount or a rule holds on to the file, not to its name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TrackedPath {
    pub path: PathBuf,
    file: Option<FileId>,
}

impl Options {
    pub fn new(workspace: &Workspace, settings: &Settings) -> Self {
        let absolute = |path| workspace.env.absolute(path, &workspace.cwd);
        Self {
            roots: protected::roots(workspace),
            granted: settings.sandbox_write.iter().map(absolute).collect(),
            config_file: settings.config.as_ref().map(absolute),
        }
    }
}

impl Layout {
    pub fn new(
        workspace: &Workspace,
        options: &Options,
        confinement: Confinement,
        temp_dir: Option<PathBuf>,
    ) -> Self {
        let (env, home) = (&workspace.env, resolved(&workspace.env.home()));
        let online = confinement == Confinement::Workspace { online: true };
        let mut layout = Self { online, home, temp_dir, ..Self::default() };
        if confinement == Confinement::ReadOnly {
            layout.set_writable(layout.temp_dir.clone());
        } else {
            layout.allow_workspace(env, options);
            layout.create_kit_folders(workspace);
        }
        layout
    }

    fn allow_workspace(&mut self, env: &Environment, options: &Options) {
        self.roots = options.roots.clone();
        self.repositories = self.repositories_now().collect();
        let verified = self.repositories.iter().filter(|repository| repository.is_verified);
        let mut writable: Vec<_> = verified.map(|repository| repository.common.clone()).collect();
        writable.extend(self.roots.iter().chain(&self.temp_dir).cloned());

        // First suppose that all are writable, to learn which links a command could have made.
        let shared = caches::folders(env, self.online);
        let all = [&*writable, &shared, &options.granted].concat();
        self.set_writable(all.iter().map(|path| resolved(path)));
        self.granted = self.resolve_trusted(&options.granted);
        let mut others = BTreeSet::from_iter(self.resolve_trusted(&shared));
        others.retain(|path| *path != self.home && path.parent().is_some());
        others.extend(self.granted.iter().cloned());

        self.set_writable(writable.clone());
        for path in others {
            // A needless mount would keep commands from removing or replacing it.
            if !self.is_writable(&path) {
                writable.push(path);
                self.set_writable(writable.clone());
            }
        }
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        let innermost = self.writable.iter().rfind(|it| path.starts_with(&it.path));
        innermost.is_some_and(|it| !path.starts_with(&self.home) || it.path.starts_with(&self.home))
    }

    /// The repositories that hold the roots at this moment.
    pub fn repositories_now(&self) -> impl Iterator<Item = Repository> {
        self.roots.iter().filter_map(|root| Repository::at(root, &self.home))
    }

    /// Whether no writable folder has been made, removed or replaced since.
    pub fn is_current(&self) -> bool {
        self.writable.iter().all(|it| it.file == identify(&it.path))
    }

    fn set_writable(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.writable = BTreeSet::from_iter(paths).into_iter().map(TrackedPath::new).collect();
    }

    /// Leaves out a path that goes through a link in a writable folder: it could lead anywhere.
    fn resolve_trusted(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let is_suspect = |step: &Path| {
            step.is_symlink()
                && step.parent().is_some_and(|folder| self.is_writable(&resolved(folder)))
        };
        paths.iter().filter(|path| !path.ancestors().any(is_suspect)).map(|p| resolved(p)).collect()
    }

    /// Only what exists can be protected, and a command must not be the one to create these.
    fn create_kit_folders(&self, workspace: &Workspace) {
        for folder in protected_paths::kit_folders(workspace) {
            if self.is_writable(&resolved(&folder)) {
                let _ = create_private_dir(&folder);
            }
        }
    }
}

impl TrackedPath {
    pub fn new(path: PathBuf) -> Self {
        Self { file: identify(&path), path }
    }

    pub fn exists(&self) -> bool {
        self.file.is_some()
    }
}

fn identify(path: &Path) -> Option<FileId> {
    fs::symlink_metadata(path).ok().map(|metadata| FileId::of(&metadata))
}
