//! The launcher's loop. It keeps one keeper forked ahead, so that no child waits for a fork.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::Result;
use nix::sys::signal::Signal;
use nix::unistd::{ForkResult, fork};

use super::{channel, keeper};

pub fn serve(socket: UnixStream) -> Result<()> {
    // If a keeper is killed, its children fall to the launcher.
    keeper::adopt_orphans()?;
    let mut keepers = HashSet::new();
    loop {
        let (mut taken, mut announce) = std::io::pipe()?;
        // SAFETY: a launcher has one thread.
        let ForkResult::Parent { child } = (unsafe { fork() })? else {
            let Ok((request, line, streams)) = channel::accept_line(&socket) else { return Ok(()) };
            drop(socket);
            return keeper::keep(request, line, streams, move || drop(announce.write_all(b"!")));
        };
        drop(announce);
        keepers.insert(child);
        if taken.read_exact(&mut [0]).is_err() {
            break;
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
