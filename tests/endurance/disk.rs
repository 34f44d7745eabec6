//! Disks that fill up or refuse all writing. Each is a mount in the test's own namespace.

use std::fs;
use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statvfs::statvfs;

use super::process::Orphanage;
use super::scale::{Dice, size};
use super::work::{self, Work};
use super::{Faults, UNCONFINED};
use crate::support::*;

const NO_SPACE: &str = "No space left on device";
const HIDDEN_CAUSE: &str = "an error that hides its cause";
const AMPLE: u64 = 64 << 20;

/// A tmpfs.
struct Disk(PathBuf);

impl Disk {
    fn mount(path: &Path) -> Self {
        fs::create_dir_all(path).unwrap();
        mount(Some("tmpfs"), path, Some("tmpfs"), MsFlags::empty(), Some("size=64m")).unwrap();
        Self(path.into())
    }

    fn leave_room(&self, bytes: u64) {
        let stats = statvfs(&self.0).unwrap();
        let used = (stats.blocks() - stats.blocks_free()) * stats.fragment_size();
        // A size of zero would mean no limit.
        self.remount(MsFlags::empty(), &format!("size={}", (used + bytes).max(1)));
    }

    fn remount(&self, flags: MsFlags, options: &str) {
        let none = None::<&str>;
        mount(none, &self.0, none, MsFlags::MS_REMOUNT | flags, Some(options)).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = umount2(&self.0, MntFlags::MNT_DETACH);
    }
}

#[test]
fn a_full_disk_under_the_journal_loses_nothing_and_work_goes_on_once_there_is_room() {
    isolated(|| fill_again_and_again("~/.local"));
}

#[test]
fn a_full_disk_under_the_project_breaks_no_file() {
    isolated(|| fill_again_and_again("."));
}

fn fill_again_and_again(folder: &str) {
    let (mut dice, mut faults, mut fillings) = (Dice::new(0), Faults::default(), 0);
    let orphanage = Orphanage::open();
    for number in 0..size(1, 10) {
        let rig = work::rig(number);
        let disk = Disk::mount(&rig.path(folder));
        let mut work = Work::new(rig, number, 32 << 10);
        for _ in 0..size(2, 10) {
            let mut session = work.open(&mut faults);
            // Less than a large file takes, so that the disk is sure to fill.
            disk.leave_room(dice.magnitude(15) as u64 / 2);
            work_until_full(&mut work, &mut session, &mut faults);
            fillings += 1;
            if dice.one_in(2) {
                session.client.kill();
                work.take_frames(&mut session);
                orphanage.wait_until_empty();
                // Opening writes the results of interrupted calls, so it may have to wait for room.
                let (mut client, method, params) = work.start_kit();
                let refusal = client.request(method, params).err().map(|it| it.to_string());
                faults.note(HIDDEN_CAUSE, refusal.filter(|it| !it.contains(NO_SPACE)));
                client.hang_up();
                disk.leave_room(AMPLE);
                session = work.open(&mut faults);
            }
            disk.leave_room(AMPLE);
            work.check_recovery(&mut session, &mut faults);
            assert!(session.client.hang_up().success());
            orphanage.wait_until_empty();
        }
        work.open(&mut faults).client.hang_up();
        drop(disk);
    }
    println!("full disk under {folder}: {fillings} fillings");
    faults.assert_none();
}

fn work_until_full(work: &mut Work, session: &mut Session, faults: &mut Faults) {
    for _ in 0..200 {
        let error = session.prompt("carry on").reply.err().map(|error| error.to_string());
        let turn = work.take_frames(session);
        work.check_changes(&turn, faults);
        faults.note(HIDDEN_CAUSE, error.filter(|it| !it.contains(NO_SPACE)));
        if turn.frames.iter().any(|frame| frame.to_string().contains(NO_SPACE)) {
            return;
        }
    }
    panic!("kit never said that the disk is full");
}

#[test]
fn an_undo_on_a_full_disk_changes_nothing_and_works_later() {
    isolated(|| {
        let rig = Rig::new();
        let disk = Disk::mount(&rig.cwd);
        let old = "old\n".repeat(5000);
        rig.write("a.txt", &old);
        let mut session = rig.session(UNCONFINED);
        session.call("read", json!({"path": "a.txt", "limit": 1}));
        session.call("write", json!({"path": "a.txt", "content": "new\n"}));
        disk.leave_room(0);
        assert_has(json!(session.prompt("/undo").frames).to_string(), NO_SPACE);
        assert_eq!(rig.read("a.txt"), "new\n");
        disk.leave_room(AMPLE);
        assert_has(session.prompt("/undo").text(), "Restored `a.txt`");
        assert!(rig.read("a.txt") == old);
    });
}

#[test]
fn a_read_only_home_is_named_and_no_session_gets_round_it() {
    isolated(|| {
        let rig = Rig::new();
        let disk = Disk::mount(&rig.home);
        let mut earlier = rig.session(&[]);
        earlier.converse("hi", [Reply::text("Said before.")]);
        earlier.client.hang_up();
        disk.remount(MsFlags::MS_RDONLY, "");

        let mut session = rig.session(&[]);
        let turn = session.prompt("hi");
        assert_has(turn.error(), "Read-only file system");
        assert_has(turn.error(), "--no-session");
        let run = rig.run(&["say hi"]);
        assert_eq!(run.code, Some(1));
        assert_has(run.stderr, "--no-session");
        let params = json!({"sessionId": earlier.id});
        let refusal = Session::open(&rig, rig.client(&[]), "session/load", params).err().unwrap();
        assert_has(refusal.to_string(), "Read-only file system");

        let mut unstored = rig.session(&["--no-session", "--approval", "auto"]);
        rig.write("a.txt", "old\n");
        unstored.call("edit", json!({"path": "a.txt", "old_text": "old", "new_text": "new"}));
        assert_has(
            unstored.call("shell", json!({"command": "seq 50000; cat a.txt"})),
            "50000\nnew",
        );

        disk.remount(MsFlags::empty(), "");
        assert_eq!(session.converse("and now?", [Reply::text("Stored.")]).text(), "Stored.");
        assert_eq!(rig.load(&earlier.id, &[]).everything().text(), "Said before.");
    });
}
