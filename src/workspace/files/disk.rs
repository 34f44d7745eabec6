//! Opening and replacing files at exactly the path that was judged.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use nix::unistd::{AccessFlags, access};
use tempfile::NamedTempFile;

/// The largest file that is held in memory, and so the largest that can be changed.
pub const MAX_FILE: usize = 16 << 20;

/// Opens a regular file or a folder. `None` if nothing is there.
pub(super) fn open(path: &Path) -> io::Result<Option<(File, Metadata)>> {
    refuse_links(path)?;
    // Merely opening a device or a named pipe can have effects, so look first.
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    if !metadata.is_file() && !metadata.is_dir() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    Ok(Some((OpenOptions::new().read(true).custom_flags(flags).open(path)?, metadata)))
}

/// Reads at most one byte more than [`MAX_FILE`], since the file may be growing.
pub(super) fn read(file: &File, metadata: &Metadata) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(MAX_FILE.min(metadata.len() as usize) + 1);
    file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Makes `path` hold `new`, provided that it still holds `old`. `None` stands for no file.
pub fn replace(path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> io::Result<()> {
    let Some(new) = new else {
        expect(path, old)?;
        return old.map_or(Ok(()), |_| fs::remove_file(path));
    };
    let Some(old) = old else {
        create_parents(path)?;
        return Ok(draft(path, new, None)?.persist_noclobber(path).map(drop)?);
    };
    let metadata = writable(path)?;
    // A new file would part from the old one's other names.
    if metadata.nlink() > 1 {
        return overwrite(path, old, new);
    }
    match draft(path, new, Some(&metadata)) {
        // The folder is closed to us, or the file is someone else's.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => overwrite(path, old, new),
        drafted => {
            let draft = drafted?;
            expect(path, Some(old))?;
            Ok(draft.persist(path).map(drop)?)
        }
    }
}

pub(super) fn create_parents(path: &Path) -> io::Result<()> {
    refuse_links(path)?;
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Renaming over a file would ignore its own permissions.
pub(super) fn writable(path: &Path) -> io::Result<Metadata> {
    refuse_links(path)?;
    let metadata = fs::symlink_metadata(path)?;
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    access(path, AccessFlags::W_OK)?;
    Ok(metadata)
}

/// A complete file beside `path`, with the owner and mode of `like`.
fn draft(path: &Path, bytes: &[u8], like: Option<&Metadata>) -> io::Result<NamedTempFile> {
    let mut draft = tempfile::Builder::new()
        .prefix(".kit-draft-")
        .permissions(Permissions::from_mode(if like.is_some() { 0o600 } else { 0o666 }))
        .tempfile_in(path.parent().unwrap_or(path))?;
    draft.as_file_mut().write_all(bytes)?;
    if let Some(like) = like {
        let made = draft.as_file().metadata()?;
        if (made.uid(), made.gid()) != (like.uid(), like.gid()) {
            fchown(draft.as_file(), Some(like.uid()), Some(like.gid()))?;
        }
        draft.as_file().set_permissions(like.permissions())?;
    }
    draft.as_file().sync_data()?;
    Ok(draft)
}

/// Writes in place. Putting the old bytes back after a failure needs no new room on the disk.
fn overwrite(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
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
    let content = open(path)?.map(|(file, metadata)| read(&file, &metadata)).transpose()?;
    if content.as_deref() != old {
        return Err(io::Error::other("something else has just changed it"));
    }
    Ok(())
}

/// A resolved path has no links. One that has appeared since leads somewhere unjudged.
pub(super) fn refuse_links(path: &Path) -> io::Result<()> {
    match path.ancestors().find(|part| part.is_symlink()) {
        Some(link) => Err(io::Error::other(format!("{} has become a link", link.display()))),
        None => Ok(()),
    }
}
