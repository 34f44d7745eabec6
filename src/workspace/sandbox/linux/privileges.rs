//! What both Linux sandboxes take from a launcher: root's powers, and some system calls.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use nix::sys::prctl;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

pub const HARMLESS_DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// The kernel's key store holds secrets, and io_uring makes sockets unseen by the filter.
const DENIED_CALLS: [i64; 4] =
    [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup];

/// On x86-64 every call has a second number, with this bit set.
const X32: i64 = 0x4000_0000;

/// The kinds of socket that commands may create.
pub enum Sockets {
    /// Any that a network namespace confines.
    Any,
    Only {
        internet: bool,
        unix: bool,
    },
}

/// Root keeps only what ordinary work on files needs.
pub fn drop_capabilities() -> Result<()> {
    let ordinary = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::KILL
        | CapabilitySet::SETGID
        | CapabilitySet::SETUID
        | CapabilitySet::NET_BIND_SERVICE;
    let (held, none) = (capabilities(None)?.permitted, CapabilitySet::empty());
    let kept = if nix::unistd::geteuid().is_root() { held & ordinary } else { none };
    set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: none })?;
    prctl::set_no_new_privs()?;
    // No command may trace a supervisor, or take its channel to kit.
    Ok(prctl::set_dumpable(false)?)
}

pub fn filter_calls(sockets: Sockets) -> Result<()> {
    let family = |comparison, family: i32| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, comparison, family as u64)
    };
    let denied_sockets = match sockets {
        Sockets::Any => vec![family(SeccompCmpOp::Eq, libc::AF_VSOCK)?],
        Sockets::Only { internet, unix } => {
            let known = [
                (libc::AF_NETLINK, true),
                (libc::AF_UNIX, unix),
                (libc::AF_INET, internet),
                (libc::AF_INET6, internet),
            ];
            let allowed = known.into_iter().filter(|(_, allowed)| *allowed);
            allowed.map(|(name, _)| family(SeccompCmpOp::Ne, name)).collect::<Result<_, _>>()?
        }
    };
    let mut rules = BTreeMap::from(DENIED_CALLS.map(|call| (call, Vec::new())));
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(denied_sockets)?]);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_keys().map(|call| (call | X32, Vec::new())));
    }
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let processor = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, processor)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?).context("the kernel lacks seccomp")
}
