//! The folders outside the workspace that ordinary builds write to: temporary folders and caches.

use std::fs;
use std::path::PathBuf;

use crate::base::Environment;

const TEMPORARY: [&str; 2] = ["/tmp", "/dev/shm"];

/// Each row has a build tool (empty for any), the variable that moves its folder, that folder's
/// default in the home folder, and the caches in it (empty for all of it). A folder that also holds
/// programs or settings is never opened as a whole.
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

/// A tool cannot create its own cache in a read-only home folder. So a missing one is created here,
/// if the tool is installed and has a network to fill it from.
pub fn folders(env: &Environment, online: bool) -> Vec<PathBuf> {
    let named = FOLDER_VARIABLES.iter().filter_map(|variable| env.get(variable));
    let mut all: Vec<PathBuf> = TEMPORARY.into_iter().chain(named).map(PathBuf::from).collect();
    all.retain(|path| path.is_absolute());
    for (tool, variable, default, caches) in CACHES {
        let moved = env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = moved.unwrap_or_else(|| env.home().join(default));
        let is_wanted =
            || tool.is_empty() || (online && which::which_in(tool, env.get("PATH"), "/").is_ok());
        for cache in *caches {
            // Going through the components drops the slash that joining an empty name leaves.
            let cache: PathBuf = folder.join(cache).components().collect();
            if cache.is_dir() || (is_wanted() && fs::create_dir_all(&cache).is_ok()) {
                all.push(cache);
            }
        }
    }
    all
}
