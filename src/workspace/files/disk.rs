//! Opening files at exactly the path that the policy judged.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use tokio_util::sync::CancellationToken;

use crate::platform::files::{check_writable, without_following};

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
    Ok(Some((without_following().read(true).open(path)?, metadata)))
}

/// Reads at most one byte more than [`MAX_FILE`], since the file may be growing.
pub(super) fn read(file: &File, metadata: &Metadata) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(MAX_FILE.min(metadata.len() as usize) + 1);
    file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// All of a file. `None` if nothing is there.
pub(super) fn content(path: &Path) -> io::Result<Option<Vec<u8>>> {
    open(path)?.map(|(file, metadata)| read(&file, &metadata)).transpose()
}

pub(super) fn create_parents(path: &Path) -> io::Result<()> {
    refuse_links(path)?;
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Fails unless the file itself may be written, which a rename over it would not check.
pub(super) fn writable(path: &Path) -> io::Result<Metadata> {
    refuse_links(path)?;
    let metadata = fs::symlink_metadata(path)?;
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    check_writable(path)?;
    Ok(metadata)
}

/// A resolved path has no links. One that has appeared since could lead where the policy forbids.
pub(super) fn refuse_links(path: &Path) -> io::Result<()> {
    match path.ancestors().find(|part| part.is_symlink()) {
        Some(link) => Err(io::Error::other(format!("{} has become a link", link.display()))),
        None => Ok(()),
    }
}

/// A file whose reading fails once the token is cancelled.
pub struct Cancellable<'a>(pub File, pub &'a CancellationToken);

impl Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        self.0.read(buffer)
    }
}
