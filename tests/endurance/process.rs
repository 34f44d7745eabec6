//! What a running kit holds, and what a dead one leaves.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};

use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// Resident kilobytes that no file backs. The rest is the page cache's to drop.
    pub heap: u64,
    /// The most kilobytes that were ever resident, of any kind.
    pub peak: u64,
    pub descriptors: usize,
    pub threads: u64,
    pub cpu: Duration,
}

impl Footprint {
    pub fn of(client: &Client) -> Self {
        let folder = format!("/proc/{}", client.pid());
        let [status, stat] =
            ["status", "stat"].map(|name| fs::read_to_string(format!("{folder}/{name}")).unwrap());
        let field = |name: &str| {
            let (_, rest) = status.split_once(name).expect("kit is running");
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        Self {
            heap: field("RssAnon:"),
            peak: field("VmHWM:"),
            descriptors: fs::read_dir(format!("{folder}/fd")).unwrap().count(),
            threads: field("Threads:"),
            cpu: times.map(|ticks| Duration::from_millis(10) * ticks.parse::<u32>().unwrap()).sum(),
        }
    }
}

/// A new session in a `kit acp` that the caller has set up.
pub fn start(rig: &Rig, command: &mut Command) -> Session {
    let mut client = Client::spawn(command).unwrap();
    client.request("initialize", json!({"protocolVersion": 1})).unwrap();
    Session::open(rig, client, "session/new", json!({})).unwrap()
}

/// Closes the session, and puts a new one of the same kit in its place.
pub fn renew(rig: &Rig, session: &mut Session, servers: &Value) -> Result<(), Value> {
    session.request("session/close", json!({}))?;
    session.client.frames.clear();
    let params = json!({"cwd": rig.cwd, "mcpServers": servers});
    session.id =
        session.client.request("session/new", params)?["sessionId"].as_str().unwrap().into();
    Ok(())
}

/// Makes this process the parent of every orphan below it, however it hides. Only for a test that
/// has the process to itself, as an `isolated` one has.
pub struct Orphanage(());

impl Orphanage {
    pub fn open() -> Self {
        nix::sys::prctl::set_child_subreaper(true).unwrap();
        Self(())
    }

    /// Waits until this process has no descendant at all, and returns how long that took.
    pub fn wait_until_empty(&self) -> Duration {
        let began = Instant::now();
        eventually("no process is left", || {
            let mut reaped = std::iter::from_fn(|| waitpid(None, Some(WaitPidFlag::WNOHANG)).ok());
            !reaped.any(|status| status == WaitStatus::StillAlive)
        });
        began.elapsed()
    }
}
