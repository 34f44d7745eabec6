use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::SystemTime;

use super::editor::formatting;
use super::{AUTO, bytes, edit, replacing};
use crate::support::{Reply, Rig, Session, assert_has, json};

/// What a command says, whether it succeeds or fails.
fn command(session: &mut Session, text: &str) -> String {
    let turn = session.prompt(text);
    if turn.reply.is_ok() { turn.text() } else { turn.error().into() }
}

/// One turn that edits `a` twice and `b` once, and creates `c`.
fn after_a_turn() -> (Rig, Session) {
    let rig = Rig::new();
    rig.write("a", b"one\r\nse\xf1al\r\n");
    rig.write("b", "one\n");
    let mut session = rig.session(AUTO);
    let calls = Reply::call("edit", replacing("a", "one", "two"))
        .and_call("edit", replacing("a", "two", "three"))
        .and_call("edit", replacing("b", "one", "two"))
        .and_call("write", json!({"path": "c", "content": "new\n"}));
    session.converse("change things", [calls, Reply::text("Done.")]);
    (rig, session)
}

#[track_caller]
fn assert_not_undone(rig: &Rig) {
    assert_eq!(bytes(rig, "a"), b"three\r\nse\xf1al\r\n");
    assert_eq!(rig.read("c"), "new\n");
}

fn snapshots(rig: &Rig, session: &Session) -> PathBuf {
    rig.journal(&session.id).with_extension("").join("snapshots")
}

#[test]
fn undo_and_redo_restore_exact_bytes_after_a_crash() {
    let (rig, mut session) = after_a_turn();
    session.client.kill();
    rig.write("other", "the user's\n");
    let mut session = rig.load(&session.id, AUTO);
    command(&mut session, "/undo");
    assert_eq!(bytes(&rig, "a"), b"one\r\nse\xf1al\r\n");
    assert_eq!([rig.read("b"), rig.read("other")], ["one\n", "the user's\n"]);
    assert!(!rig.path("c").exists());
    command(&mut session, "/redo");
    assert_not_undone(&rig);
}

#[test]
fn redo_brings_a_created_file_back_with_the_mode_that_it_had_come_to_have() {
    let (rig, mut session) = after_a_turn();
    fs::set_permissions(rig.path("c"), Permissions::from_mode(0o700)).unwrap();
    command(&mut session, "/undo");
    session.client.kill();
    command(&mut rig.load(&session.id, AUTO), "/redo");
    assert_eq!(rig.path("c").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn diff_shows_the_net_effect() {
    let (_rig, mut session) = after_a_turn();
    let diff = command(&mut session, "/diff");
    assert_has(&diff, "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-one\n+three\n");
    assert_has(&diff, "--- /dev/null\n+++ b/c\n@@ -0,0 +1 @@\n+new");
}

#[test]
fn undo_stops_on_a_file_that_has_changed_since() {
    let (rig, mut session) = after_a_turn();
    rig.write("b", "two\nthe user's\n");
    assert_has(command(&mut session, "/undo"), "b has changes");
    assert_not_undone(&rig);
    assert_eq!(rig.read("b"), "two\nthe user's\n");
    rig.write("b", "one\n");
    command(&mut session, "/undo");
    assert!(!rig.path("c").exists());
}

#[test]
fn undo_keeps_what_the_user_did_between_two_edits() {
    let rig = Rig::new();
    let path = rig.write("a", "one\n");
    let mut edits = [("one", "two"), ("two", "three")].into_iter();
    rig.model.otherwise(move |_| {
        let Some((old, new)) = edits.next() else { return Reply::text("Done.") };
        if old == "two" {
            fs::write(&path, "two\nthe user's\n").unwrap();
        }
        Reply::call("edit", replacing("a", old, new))
    });
    let mut session = rig.session(AUTO);
    session.prompt("change things");
    assert!(!command(&mut session, "/diff").contains("+the user's"));
    assert_has(command(&mut session, "/undo"), "a has changes");
    assert_eq!(rig.read("a"), "three\nthe user's\n");
}

#[test]
fn undo_without_its_snapshots_touches_nothing() {
    let (rig, mut session) = after_a_turn();
    for snapshot in snapshots(&rig, &session).read_dir().unwrap() {
        fs::write(snapshot.unwrap().path(), "damaged").unwrap();
    }
    assert_has(command(&mut session, "/undo"), "no longer has its copy");
    fs::remove_dir_all(snapshots(&rig, &session)).unwrap();
    assert_has(command(&mut session, "/undo"), "no longer has its copy");
    assert_not_undone(&rig);
}

#[test]
fn an_undo_that_fails_halfway_is_rolled_back() {
    let (rig, mut session) = after_a_turn();
    fs::set_permissions(rig.path("b"), Permissions::from_mode(0o444)).unwrap();
    assert_has(command(&mut session, "/undo"), "No file was restored");
    assert_not_undone(&rig);
}

#[test]
fn only_touched_files_are_kept_and_the_oldest_go_past_the_quota() {
    let (rig, mut session) = after_a_turn();
    let folder = snapshots(&rig, &session);
    assert_eq!(folder.read_dir().unwrap().count(), 6);
    let ancient = File::create(folder.join("ancient")).unwrap();
    ancient.set_len(128 << 20).unwrap();
    ancient.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    edit(&mut session, "b", "two", "three");
    assert!(!folder.join("ancient").exists());
    assert_eq!(folder.read_dir().unwrap().count(), 7);
}

#[test]
fn undo_sees_through_an_editors_reformatting() {
    let rig = Rig::new().in_editor();
    rig.write("a", "one  \nend");
    let mut session = rig.session(AUTO);
    session.client.editor.overrides = Some(Box::new(formatting));
    edit(&mut session, "a", "end", "END");
    assert_has(command(&mut session, "/diff"), "+one\n+END\n");
    command(&mut session, "/undo");
    assert_eq!(rig.read("a"), "one  \nend");
    command(&mut session, "/redo");
    assert_eq!(rig.read("a"), "one\nEND\n");
}

#[test]
fn undo_keeps_the_users_unsaved_edits() {
    let rig = Rig::new().in_editor();
    let path = rig.write("a", "one\n");
    let mut session = rig.session(AUTO);
    session.client.editor.buffers.insert(path.clone(), "one\nearlier\n".into());
    edit(&mut session, "a", "one", "two");
    session.client.editor.buffers.insert(path, "two\nearlier\nlater\n".into());
    assert_has(command(&mut session, "/undo"), "a has changes");
    session.client.editor.buffers.clear();
    command(&mut session, "/undo");
    assert_eq!(rig.read("a"), "one\nearlier\n");
}
