//! Where a sandbox's commands may write. It is fixed when the sandbox is entered.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::Environment;
use crate::config::Settings;
use crate::platform::files::{FileId, create_private_dir};
use crate::workspace::git::Repository;
use crate::workspace::process::Confinement;
use crate::workspace::protected::resolved;
use crate::workspace::{Workspace, protected};

const TEMPORARY: [&str; 2] = ["/tmp", "/dev/shm"];

/// A build tool (or any), the variable that moves its folder, that folder, and the caches in it.
/// Never the whole of a folder that also holds programs or settings.
const CACHES: &[(&str, &str, &str, &[&str])] = &[
    ("", "XDG_CACHE_HOME", ".cache", &[""]),
    ("xcrun", "", "Library/Caches", &[""]),
    ("cargo", "CARGO_HOME", ".cargo", &["registry", "git"]),
    ("npm", "npm_config_cache", ".npm", &[""]),
    ("pnpm", "PNPM_HOME", ".local/share/pnpm", &["store"]),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", &[""]),
    ("bun", "BUN_INSTALL", ".bun", &["install/cache"]),
    ("go", "GOPATH", "go", &["pkg"]),
    ("mvn", "", ".m2", &["repository"]),
    ("gradle", "GRADLE_USER_HOME", ".gradle", &["caches", "daemon", "native", "wrapper", ".tmp"]),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", &[""]),
];

/// Variables that name a folder for temporary files or build products outright.
const FOLDER_VARIABLES: [&str; 6] =
    ["TMPDIR", "CARGO_TARGET_DIR", "GOCACHE", "GOMODCACHE", "CCACHE_DIR", "UV_CACHE_DIR"];

/// What shapes a sandbox, taken before any command could have a say.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    roots: Vec<PathBuf>,
    granted: Vec<PathBuf>,
    pub config_file: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub online: bool,
    /// Outermost first.
    pub writable: Vec<Place>,
    /// Read-only even inside a writable folder, but for the writable ones inside it.
    pub home: PathBuf,
    /// What `sandbox-write` names: its sockets are open too, and no guard on the very path holds.
    pub granted: Vec<PathBuf>,
    /// The workspace's own folders.
    pub roots: Vec<PathBuf>,
    pub repositories: Vec<Repository>,
    pub scratch: Option<PathBuf>,
}

/// A path, and which file is there. A mount or a rule holds on to the file, not to its name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub path: PathBuf,
    identity: Option<FileId>,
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

impl Plan {
    pub fn new(
        workspace: &Workspace,
        options: &Options,
        confinement: Confinement,
        scratch: Option<PathBuf>,
    ) -> Self {
        let (env, home) = (&workspace.env, resolved(&workspace.env.home()));
        let mut plan = Self {
            online: confinement == Confinement::Workspace { online: true },
            writable: Vec::new(),
            granted: Vec::new(),
            roots: Vec::new(),
            repositories: Vec::new(),
            home,
            scratch,
        };
        if confinement == Confinement::ReadOnly {
            plan.allow(plan.scratch.clone());
        } else {
            plan.open_workspace(env, options);
            plan.make_own_folders(workspace);
        }
        plan
    }

    fn open_workspace(&mut self, env: &Environment, options: &Options) {
        self.roots = options.roots.clone();
        self.repositories = self.repositories_now().collect();
        let genuine = self.repositories.iter().filter(|repository| repository.is_genuine);
        let mut writable: Vec<_> = genuine.map(|repository| repository.common.clone()).collect();
        writable.extend(self.roots.iter().chain(&self.scratch).cloned());

        // At its most generous first, to learn which links a command could have made.
        let shared = shared_folders(env, self.online);
        self.allow([&*writable, &shared, &options.granted].concat().iter().map(|p| resolved(p)));
        self.granted = self.resolve_trusted(&options.granted);
        let mut others = BTreeSet::from_iter(self.resolve_trusted(&shared));
        others.retain(|path| *path != self.home && path.parent().is_some());
        others.extend(self.granted.iter().cloned());

        self.allow(writable.clone());
        for path in others {
            // A needless mount would keep commands from removing or replacing it.
            if !self.is_writable(&path) {
                writable.push(path);
                self.allow(writable.clone());
            }
        }
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        let innermost = self.writable.iter().rfind(|place| path.starts_with(&place.path));
        innermost.is_some_and(|place| {
            !path.starts_with(&self.home) || place.path.starts_with(&self.home)
        })
    }

    pub fn repositories_now(&self) -> impl Iterator<Item = Repository> {
        self.roots.iter().filter_map(|root| Repository::at(root, &self.home))
    }

    /// Whether no writable folder has been made, removed or replaced since.
    pub fn is_current(&self) -> bool {
        self.writable.iter().all(|place| place.identity == identify(&place.path))
    }

    fn allow(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.writable = BTreeSet::from_iter(paths).into_iter().map(Place::new).collect();
    }

    /// Leaves out a path that goes through a link in a writable folder: it could lead anywhere.
    fn resolve_trusted(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let is_suspect = |step: &Path| {
            step.is_symlink()
                && step.parent().is_some_and(|folder| self.is_writable(&resolved(folder)))
        };
        paths.iter().filter(|path| !path.ancestors().any(is_suspect)).map(|p| resolved(p)).collect()
    }

    /// Only what exists can be guarded, and a command must not be the one to make these.
    fn make_own_folders(&self, workspace: &Workspace) {
        for folder in super::guards::own_folders(workspace) {
            if self.is_writable(&resolved(&folder)) {
                let _ = create_private_dir(&folder);
            }
        }
    }
}

impl Place {
    pub fn new(path: PathBuf) -> Self {
        Self { identity: identify(&path), path }
    }

    pub fn exists(&self) -> bool {
        self.identity.is_some()
    }
}

fn identify(path: &Path) -> Option<FileId> {
    fs::symlink_metadata(path).ok().map(|metadata| FileId::of(&metadata))
}

/// The temporary folders and the caches. A tool cannot make its own cache in a read-only home, so
/// that is done here, if it could have a use for one.
fn shared_folders(env: &Environment, online: bool) -> Vec<PathBuf> {
    let named = FOLDER_VARIABLES.iter().filter_map(|variable| env.get(variable));
    let mut all: Vec<PathBuf> = TEMPORARY.into_iter().chain(named).map(PathBuf::from).collect();
    all.retain(|path| path.is_absolute());
    for (tool, variable, default, caches) in CACHES {
        let moved = env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = moved.unwrap_or_else(|| env.home().join(default));
        let is_wanted =
            || tool.is_empty() || (online && which::which_in(tool, env.get("PATH"), "/").is_ok());
        for cache in caches.iter().map(|cache| PathBuf::from_iter(folder.join(cache).components()))
        {
            if cache.is_dir() || (is_wanted() && fs::create_dir_all(&cache).is_ok()) {
                all.push(cache);
            }
        }
    }
    all
}
