//! The launcher's loop: it forks a supervisor for each child that kit asks for.

use std::collections::HashSet;
use std::os::unix::net::UnixStream;

use anyhow::Result;
use nix::sys::signal::Signal;
use nix::unistd::{ForkResult, fork};

use super::{KitChannel, supervisor};

/// Returns when kit has closed the socket and every child has ended. It also returns in each
/// supervisor, once that is done.
pub fn serve(socket: UnixStream) -> Result<()> {
    // If a supervisor is killed, its children become the launcher's.
    supervisor::adopt_orphans()?;
    let mut supervisors = HashSet::new();
    while let Ok((kit, streams)) = KitChannel::accept(&socket) {
        // SAFETY: a launcher has one thread.
        match unsafe { fork() } {
            Ok(ForkResult::Parent { child }) => {
                supervisors.insert(child);
            }
            Ok(ForkResult::Child) => {
                drop(socket);
                return supervisor::run(kit, streams);
            }
            Err(error) => kit.reply::<()>(Err(error.into())),
        }
        while let Some((ended, _)) = supervisor::wait(libc::WNOHANG) {
            supervisors.remove(&ended);
        }
    }
    drop(socket);
    while !supervisors.is_empty()
        && let Some((ended, _)) = supervisor::wait(0)
    {
        supervisors.remove(&ended);
    }
    // Whatever is left has lost its supervisor.
    while supervisor::has_children() {
        supervisor::signal_descendants(Signal::SIGKILL);
        supervisor::wait(0);
    }
    Ok(())
}
