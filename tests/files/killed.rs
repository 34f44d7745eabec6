//! kit is killed at a chosen system call, in the middle of a write.

use std::fs;
use std::os::unix::process::CommandExt;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::{AUTO, numbered_lines, replacing};
use crate::support::{Client, Reply, Rig, Session, assert_has, eventually, json};

/// The C library picks among these.
#[cfg(target_arch = "x86_64")]
const RENAMES: &[i64] = &[libc::SYS_rename, libc::SYS_renameat, libc::SYS_renameat2];
#[cfg(not(target_arch = "x86_64"))]
const RENAMES: &[i64] = &[libc::SYS_renameat, libc::SYS_renameat2];

/// Shortens the file `a`, in a kit that dies at the first of `calls`.
fn edit_until(calls: &[i64], rig: &Rig) {
    // With its copies for undo already made, the edit renames and cuts no other file.
    let (content, call) = (rig.read("a"), Reply::call("edit", replacing("a", "line 1\n", "")));
    let mut first = rig.session(AUTO);
    first.converse("go", [call.clone(), Reply::text("Done.")]);
    first.client.kill();
    rig.write("a", content);

    let rules = calls.iter().map(|call| (*call, Vec::new())).collect();
    let processor = std::env::consts::ARCH.try_into().unwrap();
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::KillProcess, processor);
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    let mut command = rig.command(&["acp"]);
    // SAFETY: it only makes system calls.
    unsafe {
        command.args(AUTO).pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            seccompiler::apply_filter(&filter).map_err(std::io::Error::other)
        })
    };
    let mut client = Client::spawn(&mut command).unwrap();
    client.request("initialize", json!({"protocolVersion": 1})).unwrap();
    let mut session =
        Session::open(rig, client, "session/load", json!({"sessionId": first.id})).unwrap();
    rig.model.say([call]);
    session.begin("again");
    let status = format!("/proc/{}/status", session.client.pid());
    eventually("kit is killed", || {
        fs::read_to_string(&status)
            .is_ok_and(|it| it.contains("zombie") && it.contains("Threads:\t1\n"))
    });
}

/// What the next session says.
fn recover(rig: &Rig) -> String {
    let mut session = rig.session(AUTO);
    session.converse("hello", [Reply::text("Hello.")]);
    session.everything().text()
}

fn with_a_torn_file() -> Rig {
    let rig = Rig::new();
    fs::hard_link(rig.write("a", numbered_lines(2000)), rig.path("twin")).unwrap();
    edit_until(&[libc::SYS_ftruncate], &rig);
    assert!(rig.read("a").starts_with("line 2\n") && rig.read("a").ends_with("2000\ne 2000\n"));
    rig
}

#[test]
fn until_it_is_complete_a_draft_has_no_name() {
    let rig = Rig::new();
    rig.write("a", numbered_lines(3));
    edit_until(&[libc::SYS_linkat], &rig);
    assert_eq!((rig.cwd.read_dir().unwrap().count(), rig.read("a")), (1, numbered_lines(3)));
}

#[test]
fn a_draft_that_was_left_is_removed() {
    let rig = Rig::new();
    rig.write("a", numbered_lines(3));
    edit_until(RENAMES, &rig);
    assert_eq!(rig.cwd.read_dir().unwrap().count(), 2);
    assert_eq!(recover(&rig), "Hello.");
    assert_eq!((rig.cwd.read_dir().unwrap().count(), rig.read("a")), (1, numbered_lines(3)));
}

#[test]
fn a_file_that_was_half_written_in_place_is_put_back() {
    let rig = with_a_torn_file();
    assert_has(recover(&rig), "was killed while it wrote");
    assert!(rig.read("a") == numbered_lines(2000) && rig.read("twin") == rig.read("a"));
    assert_eq!(rig.path("~/.local/share/kit/writing").read_dir().unwrap().count(), 0);
}

#[test]
fn a_half_written_file_that_the_user_has_changed_since_is_left_alone() {
    let rig = with_a_torn_file();
    let mended = rig.read("a").replace("line 7\n", "LINE 7\n");
    rig.write("a", &mended);
    assert_eq!(recover(&rig), "Hello.");
    assert!(rig.read("a") == mended);
}
