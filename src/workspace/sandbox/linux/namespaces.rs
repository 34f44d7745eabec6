//! The full sandbox: mount, process, IPC and network namespaces of its own.
//!
//! The process that creates them forks. Its child, the first process in the new process namespace,
//! goes on as the launcher. The parent stays outside, where commands cannot see it, and keeps its
//! right to mount: it protects the paths that kit finds later.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::PathBuf;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{ForkResult, fork, getegid, geteuid};

use super::mounts::{self, Mounts};
use super::{landlock, privileges};
use crate::workspace::process::launcher::KitChannel;
use crate::workspace::protected::resolved;
use crate::workspace::sandbox::Setup;
use crate::workspace::sandbox::protected_paths::ProtectedPath;

pub fn enter(setup: &Setup, kit: &KitChannel, socket: &UnixStream) -> Result<Vec<&'static str>> {
    let layout = &setup.layout;
    let sockets = if landlock::can_restrict_sockets() { Vec::new() } else { listening_sockets() };
    create(layout.online).context("the system denies them")?;
    let mut mounts = Mounts::new(layout)?;
    mounts.protect(&setup.protected)?;
    for socket in sockets.iter().filter(|s| !layout.granted.iter().any(|open| s.starts_with(open)))
    {
        mounts::hide(socket)?;
    }
    if !layout.online {
        enable_loopback().context("cannot bring up the loopback interface")?;
    }
    // SAFETY: a launcher has one thread.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        // kit learns of the launcher's death when the last copy of this socket closes.
        // SAFETY: this process exits without using or dropping the socket.
        unsafe { libc::close(socket.as_raw_fd()) };
        while let Ok(protected) = kit.receive::<Vec<ProtectedPath>>() {
            kit.reply(mounts.protect(&protected));
        }
        let _ = nix::sys::wait::waitpid(child, None);
        std::process::exit(0);
    }
    mounts::mount_proc()?;
    privileges::filter_calls(privileges::Sockets::Any)?;
    landlock::close_outside_sockets(layout)
}

fn create(online: bool) -> Result<()> {
    let mut wanted = CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC;
    wanted.set(CloneFlags::CLONE_NEWNET, !online);
    let (user, group) = (geteuid(), getegid());
    // In a user namespace, root could no longer work on other users' files.
    if user.is_root() && unshare(wanted).is_ok() {
        return Ok(());
    }
    unshare(wanted | CloneFlags::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    Ok(fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?)
}

/// A read-only mount does not stop a connection. So where Landlock cannot either, each socket that
/// is open now has to be hidden.
fn listening_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let listed = table.lines().filter_map(|row| Some(format!("/{}", row.split_once(" /")?.1)));
    // In a container, the table does not list a socket that is mounted from the host.
    let all = listed.chain(["/var/run/docker.sock".into()]);
    let mut paths: Vec<_> = all.map(|path| resolved(path.as_ref())).collect();
    paths.sort();
    paths.dedup();
    paths.retain(|path| {
        fs::metadata(path).is_ok_and(|m| std::os::unix::fs::FileTypeExt::is_socket(&m.file_type()))
    });
    paths
}

fn enable_loopback() -> Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: all zeroes are a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request takes an `ifreq`, which outlives the call.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
