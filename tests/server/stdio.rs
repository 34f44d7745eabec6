//! `kit acp` on pipes and sockets that another process holds too.

use std::fs::File;
use std::io::{BufRead, BufReader, Write, pipe};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::*;

/// A reading end and a writing end.
type Ends = (OwnedFd, OwnedFd);

fn pipe_ends() -> Ends {
    pipe().map(|(reader, writer)| (reader.into(), writer.into())).unwrap()
}

fn socket_ends() -> Ends {
    UnixStream::pair().map(|(reader, writer)| (reader.into(), writer.into())).unwrap()
}

fn is_blocking(end: &OwnedFd) -> bool {
    fcntl(end, FcntlArg::F_GETFL).unwrap() & libc::O_NONBLOCK == 0
}

/// Exchanges frames that are larger than a pipe, kills kit, and checks its streams' flags throughout.
fn check(connect: fn() -> Ends, flags: OFlag) {
    let rig = Rig::new();
    let ((input, to_kit), (from_kit, output)) = (connect(), connect());
    let shared = [input.try_clone().unwrap(), output.try_clone().unwrap()];
    for end in &shared {
        fcntl(end, FcntlArg::F_SETFL(flags)).unwrap();
    }
    let are_unchanged = || shared.iter().all(|end| is_blocking(end) == flags.is_empty());
    let mut kit = rig.command(&["acp"]).stdin(input).stdout(output).spawn().unwrap();
    let (mut to_kit, mut from_kit) = (File::from(to_kit), BufReader::new(File::from(from_kit)));

    // kit goes on reading while nobody takes its replies, or the later requests would never fit.
    let ids = ["a", "b", "c"].map(|letter| letter.repeat(1 << 20));
    for id in &ids {
        let params = json!({"protocolVersion": 1});
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "initialize", "params": params});
        to_kit.write_all(format!("{request}\n").as_bytes()).unwrap();
    }
    for _ in &ids {
        let mut line = String::new();
        from_kit.read_line(&mut line).unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        assert!(ids.iter().any(|id| reply["id"] == **id));
    }
    assert!(are_unchanged(), "while kit runs");
    kit.kill().unwrap();
    kit.wait().unwrap();
    assert!(are_unchanged(), "after kit was killed");
}

#[test]
fn blocking_streams_stay_blocking() {
    check(pipe_ends, OFlag::empty());
    check(socket_ends, OFlag::empty());
}

#[test]
fn streams_that_are_already_non_blocking_work_too() {
    check(pipe_ends, OFlag::O_NONBLOCK);
    check(socket_ends, OFlag::O_NONBLOCK);
}
