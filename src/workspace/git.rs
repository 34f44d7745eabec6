//! Finds a checkout's git folders, and what in them makes git run programs.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::protected::resolved;
use crate::base::files::{project_root, read_text};

/// How deep to look for submodules, whose names may hold slashes and which can nest.
const MAX_DEPTH: usize = 8;

/// The settings of one worktree alone. git takes an empty file for none.
pub const WORKTREE_CONFIG: &str = "config.worktree";
/// A file that leads git to the config and hooks of another folder.
pub const COMMON_DIR: &str = "commondir";

/// The folders and files that decide which programs git runs. None of them need exist.
#[derive(Default)]
pub struct HooksAndConfig {
    pub hooks: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    checkout: PathBuf,
    /// Holds the objects and refs, so a commit writes here.
    pub common: PathBuf,
    /// A command could have written a `.git` file that names any folder. It is believed only if
    /// that folder points back, as a worktree's and a submodule's do.
    pub is_verified: bool,
}

impl Repository {
    /// The repository that holds `folder`. One that takes in the home folder does not count.
    pub fn at(folder: &Path, home: &Path) -> Option<Self> {
        let checkout = Some(project_root(folder)).filter(|top| !home.starts_with(top))?;
        let marker = checkout.join(".git");
        let found = |common, is_verified| Self { checkout: checkout.into(), common, is_verified };
        if marker.is_dir() {
            return Some(found(resolved(&marker), !marker.is_symlink()));
        }
        let own = follow(checkout, read(&marker)?.strip_prefix("gitdir:")?)?;
        let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"));
        Some(match (read(&own.join("gitdir")), worktrees.and_then(Path::parent)) {
            (Some(back), Some(common)) => found(common.into(), follow(&own, &back) == Some(marker)),
            _ => found(own.clone(), Config::of(&own).checkout().as_deref() == Some(checkout)),
        })
    }

    pub fn hooks_and_config(&self) -> HooksAndConfig {
        let mut all = HooksAndConfig::default();
        collect(&self.common, Some(&self.checkout), 0, &mut all);
        all
    }
}

impl HooksAndConfig {
    pub fn into_paths(self) -> impl Iterator<Item = PathBuf> {
        self.hooks.into_iter().chain(self.files)
    }
}

/// Adds the hooks and config of a git folder, and of its worktrees and submodules.
fn collect(folder: &Path, checkout: Option<&Path>, depth: usize, all: &mut HooksAndConfig) {
    let collect_children = |folder: &Path, all: &mut HooksAndConfig| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            collect(&entry.path(), None, depth + 1, all);
        }
    };
    if depth > MAX_DEPTH {
        return;
    }
    if depth > 0 && !folder.join("HEAD").exists() {
        return collect_children(folder, all);
    }
    all.hooks.push(folder.join("hooks"));
    all.files.extend(["config", WORKTREE_CONFIG, COMMON_DIR].map(|name| folder.join(name)));
    let config = Config::of(folder);
    all.files.extend(config.values("path").map(|included| resolved(&folder.join(included))));
    if let Some(checkout) = checkout.map(PathBuf::from).or_else(|| config.checkout()) {
        let hooks = config.values("hookspath").map(|hooks| resolved(&checkout.join(hooks)));
        all.hooks.extend(hooks.filter(|hooks| !checkout.starts_with(hooks)));
        // A `.git` file could be pointed at another git folder.
        let marker = checkout.join(".git");
        if marker != folder && marker.exists() {
            all.files.push(marker);
        }
    }
    collect_children(&folder.join("worktrees"), all);
    collect_children(&folder.join("modules"), all);
}

/// A git folder's settings, read as git itself writes them.
struct Config<'a> {
    folder: &'a Path,
    text: String,
}

impl<'a> Config<'a> {
    fn of(folder: &'a Path) -> Self {
        Self { folder, text: read(&folder.join("config")).unwrap_or_default() }
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        let pairs = self.text.lines().filter_map(|line| line.split_once('='));
        let named = pairs.filter(move |(name, _)| name.trim().eq_ignore_ascii_case(key));
        named.map(|(_, value)| value.trim().trim_matches('"')).filter(|value| !value.is_empty())
    }

    fn checkout(&self) -> Option<PathBuf> {
        follow(self.folder, self.values("worktree").last()?)
    }
}

fn read(path: &Path) -> Option<String> {
    read_text(path).ok().flatten()
}

/// The real path of one that git wrote in a file, if it exists.
fn follow(base: &Path, written: &str) -> Option<PathBuf> {
    fs::canonicalize(base.join(written.trim())).ok()
}
