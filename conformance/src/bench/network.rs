//! A network with nothing on it but loopback, so that no agent reaches its maker.

use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::{fs, mem};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getegid, geteuid};

/// Moves this process, and so all that it starts, into a network namespace of its own.
pub fn isolate() -> Result<()> {
    enter().and_then(|()| raise_loopback()).context(
        "cannot make a private network; allow user namespaces, or accept the risk with \
         --keep-network",
    )
}

fn enter() -> Result<()> {
    let (user, group) = (geteuid(), getegid());
    if !user.is_root() {
        unshare(CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    Ok(unshare(CloneFlags::CLONE_NEWNET)?)
}

fn raise_loopback() -> Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut interface: libc::ifreq = unsafe { mem::zeroed() };
    interface.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    interface.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &interface) })?;
    Ok(())
}
