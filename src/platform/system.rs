//! Facts about this machine and its operating system.

/// Whether services are run by launchd rather than systemd.
pub const USES_LAUNCHD: bool = cfg!(target_os = "macos");
/// Whether desktop programs keep their settings where the XDG variables say.
pub const FOLLOWS_XDG: bool = cfg!(target_os = "linux");
/// Whether there is a desktop only if `DISPLAY` or `WAYLAND_DISPLAY` names one.
pub const DESKTOP_NEEDS_DISPLAY: bool = cfg!(target_os = "linux");
/// Whether the system's own bash is version 3, which parses some commands differently.
pub const HAS_BASH_3: bool = cfg!(target_os = "macos");

/// The physical memory in bytes, or 0 if the system does not say.
pub fn memory() -> u64 {
    // SAFETY: `sysconf` takes no pointers and changes nothing.
    let value = |name| u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0);
    value(libc::_SC_PHYS_PAGES).saturating_mul(value(libc::_SC_PAGESIZE))
}

/// The machine's name without its domain.
pub fn host_name() -> String {
    let Ok(system) = nix::sys::utsname::uname() else { return String::new() };
    system.nodename().to_string_lossy().split('.').next().unwrap_or_default().into()
}
