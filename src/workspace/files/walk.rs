//! Walking a tree of files in a fixed order: by name, a folder's own entries before those of its
//! subfolders.
//!
//! The `ignore` crate matches the rules, but its walker is not used. That opens ignore files
//! without a bound or a check of their kind, and takes the user's from kit's own environment.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, iter};

use tokio_util::sync::CancellationToken;

use super::ignores::Ignores;
use super::{Files, disk};

pub struct Tree {
    pub root: PathBuf,
    pub cancel: CancellationToken,
    cwd: PathBuf,
    global_ignores: PathBuf,
    hides: Box<dyn Fn(&Path) -> bool + Send + Sync>,
    unreadable: AtomicUsize,
}

/// Something in a tree that is neither ignored nor hidden. Links are not followed.
pub struct Entry {
    pub path: PathBuf,
    pub kind: FileType,
}

pub struct Folder {
    /// Sorted by name.
    pub entries: Vec<Entry>,
    /// How many more are ignored or hidden.
    pub left_out: usize,
    ignores: Ignores,
}

impl Files {
    /// The tree under a resolved path, without what `hides` picks.
    pub fn tree(
        &self,
        root: PathBuf,
        hides: impl Fn(&Path) -> bool + Send + Sync + 'static,
        cancel: CancellationToken,
    ) -> Tree {
        Tree {
            root,
            cancel,
            cwd: self.real_cwd().into(),
            global_ignores: self.workspace.env.config_home().join("git/ignore"),
            hides: Box::new(hides),
            unreadable: AtomicUsize::new(0),
        }
    }
}

impl Tree {
    /// A path as results give it: from the session's folder, if it lies inside.
    pub(super) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.cwd).unwrap_or(path)
    }

    /// How many files and folders could not be read so far.
    pub fn unreadable(&self) -> usize {
        self.unreadable.load(Relaxed)
    }

    pub(super) fn count_unreadable(&self) {
        self.unreadable.fetch_add(1, Relaxed);
    }

    /// A line for each `wanted` entry, with a slash after a folder. Stops once it has `enough` bytes.
    pub fn paths(&self, enough: usize, wanted: impl Fn(&Entry) -> bool) -> io::Result<String> {
        let mut lines = String::new();
        for entry in self.entries()?.filter(wanted) {
            lines += &on_one_line(self.relative(&entry.path));
            lines += if entry.kind.is_dir() { "/\n" } else { "\n" };
            if lines.len() > enough {
                break;
            }
        }
        Ok(lines)
    }

    /// Every entry at any depth. Folders are listed as they are reached, until a cancel.
    pub(super) fn entries(&self) -> io::Result<impl Iterator<Item = Entry>> {
        // The folders yet to be listed, the next one last.
        let mut pending = Vec::new();
        let folders = iter::successors(Some(self.list_root()?), move |last| {
            let subfolders = last.entries.iter().rev().filter(|entry| entry.kind.is_dir());
            pending.extend(subfolders.map(|entry| (entry.path.clone(), last.ignores.clone())));
            loop {
                let (path, ignores) = pending.pop()?;
                match self.list(&path, &ignores) {
                    Ok(folder) => return Some(folder),
                    Err(_) => self.count_unreadable(),
                }
            }
        });
        Ok(folders.take_while(|_| !self.cancel.is_cancelled()).flat_map(|folder| folder.entries))
    }

    /// The root obeys the ignore files above it, up to its repository or the session's folder.
    pub fn list_root(&self) -> io::Result<Folder> {
        disk::refuse_links(&self.root)?;
        let repository = self.root.ancestors().find(|folder| folder.join(".git").exists());
        let top = repository.unwrap_or(&self.cwd);
        let above: Vec<&Path> =
            self.root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
        let ignores = above.iter().rev().fold(Ignores::default(), |outer, folder| {
            outer.enter(folder, |name| folder.join(name).exists(), &self.global_ignores)
        });
        self.list(&self.root, &ignores)
    }

    fn list(&self, folder: &Path, outer: &Ignores) -> io::Result<Folder> {
        let mut all = BTreeMap::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if let Ok(kind) = entry.file_type() {
                all.insert(entry.file_name(), kind);
            }
        }
        let holds = |name: &str| all.contains_key(OsStr::new(name));
        let ignores = outer.enter(folder, holds, &self.global_ignores);
        let mut entries = Vec::new();
        for (name, &kind) in &all {
            let path = folder.join(name);
            if name != ".git" && !ignores.exclude(&path, kind.is_dir()) && !(self.hides)(&path) {
                entries.push(Entry { path, kind });
            }
        }
        Ok(Folder { left_out: all.len() - entries.len(), entries, ignores })
    }
}

impl Entry {
    pub fn name(&self) -> &Path {
        self.path.file_name().unwrap_or_default().as_ref()
    }
}

/// A name with a line break in it must not pass for two results.
pub fn on_one_line(path: &Path) -> Cow<'_, str> {
    let name = path.to_string_lossy();
    if name.contains('\n') { name.replace('\n', "␊").into() } else { name }
}
