//! Which program serves as the launcher, and how it learns that it is one.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};

use super::{KitChannel, server};
use crate::workspace::process::terminal;
use crate::workspace::sandbox;

// The first argument of a process that kit starts from its own program says what it is to be.
pub const UNCONFINED: &str = "--launcher=unconfined";
pub const CONFINED: &str = "--launcher=confined";
pub const TERMINAL: &str = "--launcher=terminal";

/// Set once this program has shown, by calling [`launch_if_asked`], that it can be a launcher.
static IS_OWN_LAUNCHER: AtomicBool = AtomicBool::new(false);
/// The program that [`use_launcher`] named.
static CHOSEN: OnceLock<PathBuf> = OnceLock::new();

/// The launcher's entry point. Returns at once, unless this process was started as a launcher.
pub fn launch_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    let outcome = match arguments.next().as_ref().and_then(|role| role.to_str()) {
        Some(UNCONFINED) => serve(false).map(|()| 0),
        Some(CONFINED) => serve(true).map(|()| 0),
        Some(TERMINAL) => terminal::show(arguments.next().unwrap_or_default().as_ref()),
        _ => return IS_OWN_LAUNCHER.store(true, Ordering::Relaxed),
    };
    std::process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("kit: {error:#}");
        1
    }))
}

/// Names a `kit` binary, of this library's version, to start children through. It is for a program
/// that cannot call [`launch_if_asked`](crate::launch_if_asked). Only the first call counts.
pub fn use_launcher(kit: impl Into<PathBuf>) {
    CHOSEN.get_or_init(|| kit.into());
}

/// The launcher, by a path that other programs can run.
pub fn executable() -> Result<PathBuf> {
    match CHOSEN.get() {
        Some(chosen) => Ok(chosen.clone()),
        None if IS_OWN_LAUNCHER.load(Ordering::Relaxed) => {
            std::env::current_exe().context("cannot find kit's own program")
        }
        None => anyhow::bail!(
            "this program cannot start commands: it must call kit's `launch_if_asked` first in \
             `main`, or name a kit binary with `use_launcher`"
        ),
    }
}

/// The launcher, by a path that kit can still run after an upgrade has replaced the file.
pub fn own_image() -> Result<PathBuf> {
    let named = executable()?;
    let is_ours = cfg!(target_os = "linux") && CHOSEN.get().is_none();
    Ok(if is_ours { "/proc/self/exe".into() } else { named })
}

fn serve(confined: bool) -> Result<()> {
    // A session of its own keeps it from the terminal, and from whatever kills kit's process group.
    nix::unistd::setsid()?;
    close_inherited_files();
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    if confined {
        let (kit, _) = KitChannel::accept(&socket)?;
        let entered = sandbox::enter(&kit.receive()?, &kit, &socket);
        let is_confined = entered.is_ok();
        kit.reply(entered);
        ensure!(is_confined, "the sandbox could not be entered");
    }
    server::serve(socket)
}

/// Whatever kit's own parent left open would be a way out of the sandbox.
fn close_inherited_files() {
    let names = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = names.filter_map(|name| name.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > libc::STDERR_FILENO) {
        // SAFETY: nothing has run in this process that could own a descriptor.
        unsafe { libc::close(fd) };
    }
}
