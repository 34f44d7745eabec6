mod changing;
mod editor;
#[cfg(target_os = "linux")]
mod killed;
mod mentions;
#[cfg(target_os = "linux")]
mod not_utf8;
mod reading;
mod searching;
mod undo;

use crate::support::{Reply, Rig, Session, Turn, Value, json};

const AUTO: &[&str] = &["--approval", "auto_edit"];

fn replacing(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "edits": [{"old_text": old, "new_text": new}]})
}

fn edit(session: &mut Session, path: &str, old: &str, new: &str) -> String {
    session.call("edit", replacing(path, old, new))
}

fn read(session: &mut Session, path: &str) -> String {
    session.call("read", json!({"path": path}))
}

fn write(session: &mut Session, path: &str, content: &str) -> String {
    session.call("write", json!({"path": path, "content": content}))
}

/// A turn with one call, for tests of what the client is shown.
fn turn_with(session: &mut Session, tool: &str, arguments: Value) -> Turn {
    session.converse("go on", [Reply::call(tool, arguments), Reply::text("Done.")])
}

fn bytes(rig: &Rig, name: &str) -> Vec<u8> {
    std::fs::read(rig.path(name)).unwrap()
}

fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}
