//! The launcher's loop: it forks a keeper for each child that kit asks for.

use std::collections::HashSet;
use std::os::unix::net::UnixStream;

use anyhow::Result;
use nix::sys::signal::Signal;
use nix::unistd::{ForkResult, fork};

use super::{channel, keeper};

pub fn serve(socket: UnixStream) -> Result<()> {
    // If a keeper is killed, its children fall to the launcher.
    keeper::adopt_orphans()?;
    let mut keepers = HashSet::new();
    while let Ok((request, line, streams)) = channel::accept_line(&socket) {
        // SAFETY: a launcher has one thread.
        match unsafe { fork() } {
            Ok(ForkResult::Parent { child }) => drop(keepers.insert(child)),
            Ok(ForkResult::Child) => {
                drop(socket);
                return keeper::keep(request, line, streams);
            }
            Err(error) => line.reply::<()>(Err(error.into())),
        }
        while let Some((ended, _)) = keeper::wait(libc::WNOHANG) {
            keepers.remove(&ended);
        }
    }
    drop(socket);
    while !keepers.is_empty()
        && let Some((ended, _)) = keeper::wait(0)
    {
        keepers.remove(&ended);
    }
    while keeper::has_children() {
        keeper::signal_descendants(Signal::SIGKILL);
        keeper::wait(0);
    }
    Ok(())
}
