//! Who may use a file, which file a path leads to, and ways to open one safely.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

/// Tells a file from another that has taken its path.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FileId {
    inode: u64,
    /// The inode number of a deleted file is reused at once, so it is not enough by itself.
    created: Option<SystemTime>,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = || metadata.modified().ok().filter(|_| metadata.is_file());
        Self { inode: metadata.ino(), created: metadata.created().ok().or_else(modified) }
    }
}

/// Options with which a new file can be used by its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(PRIVATE_FILE);
    options
}

/// Creates a folder and its missing parents, for their owner alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path)
}

/// A new folder for its owner alone, in `parent` or else in the system's temporary folder.
pub fn private_temp_dir(parent: Option<&Path>) -> io::Result<TempDir> {
    let parent = parent.unwrap_or("/tmp".as_ref());
    let private = Permissions::from_mode(PRIVATE_FOLDER);
    tempfile::Builder::new().prefix("kit-").permissions(private).tempdir_in(parent)
}

/// Closes an existing file or folder to everyone but its owner.
pub fn make_private(path: &Path) -> io::Result<()> {
    let mode = if path.is_dir() { PRIVATE_FOLDER } else { PRIVATE_FILE };
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// A file's permissions as text, which [`restore_permissions`] takes.
pub fn describe_permissions(metadata: &Metadata) -> String {
    format!("{:o}", metadata.mode() & 0o777)
}

pub fn restore_permissions(file: &File, description: &str) -> io::Result<()> {
    let mode = u32::from_str_radix(description, 8).map_err(io::Error::other)?;
    file.set_permissions(Permissions::from_mode(mode))
}

/// Fails unless this user may write to the file. It does not open the file.
pub fn check_writable(path: &Path) -> io::Result<()> {
    Ok(access(path, AccessFlags::W_OK)?)
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o111 != 0
}

pub fn has_hard_links(metadata: &Metadata) -> bool {
    metadata.nlink() > 1
}

/// Opens a file to read. A plain open of a named pipe would wait for a writer.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Options with which an open does not wait, and fails if the path names a link.
pub fn without_following() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

/// Fills `buffer` from `offset` on, and leaves the file's position where it is.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// The reverse of [`OsStr::as_encoded_bytes`].
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}
