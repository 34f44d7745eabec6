//! Giving a file new content, so that a failure or a kill leaves the old content or the new.

use std::fs;
use std::io::{self, ErrorKind, Seek, Write};
use std::path::Path;

use super::disk;
use super::recovery::RecoveryNote;
use crate::base::Environment;
use crate::platform::StagedFile;
use crate::platform::files::{has_hard_links, without_following};

/// Makes `path` hold `new`, provided that it still holds `old`. `None` stands for no file.
/// With `env`, what a kill leaves behind is put right by [`super::recover`].
pub fn replace(
    path: &Path,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
    env: Option<&Environment>,
) -> io::Result<()> {
    let Some(new) = new else {
        ensure_holds(path, old)?;
        return if old.is_some() { fs::remove_file(path) } else { Ok(()) };
    };
    let note = RecoveryNote::begin(path, env);
    let Some(old) = old else {
        disk::create_parents(path)?;
        return StagedFile::new(note.staging_path(), new)?.create(path);
    };
    let write_in_place = || {
        note.add_content(old, new);
        overwrite(path, old, new)
    };
    // Renaming a new file into place would cut it off from its hard links.
    if has_hard_links(&disk::writable(path)?) {
        return write_in_place();
    }
    let (original, _) = disk::open(path)?.ok_or(ErrorKind::NotFound)?;
    let renamed = StagedFile::like(&original, note.staging_path(), new).and_then(|staged| {
        ensure_holds(path, Some(old))?;
        staged.replace(path)
    });
    match renamed.as_ref().map_err(io::Error::kind) {
        // The folder is closed to us, or the file is someone else's, or is mounted by itself.
        Err(ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) => write_in_place(),
        _ => renamed,
    }
}

/// Writes in place. Putting the old bytes back after a failure needs no new room on the disk.
pub(super) fn overwrite(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    ensure_holds(path, Some(old))?;
    let mut file = without_following().write(true).open(path)?;
    let mut fill = |bytes: &[u8]| {
        file.rewind()?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_data()
    };
    let written = fill(new);
    if written.is_err() {
        fill(old)?;
    }
    written
}

fn ensure_holds(path: &Path, old: Option<&[u8]>) -> io::Result<()> {
    if disk::content(path)?.as_deref() != old {
        return Err(io::Error::other("something else has just changed it"));
    }
    Ok(())
}
