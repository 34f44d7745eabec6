//! Putting right what a kill in the middle of a write leaves behind.
//!
//! For as long as it writes a file, kit holds a lock on a note in its own folder. The note has the
//! file's path and a NUL; for a write in place, then two lengths and the old and new content.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::disk;
use super::replace::overwrite;
use crate::base::Environment;
use crate::platform::files::{create_private_dir, path_from_bytes, private_file};

/// The system interrupts a write only between pages.
const PAGE: usize = 4 << 10;

/// A write that is under way. It goes ahead without a note if none can be kept.
pub(super) struct Intent {
    draft: PathBuf,
    note: Option<(File, PathBuf)>,
}

impl Intent {
    pub fn declare(path: &Path, env: Option<&Environment>) -> Self {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let open = |env| {
            let folder = notes(env);
            create_private_dir(&folder).ok()?;
            let name = folder.join(&id);
            let file = private_file().write(true).create_new(true).open(&name).ok()?;
            _ = file.lock();
            Some((file, name))
        };
        let intent = Self { draft: draft_of(path, id.as_ref()), note: env.and_then(open) };
        _ = intent.add(&[path.as_os_str().as_encoded_bytes(), b"\0"]);
        intent
    }

    /// The name that a draft may take.
    pub fn draft(&self) -> PathBuf {
        self.draft.clone()
    }

    pub fn expect_overwrite(&self, old: &[u8], new: &[u8]) {
        let [old_length, new_length] = [old, new].map(|bytes| bytes.len().to_le_bytes());
        if self.add(&[&old_length, &new_length, old, new]).is_ok() {
            _ = self.note.as_ref().map(|(file, _)| file.sync_data());
        }
    }

    fn add(&self, parts: &[&[u8]]) -> io::Result<()> {
        let Some(mut file) = self.note.as_ref().map(|(file, _)| file) else { return Ok(()) };
        parts.iter().try_for_each(|part| file.write_all(part))
    }
}

impl Drop for Intent {
    fn drop(&mut self) {
        _ = self.note.as_ref().map(|(_, name)| fs::remove_file(name));
    }
}

/// Removes the drafts that a killed kit left, and takes back the writes that it left half done.
/// Returns what the user should know.
pub fn recover(env: &Environment) -> Vec<String> {
    let notes = fs::read_dir(notes(env)).into_iter().flatten().flatten();
    notes.filter_map(|note| settle(&note.path())).collect()
}

fn settle(name: &Path) -> Option<String> {
    let (mut file, mut note) = (File::open(name).ok()?, Vec::new());
    file.try_lock().ok()?;
    file.read_to_end(&mut note).ok()?;
    let news = mend(name.file_name()?, &note);
    _ = fs::remove_file(name);
    news
}

fn mend(id: &OsStr, note: &[u8]) -> Option<String> {
    let (path, rest) = note.split_at(memchr::memchr(0, note)?);
    let path = path_from_bytes(path);
    _ = fs::remove_file(draft_of(path, id));
    // If the note is not whole, the write had not begun.
    let (old_length, rest) = rest.get(1..)?.split_first_chunk()?;
    let (new_length, rest) = rest.split_first_chunk()?;
    let (old, new) = rest.split_at_checked(usize::from_le_bytes(*old_length))?;
    (new.len() == usize::from_le_bytes(*new_length)).then_some(())?;

    let present = disk::content(path).ok()?.filter(|present| is_torn(present, old, new))?;
    let outcome = match overwrite(path, &present, old) {
        Ok(()) => "It is as it was before that change again".into(),
        Err(error) => format!("It is half-written, and could not be put back: {error}"),
    };
    Some(format!("kit was killed while it wrote {}. {outcome}.", path.display()))
}

/// Whether `present` is part one and part the other. Anything else is somebody's later work.
fn is_torn(present: &[u8], old: &[u8], new: &[u8]) -> bool {
    let uncut = [new, old.get(new.len()..).unwrap_or_default()].concat();
    let is_from = |whole: &[u8], index, page| whole.chunks(PAGE).nth(index) == Some(page);
    let mut pages = present.chunks(PAGE).enumerate();
    present != old
        && present != new
        && present.len() >= old.len()
        && pages.all(|(index, page)| is_from(old, index, page) || is_from(&uncut, index, page))
}

fn notes(env: &Environment) -> PathBuf {
    env.data_dir().join("writing")
}

fn draft_of(path: &Path, id: &OsStr) -> PathBuf {
    path.with_file_name(format!(".kit-draft-{}", id.display()))
}
