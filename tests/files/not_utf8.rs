//! Files and folders whose names are not UTF-8. macOS allows no such names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use super::{AUTO, edit, read, turn_with};
use crate::support::{Rig, assert_has, json};

/// A folder in the project, with `a.txt` in it. `link` leads to it.
fn odd_folder(rig: &Rig) -> PathBuf {
    let folder = rig.path(OsStr::from_bytes(b"caf\xe9"));
    rig.write(folder.join("a.txt"), "one\n");
    symlink(&folder, rig.path("link")).unwrap();
    folder
}

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 64)), "{}: {message}", output.status);
    assert_has(&message, cause);
    assert_has(&message, "UTF-8");
}

#[test]
fn a_session_in_such_a_folder_is_refused() {
    let rig = Rig::new();
    let folder = odd_folder(&rig);
    assert_refused(rig.command(&["-p", "hi"]).current_dir(&folder), "caf");
    assert_refused(rig.command(&["-p", "hi", "--workdir"]).arg(&folder), "caf");
    assert_refused(&mut rig.command(&["-p", "hi", "--workdir", "link"]), "caf");
}

#[test]
fn such_a_home_or_settings_folder_is_refused() {
    let rig = Rig::new();
    let folder = odd_folder(&rig);
    for variable in ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"] {
        assert_refused(rig.command(&["-p", "hi"]).env(variable, &folder), variable);
    }
}

#[test]
fn such_a_path_in_a_flag_is_refused_rather_than_the_flags_dropped() {
    let rig = Rig::new();
    let mut command = rig.command(&["-p", "hi", "--approval", "plan", "--sandbox-write"]);
    assert_refused(command.arg(odd_folder(&rig)), "caf");
}

#[test]
fn such_a_file_is_listed_and_read_but_not_changed() {
    for rig in [Rig::new(), Rig::new().in_editor()] {
        let folder = odd_folder(&rig);
        let mut session = rig.session(AUTO);
        assert_has(session.call("ls", json!({})), "caf\u{fffd}/");
        assert_has(session.call("grep", json!({"pattern": "one"})), "caf\u{fffd}/a.txt:1:one");
        assert_eq!(read(&mut session, "link/a.txt"), "one\n");
        let turn = turn_with(&mut session, "read", json!({"path": "link/a.txt"}));
        assert!(turn.updates("tool_call")[0]["locations"][0].is_null());
        assert_has(edit(&mut session, "link/a.txt", "one", "two"), "a.txt is not UTF-8");
        assert_eq!(rig.read(folder.join("a.txt")), "one\n");
    }
}
