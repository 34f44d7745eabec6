//! Giving a file new content, so that a failure or a kill leaves the old content or the new.

use std::fs;
use std::io::{self, ErrorKind, Seek, Write};
use std::path::Path;

use super::disk;
use super::recovery::Intent;
use crate::base::Environment;
use crate::platform::StagedFile;
use crate::platform::files::{has_hard_links, without_following};

/// Makes `path` hold `new`, provided that it still holds `old`. `None` stands for no file.
pub fn replace(path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> io::Result<()> {
    replace_recoverably(path, old, new, None)
}

/// The same. With `env`, what a kill leaves behind is put right by [`super::recover`].
pub(super) fn replace_recoverably(
    path: &Path,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
    env: Option<&Environment>,
) -> io::Result<()> {
    let Some(new) = new else {
        expect(path, old)?;
        return old.map_or(Ok(()), |_| fs::remove_file(path));
    };
    let intent = Intent::declare(path, env);
    let Some(old) = old else {
        disk::create_parents(path)?;
        return StagedFile::new(intent.draft(), new)?.create(path);
    };
    let in_place = || {
        intent.expect_overwrite(old, new);
        overwrite(path, old, new)
    };
    // A new file would part from the old one's other names.
    if has_hard_links(&disk::writable(path)?) {
        return in_place();
    }
    let (original, _) = disk::open(path)?.ok_or(ErrorKind::NotFound)?;
    let renamed = StagedFile::like(&original, intent.draft(), new).and_then(|draft| {
        expect(path, Some(old))?;
        draft.replace(path)
    });
    match renamed.as_ref().map_err(io::Error::kind) {
        // The folder is closed to us, or the file is someone else's, or is mounted by itself.
        Err(ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) => in_place(),
        _ => renamed,
    }
}

/// Writes in place. Putting the old bytes back after a failure needs no new room on the disk.
pub(super) fn overwrite(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    expect(path, Some(old))?;
    let mut file = without_following().write(true).open(path)?;
    let mut fill = |bytes: &[u8]| {
        file.rewind()?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_data()
    };
    fill(new).or_else(|error| fill(old).and(Err(error)))
}

fn expect(path: &Path, old: Option<&[u8]>) -> io::Result<()> {
    if disk::content(path)?.as_deref() != old {
        return Err(io::Error::other("something else has just changed it"));
    }
    Ok(())
}
