//! Which program serves as the launcher, and how it learns that it is one.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};

use super::{channel, server};
use crate::workspace::process::terminal;
use crate::workspace::sandbox::{self, Setup};

pub const UNCONFINED: &str = "--launcher=unconfined";
pub const CONFINED: &str = "--launcher=confined";
pub const SHOW: &str = "--launcher=terminal";

static SERVES_ITSELF: AtomicBool = AtomicBool::new(false);
static CHOSEN: OnceLock<PathBuf> = OnceLock::new();

/// The launcher's entry point. Returns at once, unless this process was started as a launcher.
///
/// A program that embeds kit calls it first in `main`, before it starts a thread or a runtime, and
/// so becomes its own launcher. One that cannot do so calls [`use_launcher`].
pub fn launch_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    let outcome = match arguments.next().as_ref().and_then(|role| role.to_str()) {
        Some(UNCONFINED) => serve(false).map(|()| 0),
        Some(CONFINED) => serve(true).map(|()| 0),
        Some(SHOW) => terminal::show(arguments.next().unwrap_or_default().as_ref()),
        _ => return SERVES_ITSELF.store(true, Ordering::Relaxed),
    };
    std::process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("kit: {error:#}");
        1
    }))
}

/// Names a `kit` binary, of this library's version, to start children through. The first call
/// counts.
pub fn use_launcher(kit: impl Into<PathBuf>) {
    CHOSEN.get_or_init(|| kit.into());
}

/// The launcher, by a path that other programs can run.
pub fn executable() -> Result<PathBuf> {
    match CHOSEN.get() {
        Some(chosen) => Ok(chosen.clone()),
        None if SERVES_ITSELF.load(Ordering::Relaxed) => {
            std::env::current_exe().context("cannot find kit's own program")
        }
        None => anyhow::bail!(
            "this program cannot start commands: it must call kit's `launch_if_asked` first in \
             `main`, or name a kit binary with `use_launcher`"
        ),
    }
}

/// The same, by a path that still works after an upgrade has replaced the file.
pub fn own_image() -> Result<PathBuf> {
    let named = executable()?;
    let is_ours = cfg!(target_os = "linux") && CHOSEN.get().is_none();
    Ok(if is_ours { "/proc/self/exe".into() } else { named })
}

fn serve(confined: bool) -> Result<()> {
    // Out of reach of the terminal, and of whatever kills kit's process group.
    nix::unistd::setsid()?;
    close_inherited_files();
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    if confined {
        let (setup, line, _) = channel::accept_line::<Setup>(&socket)?;
        let entered = sandbox::enter(&setup, &line, &socket);
        let is_confined = entered.is_ok();
        line.reply(entered);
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
