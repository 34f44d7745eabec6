//! Putting right what a kill in the middle of a write leaves behind.
//!
//! For as long as it writes a file, kit holds a lock on a note in its own folder. The note has the
//! file's path and a NUL; for a write in place, then two lengths and the old and new content.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::disk;
use super::replace::overwrite;
use crate::base::Environment;
use crate::platform::files::{create_private_dir, path_from_bytes, private_file};

/// The system interrupts a write only between pages.
const PAGE: usize = 4 << 10;

/// The note for a write that is under way. Dropping it removes the note.
pub(super) struct RecoveryNote {
    staging_path: PathBuf,
    /// Absent if no note can be kept. The write goes ahead all the same.
    file: Option<(File, PathBuf)>,
}

impl RecoveryNote {
    pub fn begin(path: &Path, env: Option<&Environment>) -> Self {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let create = |env| {
            let folder = notes_folder(env);
            create_private_dir(&folder).ok()?;
            let name = folder.join(&id);
            let file = private_file().write(true).create_new(true).open(&name).ok()?;
            _ = file.lock();
            Some((file, name))
        };
        let note =
            Self { staging_path: staging_path(path, id.as_ref()), file: env.and_then(create) };
        note.append(&[path.as_os_str().as_encoded_bytes(), b"\0"]);
        note
    }

    /// The temporary name for the new file. [`recover`] removes what it finds there.
    pub fn staging_path(&self) -> PathBuf {
        self.staging_path.clone()
    }

    /// To be called before a write in place.
    pub fn add_content(&self, old: &[u8], new: &[u8]) {
        let [old_length, new_length] = [old, new].map(|bytes| bytes.len().to_le_bytes());
        self.append(&[&old_length, &new_length, old, new]);
        if let Some((file, _)) = &self.file {
            _ = file.sync_data();
        }
    }

    fn append(&self, parts: &[&[u8]]) {
        if let Some(mut file) = self.file.as_ref().map(|(file, _)| file) {
            _ = parts.iter().try_for_each(|part| file.write_all(part));
        }
    }
}

impl Drop for RecoveryNote {
    fn drop(&mut self) {
        if let Some((_, name)) = &self.file {
            _ = fs::remove_file(name);
        }
    }
}

/// Removes the temporary files that a killed kit left, and takes back the writes that it left half
/// done. Returns what the user should know.
pub fn recover(env: &Environment) -> Vec<String> {
    let notes = fs::read_dir(notes_folder(env)).into_iter().flatten().flatten();
    notes.filter_map(|note| recover_from(&note.path())).collect()
}

fn recover_from(note_path: &Path) -> Option<String> {
    let (mut file, mut note) = (File::open(note_path).ok()?, Vec::new());
    // A note that is locked belongs to a write that is still under way.
    file.try_lock().ok()?;
    file.read_to_end(&mut note).ok()?;
    let message = repair(note_path.file_name()?, &note);
    _ = fs::remove_file(note_path);
    message
}

fn repair(id: &OsStr, note: &[u8]) -> Option<String> {
    let (path, rest) = note.split_at(memchr::memchr(0, note)?);
    let path = path_from_bytes(path);
    _ = fs::remove_file(staging_path(path, id));
    // If the note is not whole, the write had not begun.
    let (old_length, rest) = rest.get(1..)?.split_first_chunk()?;
    let (new_length, rest) = rest.split_first_chunk()?;
    let (old, new) = rest.split_at_checked(usize::from_le_bytes(*old_length))?;
    if new.len() != usize::from_le_bytes(*new_length) {
        return None;
    }

    let present = disk::content(path).ok()?.filter(|present| is_torn(present, old, new))?;
    let outcome = match overwrite(path, &present, old) {
        Ok(()) => "It is as it was before that change again".into(),
        Err(error) => format!("It is half-written, and could not be put back: {error}"),
    };
    Some(format!("kit was killed while it wrote {}. {outcome}.", path.display()))
}

/// Whether `present` mixes pages of `old` and `new`. Anything else is somebody's later work.
fn is_torn(present: &[u8], old: &[u8], new: &[u8]) -> bool {
    let untruncated = [new, old.get(new.len()..).unwrap_or_default()].concat();
    let is_from = |whole: &[u8], index, page| whole.chunks(PAGE).nth(index) == Some(page);
    let mut pages = present.chunks(PAGE).enumerate();
    present != old
        && present != new
        && present.len() >= old.len()
        && pages
            .all(|(index, page)| is_from(old, index, page) || is_from(&untruncated, index, page))
}

fn notes_folder(env: &Environment) -> PathBuf {
    env.data_dir().join("writing")
}

fn staging_path(path: &Path, id: &OsStr) -> PathBuf {
    path.with_file_name(format!(".kit-draft-{}", id.display()))
}
