//! Commands, jobs, editor terminals and the sandbox.

mod commands;
mod editor;
mod jobs;
mod lifetime;
mod output;
#[cfg(target_os = "linux")]
mod sandbox;

use std::fs::{File, OpenOptions};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;

use crate::support::*;

const SANDBOXED: &[&str] = &["--approval", "auto"];
const UNCONFINED: &[&str] = &["--approval", "auto", "--sandbox", "off"];

/// Ignores SIGTERM, and leaves its session and its parent.
const STUBBORN: &str = "trap '' TERM; (perl -MPOSIX -e 'setsid; sleep 600' &)";

#[track_caller]
fn sh(session: &mut Session, command: &str) -> String {
    session.call("shell", json!({"command": command}))
}

fn calling(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command}))
}

/// A named pipe that a command and all its children hold open. Unlike a process id, it means the
/// same inside a sandbox and out.
struct Pulse(File);

impl Pulse {
    const HOLD: &str = "exec 9>pulse";
    const BEAT: &str = "printf x >&9";

    fn new(rig: &Rig) -> Self {
        nix::unistd::mkfifo(&rig.path("pulse"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let mut options = OpenOptions::new();
        Self(options.read(true).custom_flags(libc::O_NONBLOCK).open(rig.path("pulse")).unwrap())
    }

    /// Runs `first`, says so, and then waits for ever.
    fn after(first: &str) -> String {
        format!("{}; {first}; {}; sleep 600", Self::HOLD, Self::BEAT)
    }

    fn wait_for_start(&mut self) {
        eventually("the command starts", || matches!(self.0.read(&mut [0]), Ok(1)));
    }

    fn is_held(&mut self) -> bool {
        !matches!(self.0.read(&mut [0]), Ok(0))
    }

    fn wait_for_end(&mut self) {
        eventually("every process has ended", || !self.is_held());
    }
}
