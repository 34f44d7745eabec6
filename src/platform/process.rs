//! Starting processes that outlive kit, telling how one ended, and the limits of kit's own.

use std::ffi::CString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::unistd::{alarm, setsid};

/// Lets the process that `command` starts outlive kit's terminal, and keeps Ctrl+C from it.
pub fn detach(command: &mut tokio::process::Command) {
    // SAFETY: `setsid` is safe to call between fork and exec.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
}

/// Runs `command` in place of this program, under the same process id. Returns only if it fails.
pub fn replace_with(command: &mut Command) -> io::Error {
    command.exec()
}

/// The name of the signal that ended a process, if one did.
pub fn fatal_signal(status: ExitStatus) -> Option<&'static str> {
    Signal::try_from(status.signal()?).ok().map(Signal::as_str)
}

/// Has the system end this process after `seconds`, whatever it is doing then.
pub fn start_watchdog(seconds: u32) {
    alarm::set(seconds);
}

pub fn stop_watchdog() {
    alarm::cancel();
}

pub fn was_ended_by_watchdog(status: ExitStatus) -> bool {
    status.signal() == Some(libc::SIGALRM)
}

/// Lets this process have `wanted` files open, or as many as the system allows.
pub fn raise_open_file_limit(wanted: u64) -> io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard.min(wanted).max(soft), hard)?)
}

/// Overwrites a variable's value in the environment that this process was started with, which
/// other processes can read.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn erase_variable(name: &str) {
    let Ok(name) = CString::new(name) else { return };
    // SAFETY: the value keeps its length and its closing NUL.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        if !value.is_null() {
            value.write_bytes(b'x', libc::strlen(value));
        }
    }
}

/// Keeps the user's other processes from reading this one's memory, where they otherwise could.
pub fn hide_memory() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_dumpable(false)?;
    Ok(())
}
