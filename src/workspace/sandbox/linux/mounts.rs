//! The sandbox's view of the disk. All of it is read-only; the writable folders are mounted on top,
//! and the protected paths on top of those.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::Path;

use anyhow::{Context, Result};
use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use rustix::fs::CWD;
use rustix::mount::{MoveMountFlags, OpenTreeFlags, move_mount, open_tree};

use super::privileges::HARMLESS_DEVICES;
use crate::workspace::sandbox::layout::{Layout, TrackedPath};
use crate::workspace::sandbox::protected_paths::ProtectedPath;

pub struct Mounts<'a> {
    layout: &'a Layout,
    protected: Vec<ProtectedPath>,
    /// The folders that are mount points, and so cannot be renamed.
    pinned: Vec<TrackedPath>,
}

/// A copy of the mounts at some path, not yet attached anywhere.
struct DetachedMount(OwnedFd);

impl<'a> Mounts<'a> {
    pub fn new(layout: &'a Layout) -> Result<Self> {
        let none = None::<&str>;
        mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none)
            .context("the system denies mounts")?;
        // These are copied while they still allow writing and devices.
        let mut layers = Vec::new();
        for folder in layout.writable.iter().filter(|folder| folder.exists()) {
            layers.push((folder.path.as_path(), DetachedMount::copy(&folder.path)?));
        }
        for device in HARMLESS_DEVICES.map(Path::new).into_iter().filter(|path| path.exists()) {
            layers.push((device, DetachedMount::copy(device)?.read_only()?));
        }
        // If `sandbox-write` names the root, it is left writable: no mount on top of it is seen.
        if layout.granted.iter().all(|path| path.parent().is_some()) {
            restrict(AT_FDCWD, c"/", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV)
                .context("read-only mounts need Linux 5.12")?;
        }
        let is_exposed = layout.home.parent().is_some_and(|parent| layout.is_writable(parent));
        if is_exposed && layout.home.is_dir() && !layout.is_writable(&layout.home) {
            layers.push((&layout.home, DetachedMount::copy(&layout.home)?.read_only()?));
        }
        layers.sort_by_key(|(path, _)| *path);
        let mut mounts = Self { layout, protected: Vec::new(), pinned: Vec::new() };
        for (path, layer) in layers {
            mounts.pin_parents(path)?;
            layer.attach(path)?;
            mounts.pinned.push(TrackedPath::new(path.into()));
        }
        mount_terminals()?;
        Ok(mounts)
    }

    /// Mounts those of `wanted` that are not in force yet.
    pub fn protect(&mut self, wanted: &[ProtectedPath]) -> Result<()> {
        for protected in wanted {
            let path = &protected.target.path;
            // It may lie in a folder that is hidden already.
            if self.protected.contains(protected) || fs::symlink_metadata(path).is_err() {
                continue;
            }
            self.pin_parents(path)?;
            if protected.is_hidden() {
                hide(path)?;
            } else if self.layout.is_writable(path) {
                DetachedMount::copy(path)?.read_only()?.attach(path)?;
            }
        }
        self.protected = wanted.into();
        Ok(())
    }

    /// A mount point cannot be renamed, but its parents can, and a fake be put in its place. So
    /// they become mount points too.
    fn pin_parents(&mut self, path: &Path) -> Result<()> {
        let parents: Vec<&Path> = path.ancestors().skip(1).collect();
        for folder in parents.into_iter().rev() {
            if folder.parent().is_some_and(|above| self.layout.is_writable(above)) {
                let tracked = TrackedPath::new(folder.into());
                if !self.pinned.contains(&tracked) {
                    DetachedMount::copy(folder)?.attach(folder)?;
                    self.pinned.push(tracked);
                }
            }
        }
        Ok(())
    }
}

/// Covers a file or folder with an empty one. Programs cope with that better than with a refusal.
pub fn hide(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => mount_new("tmpfs", path, MsFlags::MS_RDONLY, "mode=500"),
        Ok(_) => DetachedMount::copy("/dev/null".as_ref())?.attach(path),
        Err(_) => Ok(()),
    }
}

/// Shows the sandbox's own processes alone. It is read-only, or root could change the kernel's
/// settings there.
pub fn mount_proc() -> Result<()> {
    let flags = MsFlags::MS_RDONLY | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount_new("proc", "/proc".as_ref(), flags, "")
}

/// Commands can make terminals, but not reach the user's.
fn mount_terminals() -> Result<()> {
    mount_new(
        "devpts",
        "/dev/pts".as_ref(),
        MsFlags::MS_NOEXEC,
        "newinstance,ptmxmode=666,mode=620",
    )?;
    if fs::symlink_metadata("/dev/ptmx").is_ok_and(|found| !found.is_symlink()) {
        DetachedMount::copy("/dev/pts/ptmx".as_ref())?.attach("/dev/ptmx".as_ref())?;
    }
    Ok(())
}

fn mount_new(kind: &str, path: &Path, flags: MsFlags, options: &str) -> Result<()> {
    mount(Some(kind), path, Some(kind), flags | MsFlags::MS_NOSUID, Some(options))
        .with_context(|| format!("cannot mount {kind} on {}", path.display()))
}

impl DetachedMount {
    fn copy(path: &Path) -> Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE
            | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
        let tree = open_tree(CWD, path, flags).map(Self);
        tree.with_context(|| format!("cannot mount {}", path.display()))
    }

    fn read_only(self) -> Result<Self> {
        restrict(self.0.as_raw_fd(), c"", MOUNT_ATTR_RDONLY).map(|()| self)
    }

    fn attach(self, path: &Path) -> Result<()> {
        move_mount(self.0, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
            .with_context(|| format!("cannot mount on {}", path.display()))
    }
}

/// Sets attributes on a mount and on all below it.
fn restrict(base: RawFd, path: &std::ffi::CStr, attributes: u64) -> Result<()> {
    // The kernel's `mount_attr`: what to set, what to clear, propagation and a user namespace.
    let change = [attributes, 0, 0, 0];
    let (flags, size) = (AT_RECURSIVE | AT_EMPTY_PATH, size_of_val(&change));
    // SAFETY: both pointers outlive the call, and `size` is that of `change`.
    let outcome = unsafe {
        libc::syscall(libc::SYS_mount_setattr, base, path.as_ptr(), flags, change.as_ptr(), size)
    };
    Ok(Errno::result(outcome).map(drop)?)
}
