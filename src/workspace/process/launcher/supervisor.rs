//! The process that watches over one child, and ends all that it started when kit hangs up.

use std::collections::HashMap;
use std::io::Read;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpid};

use super::channel::{Exit, KitChannel, Request};

/// How long a process has to tidy up before it is killed.
const GRACE: Duration = Duration::from_millis(300);
const POLL: Duration = Duration::from_millis(20);

/// Only Linux hands orphans to a process that asks for them. Elsewhere a supervisor goes by the
/// child's process group.
const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

/// Starts the child, reports its exit, and closes the channel when nothing of it is left.
pub fn run(kit: KitChannel, streams: Vec<OwnedFd>) -> Result<()> {
    let child = match start(kit.receive()?, streams) {
        Ok(child) => child,
        Err(error) => {
            kit.reply::<()>(Err(error));
            return Ok(());
        }
    };
    let mut from_kit = kit.0.try_clone()?;
    thread::Builder::new().spawn(move || {
        let _ = from_kit.read_to_end(&mut Vec::new());
        end_all(child)
    })?;
    let group_remains = || !ADOPTS_ORPHANS && killpg(child, None).is_ok();
    while let Some((ended, status)) = wait(0) {
        if ended == child {
            kit.reply(Ok(Exit { status, was_last: !has_children() && !group_remains() }));
        }
    }
    while group_remains() {
        thread::sleep(POLL);
    }
    Ok(kit.0.shutdown(Shutdown::Write)?)
}

fn start(request: Request, streams: Vec<OwnedFd>) -> Result<Pid> {
    adopt_orphans()?;
    let [input, output, errors] = streams.try_into().ok().context("kit sent no streams")?;
    let (name, arguments) = request.argv.split_first().context("the command is empty")?;
    let mut command = Command::new(&request.program);
    command.arg0(name).args(arguments).envs(request.env.iter()).current_dir(&request.cwd);
    match command.stdin(input).stdout(output).stderr(errors).process_group(0).spawn() {
        Ok(child) => Ok(Pid::from_raw(child.id().try_into()?)),
        Err(_) if !request.cwd.is_dir() => bail!("the folder {} is gone", request.cwd.display()),
        Err(error) => bail!("cannot run {}: {error}", request.program.display()),
    }
}

/// Never returns: the supervisor exits when nothing is left to end.
fn end_all(group: Pid) {
    let send = |signal| {
        if ADOPTS_ORPHANS {
            signal_descendants(signal);
        } else {
            let _ = killpg(group, signal);
        }
    };
    send(Signal::SIGTERM);
    thread::sleep(GRACE);
    loop {
        send(Signal::SIGKILL);
        thread::sleep(POLL);
    }
}

/// Makes this process the parent of any descendant that loses its own, so that none slips away.
pub fn adopt_orphans() -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        // With a name of its own, it survives `killall -9 kit` and can clean up.
        nix::sys::prctl::set_name(c"kit-launcher")?;
        nix::sys::prctl::set_child_subreaper(true)?;
    }
    Ok(())
}

/// The next child to end, with its raw status.
pub fn wait(flags: i32) -> Option<(Pid, i32)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &mut status, flags) };
    (pid > 0).then(|| (Pid::from_raw(pid), status))
}

/// Reaps the children that have ended, and says whether any are still running.
pub fn has_children() -> bool {
    while wait(libc::WNOHANG).is_some() {}
    nix::sys::wait::waitpid(None, Some(nix::sys::wait::WaitPidFlag::WNOHANG)).is_ok()
}

/// Parents go first, so that no shell lives to start its next command.
pub fn signal_descendants(signal: Signal) {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        if let Some(parent) = parent_of(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut pending = children.remove(&getpid().as_raw()).unwrap_or_default();
    while let Some(pid) = pending.pop() {
        let _ = kill(Pid::from_raw(pid), signal);
        pending.extend(children.remove(&pid).unwrap_or_default());
    }
}

fn parent_of(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}
