//! A complete new file, ready to take a path in one step.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr, linkat,
};
use tempfile::TempPath;

const PRIVATE: u32 = 0o600;
const MAX_ATTRIBUTE: usize = 64 << 10;

pub(super) struct Draft {
    file: File,
    name: Name,
}

enum Name {
    /// The file has no name yet, so a kill leaves nothing behind.
    Reserved(PathBuf),
    Taken(TempPath),
}

impl Draft {
    /// `name` is in the folder that it is for. It gets the owner, mode and attributes of `like`.
    pub fn new(name: PathBuf, bytes: &[u8], like: Option<&File>) -> io::Result<Self> {
        Self::with_mode(if like.is_some() { PRIVATE } else { 0o666 }, name, bytes, like)
    }

    /// One that only the user can read.
    pub fn private(name: PathBuf, bytes: &[u8]) -> io::Result<Self> {
        Self::with_mode(PRIVATE, name, bytes, None)
    }

    fn with_mode(mode: u32, name: PathBuf, bytes: &[u8], like: Option<&File>) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.write(true).mode(mode);
        let (mut file, name) = match name.parent().and_then(|folder| unnamed(folder, &options)) {
            Some(file) => (file, Name::Reserved(name)),
            None => {
                (options.create_new(true).open(&name)?, Name::Taken(TempPath::try_from_path(name)?))
            }
        };
        file.write_all(bytes)?;
        like.map_or(Ok(()), |original| imitate(original, &file))?;
        file.sync_data()?;
        Ok(Self { file, name })
    }

    /// Fails if something is there.
    pub fn create(self, path: &Path) -> io::Result<()> {
        match self.name {
            Name::Reserved(_) => link(&self.file, path),
            Name::Taken(name) => Ok(name.persist_noclobber(path)?),
        }
    }

    pub fn replace(self, path: &Path) -> io::Result<()> {
        let name = match self.name {
            Name::Reserved(name) => {
                link(&self.file, &name).and_then(|()| TempPath::try_from_path(name))?
            }
            Name::Taken(name) => name,
        };
        Ok(name.persist(path)?)
    }
}

/// `None` where the file system has no such files.
#[cfg(target_os = "linux")]
fn unnamed(folder: &Path, options: &OpenOptions) -> Option<File> {
    options.clone().custom_flags(libc::O_TMPFILE).open(folder).ok()
}

#[cfg(not(target_os = "linux"))]
fn unnamed(_: &Path, _: &OpenOptions) -> Option<File> {
    None
}

fn link(file: &File, path: &Path) -> io::Result<()> {
    let open = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, open, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

fn imitate(original: &File, draft: &File) -> io::Result<()> {
    let (like, made) = (original.metadata()?, draft.metadata()?);
    if (made.uid(), made.gid()) != (like.uid(), like.gid()) {
        fchown(draft, Some(like.uid()), Some(like.gid()))?;
    }
    let denied = |error| io::Error::new(ErrorKind::PermissionDenied, error);
    copy_attributes(original, draft).map_err(denied)?;
    draft.set_permissions(like.permissions())
}

/// An access list is among them. Without it, the mode alone would open the file to its group.
fn copy_attributes(original: &File, draft: &File) -> rustix::io::Result<()> {
    // The folder may have handed one down.
    _ = fremovexattr(draft, "system.posix_acl_access");
    let mut names = vec![0; MAX_ATTRIBUTE];
    let length = flistxattr(original, &mut names[..]).unwrap_or(0);
    let value = |file: &File, name: &[u8]| {
        let mut value = vec![0; MAX_ATTRIBUTE];
        fgetxattr(file, name, &mut value[..]).map(|length| value[..length].to_vec())
    };
    // The others in that namespace vouch for the old content.
    let is_kept = |name: &&[u8]| !name.starts_with(b"security.") || *name == b"security.selinux";
    for name in names[..length].split(|byte| *byte == 0).filter(|it| !it.is_empty()).filter(is_kept)
    {
        let wanted = value(original, name)?;
        if value(draft, name).as_ref() != Ok(&wanted) {
            fsetxattr(draft, name, &wanted, XattrFlags::empty())?;
        }
    }
    Ok(())
}
