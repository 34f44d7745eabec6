//! Finds a checkout's git folders, and what in them makes git run programs.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::files::{project_root, read_text};
use crate::workspace::protected::GIT_CONTROLS;

/// Submodules' names may hold slashes, and they have submodules of their own.
const MAX_DEPTH: usize = 8;

pub struct Repository {
    checkout: PathBuf,
    /// Holds the objects and refs, so a commit writes here.
    pub common: PathBuf,
}

impl Repository {
    /// The one that holds `folder`, unless that is the home folder's.
    pub fn at(folder: &Path, home: &Path) -> Option<Self> {
        let checkout = Some(project_root(folder)).filter(|top| !home.starts_with(top))?;
        let marker = checkout.join(".git");
        let common = match fs::symlink_metadata(&marker).ok()?.is_dir() {
            true => marker,
            false => linked_folder(checkout)?,
        };
        Some(Self { checkout: checkout.into(), common })
    }

    pub fn controls(&self) -> Vec<PathBuf> {
        let mut controls = Vec::new();
        add_controls(&self.common, 0, &mut controls);
        controls.extend(setting(&self.common, "hookspath").map(|path| self.checkout.join(path)));
        controls.retain(|control| !self.checkout.starts_with(control));
        controls.extend(Some(self.checkout.join(".git")).filter(|marker| *marker != self.common));
        controls
    }
}

/// Where a worktree's or a submodule's `.git` file leads. A command could have written that file,
/// so it counts only if the folder points back.
fn linked_folder(checkout: &Path) -> Option<PathBuf> {
    let marker = checkout.join(".git");
    let folder = follow(checkout, read_text(&marker).ok()??.strip_prefix("gitdir:")?)?;
    match read_text(&folder.join("gitdir")).ok()? {
        Some(back) => {
            let worktrees = folder.parent().filter(|parent| parent.ends_with("worktrees"))?;
            worktrees.parent().filter(|_| follow(&folder, &back) == Some(marker)).map(Into::into)
        }
        None => (follow(&folder, &setting(&folder, "worktree")?)? == checkout).then_some(folder),
    }
}

fn follow(base: &Path, written: &str) -> Option<PathBuf> {
    fs::canonicalize(base.join(written.trim())).ok()
}

/// A `core` setting as git itself writes it.
fn setting(folder: &Path, key: &str) -> Option<String> {
    let config = read_text(&folder.join("config")).ok()??;
    let mut pairs = config.lines().rev().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
    Some(value.trim().trim_matches('"').into())
}

fn add_controls(folder: &Path, depth: usize, controls: &mut Vec<PathBuf>) {
    if depth > MAX_DEPTH {
        return;
    }
    if depth > 0 && !folder.join("HEAD").exists() {
        return subfolders(folder).for_each(|inner| add_controls(&inner, depth + 1, controls));
    }
    controls.extend(GIT_CONTROLS.map(|name| folder.join(name)));
    if depth > 0 {
        let checkout = setting(folder, "worktree").and_then(|path| follow(folder, &path));
        controls.extend(checkout.map(|path| path.join(".git")).filter(|marker| marker.is_file()));
    }
    for inner in ["worktrees", "modules"].iter().flat_map(|name| subfolders(&folder.join(name))) {
        add_controls(&inner, depth + 1, controls);
    }
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path())
}
