use std::fs;
use std::os::unix::fs::symlink;

use super::{AUTO, edit, read, replacing, turn_with, write};
use crate::support::{Reply, Rig, Session, Value, assert_has, json};

/// An editor that serves `\n` endings, and that trims and ends each line as it saves.
pub fn formatting(method: &str, params: &Value) -> Option<Result<Value, Value>> {
    let path = params["path"].as_str()?;
    if method == "fs/read_text_file" {
        let text = fs::read_to_string(path).unwrap_or_default();
        return Some(Ok(json!({"content": text.replace("\r\n", "\n")})));
    }
    let lines = params["content"].as_str()?.lines().map(|line| format!("{}\n", line.trim_end()));
    fs::write(path, lines.collect::<String>()).unwrap();
    Some(Ok(Value::Null))
}

#[test]
fn unsaved_edits_are_read_and_kept() {
    let rig = Rig::new().in_editor();
    let path = rig.write("a.txt", "one\n");
    let mut session = rig.session(AUTO);
    session.client.editor.buffers.insert(path, "one\ntyped\n".into());
    assert_has(read(&mut session, "a.txt"), "one\ntyped\n\n[This is the editor's unsaved text");
    let turn = turn_with(&mut session, "edit", replacing("a.txt", "one", "1"));
    assert_eq!(turn.sent("fs/write_text_file").len(), 1);
    assert_eq!(rig.read("a.txt"), "1\ntyped\n");
}

#[test]
fn a_lagging_buffer_does_not_bring_old_text_back() {
    let rig = Rig::new().in_editor();
    let path = rig.write("f", "n=1\nm=1\n");
    let mut session = rig.session(AUTO);
    session.client.editor.buffers.insert(path, "n=1\nm=1\n".into());
    read(&mut session, "f");
    rig.write("f", "n=2\nm=1\n");
    assert_eq!(read(&mut session, "f"), "n=2\nm=1\n");
    edit(&mut session, "f", "m=1", "m=2");
    assert_eq!(rig.read("f"), "n=2\nm=2\n");
}

#[test]
fn an_editor_gets_a_moment_to_notice_a_change_on_disk() {
    let rig = Rig::new().in_editor();
    let mut session = rig.session(AUTO);
    read(&mut session, ".");
    let mut stale = Some(Ok(json!({"content": "old\n"})));
    let path = rig.write("f", "new\n");
    session.client.editor.overrides = Some(Box::new(move |_, _| {
        fs::write(&path, "new\n").unwrap();
        stale.take()
    }));
    assert_eq!(read(&mut session, "f"), "new\n");
}

#[test]
fn a_change_on_disk_under_unsaved_edits_is_a_conflict_until_the_user_settles_it() {
    let rig = Rig::new().in_editor();
    let path = rig.write("f", "n=1\n");
    let mut session = rig.session(AUTO);
    session.client.editor.buffers.insert(path, "n=1\ntyped\n".into());
    read(&mut session, "f");
    rig.write("f", "n=2\n");
    assert_has(edit(&mut session, "f", "n=", "m="), "save or reload");
    assert_has(read(&mut session, "f"), "also changed on disk");
    assert_eq!(rig.read("f"), "n=2\n");
    session.client.editor.buffers.clear();
    edit(&mut session, "f", "n=", "m=");
    assert_eq!(rig.read("f"), "m=2\n");
}

#[test]
fn typing_during_the_permission_wait_is_not_overwritten() {
    let rig = Rig::new().in_editor();
    rig.write("f", "one\n");
    let mut session = rig.session(&[]);
    let mut was_asked = false;
    session.client.editor.overrides = Some(Box::new(move |method, _| {
        was_asked |= method == "session/request_permission";
        (was_asked && method == "fs/read_text_file").then(|| Ok(json!({"content": "one\ntyped\n"})))
    }));
    assert_has(edit(&mut session, "f", "one", "1"), "changed while this call waited");
    assert_eq!(rig.read("f"), "one\n");
}

#[test]
fn reformatted_text_becomes_kits_version() {
    let rig = Rig::new().in_editor();
    let mut session = rig.session(AUTO);
    session.client.editor.overrides = Some(Box::new(formatting));
    assert_has(read(&mut session, "new/a.txt"), "does not exist");
    assert_has(write(&mut session, "new/a.txt", "one  "), "reformatted");
    assert_eq!(rig.read("new/a.txt"), "one\n");
    assert_eq!(write(&mut session, "new/a.txt", "two\n"), "Replaced new/a.txt (1 line).");
}

#[test]
fn mixed_line_endings_are_kept_from_an_editor_that_would_even_them_out() {
    let rig = Rig::new().in_editor();
    rig.write("a.txt", "one\r\ntwo\n");
    let mut session = rig.session(AUTO);
    session.client.editor.overrides = Some(Box::new(formatting));
    edit(&mut session, "a.txt", "two", "2");
    assert_eq!(rig.read("a.txt"), "one\r\n2\n");
}

#[test]
fn a_write_that_the_editor_does_not_save_is_reported() {
    let rig = Rig::new().in_editor();
    let mut session = rig.session(AUTO);
    let mut buffer = json!("");
    session.client.editor.overrides = Some(Box::new(move |method, params| {
        if method == "fs/write_text_file" {
            buffer = params["content"].clone();
        }
        Some(Ok(json!({"content": buffer})))
    }));
    assert_has(write(&mut session, "a.txt", "one\n"), "on disk still differs");
    assert_has(edit(&mut session, "a.txt", "one", "two"), "on disk still differs");
    assert_has(read(&mut session, "a.txt"), "two\n");
    assert!(!rig.path("a.txt").exists());
}

#[test]
fn a_write_that_the_editor_drops_is_a_failure() {
    let rig = Rig::new().in_editor();
    rig.write("a.txt", "one\n");
    let mut session = rig.session(AUTO);
    session.client.editor.overrides =
        Some(Box::new(|method, _| (method == "fs/write_text_file").then_some(Ok(Value::Null))));
    assert_has(edit(&mut session, "a.txt", "one", "two"), "a.txt is as it was");
}

#[test]
fn files_that_the_editor_refuses_use_the_disk() {
    let rig = Rig::new().in_editor();
    let notes = rig.write("../notes.txt", "one\n");
    let mut session = rig.session(&[]);
    let refusal = json!({"code": -32603, "message": "Internal error"});
    session.client.editor.overrides =
        Some(Box::new(move |method, _| method.starts_with("fs/").then(|| Err(refusal.clone()))));
    edit(&mut session, "../notes.txt", "one", "two");
    write(&mut session, "new/dir/a.txt", "a");
    assert_eq!([rig.read(notes), rig.read("new/dir/a.txt")], ["two\n", "a"]);
}

#[test]
fn a_project_opened_through_a_link_keeps_the_editors_paths() {
    let rig = Rig::new().in_editor();
    rig.write("a.txt", "one\n");
    let alias = rig.root.join("alias");
    symlink(&rig.cwd, &alias).unwrap();
    let opened = Session::open(&rig, rig.client(AUTO), "session/new", json!({"cwd": alias}));
    let turn = turn_with(&mut opened.unwrap(), "edit", replacing("a.txt", "one", "two"));
    assert_eq!(turn.updates("tool_call")[0]["title"], "Edit `a.txt`");
    assert_eq!(turn.sent("fs/write_text_file")[0]["path"], json!(alias.join("a.txt")));
}

#[test]
fn an_editor_that_freezes_in_a_write_holds_up_no_other_session_and_no_edit_is_lost() {
    let rig = Rig::new().in_editor();
    let path = rig.write("f", "a=1\nb=1\n");
    let mut session = rig.session(AUTO);
    let opened = session.client.request("session/new", json!({"cwd": rig.cwd, "mcpServers": []}));
    session.client.editor.ignores.push("fs/write_text_file");
    rig.model.say([Reply::call("edit", replacing("f", "a=1", "a=2"))]);
    let frozen = session.begin("go");
    let request = session.client.wait_for(|frame| frame["method"] == "fs/write_text_file");

    session.id = opened.unwrap()["sessionId"].as_str().unwrap().into();
    assert_has(edit(&mut session, "f", "b=1", "b=2"), "still writing f, so nothing was changed");

    rig.model.say([Reply::text("Done.")]);
    fs::write(path, request["params"]["content"].as_str().unwrap()).unwrap();
    session.client.editor.ignores.clear();
    session.client.answer(&request, json!({}));
    assert_eq!(session.finish(frozen).stop_reason(), "end_turn");
    edit(&mut session, "f", "b=1", "b=2");
    assert_eq!(rig.read("f"), "a=2\nb=2\n");
}

#[test]
fn a_turn_goes_on_without_a_slow_editor_whose_late_write_overwrites_nothing() {
    let rig = Rig::new().in_editor();
    let path = rig.write("f", "a=1\nb=1\n");
    let mut session = rig.session(AUTO);
    session.client.editor.ignores.push("fs/write_text_file");
    assert_has(edit(&mut session, "f", "a=1", "a=2"), "The editor does not answer");
    assert_has(edit(&mut session, "f", "b=1", "b=2"), "still writing f, so nothing was changed");

    let request = session.client.wait_for(|frame| frame["method"] == "fs/write_text_file");
    fs::write(path, request["params"]["content"].as_str().unwrap()).unwrap();
    session.client.editor.ignores.clear();
    session.client.answer(&request, json!({}));
    edit(&mut session, "f", "b=1", "b=2");
    assert_eq!(rig.read("f"), "a=2\nb=2\n");
}

/// Has the editor put `saved` of the text on the disk, and then fail the write.
fn fail_writes(session: &mut Session, saved: fn(&str) -> Option<&str>) {
    session.client.editor.overrides = Some(Box::new(move |method, params| {
        if method != "fs/write_text_file" {
            return None;
        }
        if let Some(text) = saved(params["content"].as_str()?) {
            fs::write(params["path"].as_str()?, text).unwrap();
        }
        Some(Err(json!({"code": -32603, "message": "Internal error"})))
    }));
}

#[test]
fn a_write_that_the_editor_fails_goes_to_the_disk_with_the_unsaved_edits() {
    let rig = Rig::new().in_editor();
    let path = rig.write("f", "one\n");
    let mut session = rig.session(AUTO);
    session.client.editor.buffers.insert(path, "one\ntyped\n".into());
    fail_writes(&mut session, |_| None);
    assert_has(edit(&mut session, "f", "one", "1"), "written to the disk");
    assert_eq!(rig.read("f"), "1\ntyped\n");
}

#[test]
fn a_write_that_the_editor_saves_but_does_not_confirm_counts_as_made() {
    let rig = Rig::new().in_editor();
    rig.write("f", "one\n");
    let mut session = rig.session(AUTO);
    fail_writes(&mut session, |text| Some(text));
    assert_has(edit(&mut session, "f", "one", "two"), "Edited f");
    session.prompt("/undo");
    assert_eq!(rig.read("f"), "one\n");
}

#[test]
fn a_write_that_the_editor_leaves_half_done_is_reported_and_can_be_undone() {
    let rig = Rig::new().in_editor();
    rig.write("f", "one\n");
    let mut session = rig.session(AUTO);
    fail_writes(&mut session, |text| text.get(..2));
    assert_has(edit(&mut session, "f", "one", "two"), "now holds something else");
    session.prompt("/undo");
    assert_eq!(rig.read("f"), "one\n");
}
