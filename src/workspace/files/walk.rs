//! Visiting a tree of files on every core, with results in a fixed order.
//!
//! One thread at a time lists the next folder; all of them then work on its entries. Results
//! therefore come in the order of a sorted walk, and a walk that has found enough can stop.
//! The listing also tells which ignore files exist, so no folder is probed for them.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, FileType};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::ignores::Ignores;
use super::{Files, disk};
use crate::platform::files::OpenFolder;

const MAX_THREADS: usize = 8;
/// A larger folder is shared among the threads.
const BATCH: usize = 128;

pub struct Tree {
    pub root: PathBuf,
    pub cancel: CancellationToken,
    cwd: PathBuf,
    global_ignores: PathBuf,
    hides: Box<dyn Fn(&Path) -> bool + Send + Sync>,
    unreadable: AtomicUsize,
}

/// Something in a tree that is neither ignored nor hidden. Links are not followed.
pub struct Entry<'a> {
    pub path: &'a Path,
    pub name: &'a OsStr,
    pub kind: FileType,
    folder: &'a Folder,
}

struct Folder {
    path: PathBuf,
    /// Sorted by name.
    entries: Vec<(OsString, FileType)>,
    ignores: Ignores,
    handle: OnceLock<Option<OpenFolder>>,
}

/// Up to [`BATCH`] entries of a folder, for one thread to visit.
struct Batch {
    folder: Arc<Folder>,
    start: usize,
    /// Its position among the results.
    number: usize,
}

/// How far a walk has come.
#[derive(Default)]
struct Progress {
    /// The folder being handed out, and where its next batch starts.
    current: Option<(Arc<Folder>, usize)>,
    /// The folders yet to be listed, the next one last.
    pending: Vec<(PathBuf, Ignores)>,
    /// A place for the results of each batch handed out.
    results: Vec<String>,
    result_bytes: usize,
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

impl Entry<'_> {
    /// Opens the file from its folder, which spares the kernel the rest of the path.
    pub(super) fn open(&self) -> io::Result<File> {
        let folder = self.folder.handle.get_or_init(|| OpenFolder::new(&self.folder.path).ok());
        folder.as_ref().ok_or(io::ErrorKind::NotFound)?.open(self.name)
    }
}

impl Tree {
    /// A path as results give it: from the session's folder, if it lies inside.
    pub(super) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.cwd).unwrap_or(path)
    }

    /// Adds a line with an entry's relative path, and a slash after a folder's.
    pub fn add_path(&self, entry: &Entry, lines: &mut String) {
        let end = if entry.kind.is_dir() { "/\n" } else { "\n" };
        lines.extend([&*on_one_line(self.relative(entry.path)), end]);
    }

    /// How many files and folders could not be read so far.
    pub fn unreadable(&self) -> usize {
        self.unreadable.load(Relaxed)
    }

    pub(super) fn count_unreadable(&self) {
        self.unreadable.fetch_add(1, Relaxed);
    }

    /// Visits the root's own entries. Returns how many were ignored or hidden.
    pub fn list(&self, mut visit: impl FnMut(&Entry)) -> io::Result<usize> {
        let root = self.open_root()?;
        let mut left_out = root.entries.len();
        self.visit(&root, &root.entries, |entry| {
            left_out -= 1;
            visit(entry)
        });
        Ok(left_out)
    }

    /// Collects the lines that visitors give for each entry, a folder's own entries before those
    /// of its subfolders. Each thread has a visitor. Stops soon after it has `enough` bytes.
    pub fn gather<Visitor: FnMut(&Entry, &mut String)>(
        &self,
        enough: usize,
        new_visitor: impl Fn() -> Visitor + Sync,
    ) -> io::Result<String> {
        let mut progress = Progress::default();
        self.descend(&mut progress, self.open_root()?);
        let progress = Mutex::new(progress);
        on_every_core(&|| self.work(&progress, enough, &mut new_visitor()));
        Ok(progress.into_inner().results.concat())
    }

    fn work(
        &self,
        progress: &Mutex<Progress>,
        enough: usize,
        visitor: &mut dyn FnMut(&Entry, &mut String),
    ) {
        loop {
            let Some(Batch { folder, start, number }) =
                self.next_batch(&mut progress.lock(), enough)
            else {
                return;
            };
            let mut lines = String::new();
            let batch = folder.entries.iter().skip(start).take(BATCH);
            self.visit(&folder, batch, |entry| {
                if lines.len() <= enough {
                    visitor(entry, &mut lines);
                }
            });
            if !lines.is_empty() {
                let mut progress = progress.lock();
                progress.result_bytes += lines.len();
                progress.results[number] = lines;
            }
        }
    }

    fn next_batch(&self, progress: &mut Progress, enough: usize) -> Option<Batch> {
        while progress.result_bytes <= enough && !self.cancel.is_cancelled() {
            if let Some((folder, start)) = progress.current.take()
                && start < folder.entries.len()
            {
                progress.current = Some((folder.clone(), start + BATCH));
                progress.results.push(String::new());
                return Some(Batch { folder, start, number: progress.results.len() - 1 });
            }
            let (path, ignores) = progress.pending.pop()?;
            match self.open(path, &ignores) {
                Ok(folder) => self.descend(progress, folder),
                Err(_) => self.count_unreadable(),
            }
        }
        None
    }

    fn descend(&self, progress: &mut Progress, folder: Folder) {
        let subfolders = folder.entries.iter().rev().filter(|(_, kind)| kind.is_dir());
        self.visit(&folder, subfolders, |entry| {
            progress.pending.push((entry.path.into(), folder.ignores.clone()))
        });
        progress.current = Some((folder.into(), 0));
    }

    fn visit<'a>(
        &self,
        folder: &Folder,
        entries: impl IntoIterator<Item = &'a (OsString, FileType)>,
        mut visit: impl FnMut(&Entry),
    ) {
        let mut path = PathBuf::new();
        for (name, kind) in entries {
            path.clone_from(&folder.path);
            path.push(name);
            if name != ".git"
                && !folder.ignores.exclude(&path, kind.is_dir())
                && !(self.hides)(&path)
            {
                visit(&Entry { path: &path, name, kind: *kind, folder });
            }
        }
    }

    /// The root obeys the ignore files above it, up to its repository or the session's folder.
    fn open_root(&self) -> io::Result<Folder> {
        disk::refuse_links(&self.root)?;
        let repository = self.root.ancestors().find(|folder| folder.join(".git").exists());
        let top = repository.unwrap_or(&self.cwd);
        let above: Vec<&Path> =
            self.root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
        let ignores = above.iter().rev().fold(Ignores::default(), |outer, folder| {
            outer.enter(folder, |name| folder.join(name).exists(), &self.global_ignores)
        });
        self.open(self.root.clone(), &ignores)
    }

    fn open(&self, path: PathBuf, outer: &Ignores) -> io::Result<Folder> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&path)? {
            let entry = entry?;
            if let Ok(kind) = entry.file_type() {
                entries.push((entry.file_name(), kind));
            }
        }
        entries.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let holds = |wanted: &str| {
            entries.binary_search_by(|(name, _)| name.as_os_str().cmp(wanted.as_ref())).is_ok()
        };
        let ignores = outer.enter(&path, holds, &self.global_ignores);
        Ok(Folder { path, entries, ignores, handle: OnceLock::new() })
    }
}

/// A name with a line break in it must not pass for two results.
pub fn on_one_line(path: &Path) -> Cow<'_, str> {
    let name = path.to_string_lossy();
    if name.contains('\n') { name.replace('\n', "␊").into() } else { name }
}

fn on_every_core(work: &(dyn Fn() + Sync)) {
    static CORES: OnceLock<usize> = OnceLock::new();
    let cores = CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from));
    std::thread::scope(|scope| {
        for _ in 1..MAX_THREADS.min(*cores) {
            // If the system has no thread to spare, the others do its share.
            _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work()
    })
}
