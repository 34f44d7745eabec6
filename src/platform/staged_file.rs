//! A new file that is written out in full before it takes its path, in one step.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr, linkat,
};
use tempfile::TempPath;

use super::files::private_file;

const MAX_ATTRIBUTE: usize = 64 << 10;

/// Dropping it removes the file.
pub struct StagedFile {
    file: File,
    name: Name,
}

/// The temporary name, which must be in the same folder as the final path.
enum Name {
    /// The file does not bear the name yet, so a kill leaves nothing behind.
    Reserved(PathBuf),
    Taken(TempPath),
}

impl StagedFile {
    /// A file with the permissions that new files usually get.
    pub fn new(name: PathBuf, bytes: &[u8]) -> io::Result<Self> {
        Self::write(OpenOptions::new(), name, bytes)?.synced()
    }

    /// A file for its owner alone.
    pub fn private(name: PathBuf, bytes: &[u8]) -> io::Result<Self> {
        Self::write(private_file(), name, bytes)?.synced()
    }

    /// A file with the owner, permissions and attributes of `original`.
    pub fn like(original: &File, name: PathBuf, bytes: &[u8]) -> io::Result<Self> {
        let staged = Self::write(private_file(), name, bytes)?;
        copy_metadata(original, &staged.file)?;
        staged.synced()
    }

    /// Takes `path`, unless something is there.
    pub fn create(self, path: &Path) -> io::Result<()> {
        match self.name {
            Name::Reserved(_) => link(&self.file, path),
            Name::Taken(name) => Ok(name.persist_noclobber(path)?),
        }
    }

    /// Takes `path` from the file that is there.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        let name = match self.name {
            Name::Reserved(name) => {
                link(&self.file, &name)?;
                TempPath::try_from_path(name)?
            }
            Name::Taken(name) => name,
        };
        Ok(name.persist(path)?)
    }

    fn write(mut options: OpenOptions, name: PathBuf, bytes: &[u8]) -> io::Result<Self> {
        options.write(true);
        let mut staged = match name.parent().and_then(|folder| open_unnamed(folder, &options)) {
            Some(file) => Self { file, name: Name::Reserved(name) },
            None => Self {
                file: options.create_new(true).open(&name)?,
                name: Name::Taken(TempPath::try_from_path(name)?),
            },
        };
        staged.file.write_all(bytes)?;
        Ok(staged)
    }

    fn synced(self) -> io::Result<Self> {
        self.file.sync_data()?;
        Ok(self)
    }
}

/// `None` where the file system has no files without a name.
#[cfg(target_os = "linux")]
fn open_unnamed(folder: &Path, options: &OpenOptions) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;
    options.clone().custom_flags(libc::O_TMPFILE).open(folder).ok()
}

#[cfg(not(target_os = "linux"))]
fn open_unnamed(_: &Path, _: &OpenOptions) -> Option<File> {
    None
}

fn link(file: &File, path: &Path) -> io::Result<()> {
    let open = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, open, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

fn copy_metadata(original: &File, copy: &File) -> io::Result<()> {
    let (wanted, present) = (original.metadata()?, copy.metadata()?);
    if (present.uid(), present.gid()) != (wanted.uid(), wanted.gid()) {
        fchown(copy, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    let denied = |error| io::Error::new(ErrorKind::PermissionDenied, error);
    copy_attributes(original, copy).map_err(denied)?;
    copy.set_permissions(wanted.permissions())
}

/// The attributes include any access list, without which the mode would open the file to its group.
fn copy_attributes(original: &File, copy: &File) -> rustix::io::Result<()> {
    // The new file may have inherited an access list from its folder.
    _ = fremovexattr(copy, "system.posix_acl_access");
    let mut names = vec![0; MAX_ATTRIBUTE];
    let length = flistxattr(original, &mut names[..]).unwrap_or(0);
    let value = |file: &File, name: &[u8]| {
        let mut value = vec![0; MAX_ATTRIBUTE];
        fgetxattr(file, name, &mut value[..]).map(|length| value[..length].to_vec())
    };
    for name in names[..length].split(|byte| *byte == 0) {
        // Signatures and capabilities were given to the old content, and must not pass to the new.
        if name.is_empty() || (name.starts_with(b"security.") && name != b"security.selinux") {
            continue;
        }
        let wanted = value(original, name)?;
        if value(copy, name).as_ref() != Ok(&wanted) {
            fsetxattr(copy, name, &wanted, XattrFlags::empty())?;
        }
    }
    Ok(())
}
