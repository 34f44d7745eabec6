//! Giving a file new content, so that a failure or a kill leaves the old content or the new.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::disk;
use super::draft::Draft;
use super::recovery::Intent;
use crate::base::Environment;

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
        return Draft::new(intent.draft(), new, None)?.create(path);
    };
    let in_place = || {
        intent.expect_overwrite(old, new);
        overwrite(path, old, new)
    };
    // A new file would part from the old one's other names.
    if disk::writable(path)?.nlink() > 1 {
        return in_place();
    }
    let (original, _) = disk::open(path)?.ok_or(ErrorKind::NotFound)?;
    let renamed = Draft::new(intent.draft(), new, Some(&original)).and_then(|draft| {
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
    let file = OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
    let fill = |bytes: &[u8]| {
        file.write_all_at(bytes, 0)?;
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
