//! Finds a checkout's git folders, and what in them makes git run programs.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::protected::resolved;
use crate::base::files::{project_root, read_text};

/// Submodules' names may hold slashes, and they have submodules of their own.
const MAX_DEPTH: usize = 8;

/// The settings of one worktree alone. git takes an empty file for none.
pub const WORKTREE_CONFIG: &str = "config.worktree";
/// It leads git to the config and hooks of another folder.
pub const COMMON_DIR: &str = "commondir";

/// What decides which programs git runs. None of it need exist.
#[derive(Default)]
pub struct Controls {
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
    pub is_genuine: bool,
}

impl Repository {
    /// The one that holds `folder`, unless that is the home folder's.
    pub fn at(folder: &Path, home: &Path) -> Option<Self> {
        let checkout = Some(project_root(folder)).filter(|top| !home.starts_with(top))?;
        let marker = checkout.join(".git");
        let found = |common, is_genuine| Self { checkout: checkout.into(), common, is_genuine };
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

    pub fn controls(&self) -> Controls {
        let mut controls = Controls::default();
        add_controls(&self.common, Some(&self.checkout), 0, &mut controls);
        controls
    }
}

impl Controls {
    pub fn into_paths(self) -> impl Iterator<Item = PathBuf> {
        self.hooks.into_iter().chain(self.files)
    }
}

fn add_controls(folder: &Path, checkout: Option<&Path>, depth: usize, all: &mut Controls) {
    let inside = |folder: &Path, all: &mut Controls| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            add_controls(&entry.path(), None, depth + 1, all);
        }
    };
    if depth > MAX_DEPTH {
        return;
    }
    if depth > 0 && !folder.join("HEAD").exists() {
        return inside(folder, all);
    }
    all.hooks.push(folder.join("hooks"));
    all.files.extend(["config", WORKTREE_CONFIG, COMMON_DIR].map(|name| folder.join(name)));
    let config = Config::of(folder);
    all.files.extend(config.values("path").map(|included| resolved(&folder.join(included))));
    if let Some(checkout) = checkout.map(PathBuf::from).or_else(|| config.checkout()) {
        let hooks = config.values("hookspath").map(|hooks| resolved(&checkout.join(hooks)));
        all.hooks.extend(hooks.filter(|hooks| !checkout.starts_with(hooks)));
        all.files.extend(
            Some(checkout.join(".git")).filter(|marker| marker != folder && marker.exists()),
        );
    }
    inside(&folder.join("worktrees"), all);
    inside(&folder.join("modules"), all);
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

fn follow(base: &Path, written: &str) -> Option<PathBuf> {
    fs::canonicalize(base.join(written.trim())).ok()
}
