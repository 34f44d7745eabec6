//! Where a sandbox's commands may write. It is fixed when the sandbox is entered.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::git::Repository;
use crate::base::Environment;
use crate::base::files::create_private_dir;
use crate::config::Settings;
use crate::workspace::process::Confinement;
use crate::workspace::{Workspace, protected};

const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// A build tool, the variable that moves its folder, that folder, and the caches in it. Never the
/// whole of a folder that also holds programs or settings.
const CACHES: &[(&str, &str, &str, &[&str])] = &[
    ("bash", "XDG_CACHE_HOME", ".cache", &[""]),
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

/// Variables that name a folder for build products outright.
const BUILD_FOLDERS: [&str; 5] =
    ["CARGO_TARGET_DIR", "GOCACHE", "GOMODCACHE", "CCACHE_DIR", "UV_CACHE_DIR"];

/// The settings that shape a sandbox.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    pub granted: Vec<PathBuf>,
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
    identity: Option<Identity>,
}

/// Inode numbers are reused at once, so the time of birth counts too.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    born: Option<SystemTime>,
}

impl Options {
    pub fn new(workspace: &Workspace, settings: &Settings) -> Self {
        let absolute = |path| workspace.env.absolute(path, &workspace.cwd);
        Self {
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
        let mut writable = Vec::from_iter(plan.scratch.clone());
        if confinement != Confinement::ReadOnly {
            plan.roots = protected::roots(workspace);
            plan.repositories = plan.repositories_now().collect();
            plan.granted = options.granted.iter().map(|path| resolved(path)).collect();
            let shared = TEMPORARY.into_iter().chain(env.get("TMPDIR")).map(PathBuf::from);
            let shared = shared.chain(caches(env)).filter(|path| path.is_absolute());
            writable.extend(shared.map(|path| resolved(&path)).filter(|path| *path != plan.home));
            writable.retain(|path| path.parent().is_some());
            let genuine = plan.repositories.iter().filter(|repository| repository.is_genuine);
            writable.extend(genuine.map(|repository| repository.common.clone()));
            writable.extend(plan.roots.iter().chain(&plan.granted).cloned());
        }
        writable.sort();
        writable.dedup();
        plan.writable = writable.into_iter().map(Place::new).collect();
        plan.make_own_folders(workspace);
        plan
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
        self.writable.iter().all(|place| place.identity == Identity::of(&place.path))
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
        Self { identity: Identity::of(&path), path }
    }

    pub fn exists(&self) -> bool {
        self.identity.is_some()
    }
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::symlink_metadata(path).ok()?;
        let changed = || metadata.modified().ok().filter(|_| metadata.is_file());
        Some(Self { inode: metadata.ino(), born: metadata.created().ok().or_else(changed) })
    }
}

/// `path` without links, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.into(),
    })
}

/// A tool cannot make its own cache in a read-only home, so that is done for those installed.
fn caches(env: &Environment) -> Vec<PathBuf> {
    let mut all: Vec<PathBuf> =
        BUILD_FOLDERS.iter().flat_map(|v| env.get(v)).map(From::from).collect();
    for (tool, variable, default, caches) in CACHES {
        let moved = env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = moved.unwrap_or_else(|| env.home().join(default));
        let is_installed = || which::which_in(tool, env.get("PATH"), "/").is_ok();
        for cache in caches.iter().map(|cache| folder.join(cache)) {
            if cache.is_dir() || (is_installed() && fs::create_dir_all(&cache).is_ok()) {
                all.push(cache);
            }
        }
    }
    all
}
