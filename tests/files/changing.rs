use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::time::SystemTime;

use super::{AUTO, bytes, edit, numbered_lines, read, replacing, turn_with, write};
use crate::support::{Client, Reply, Rig, Session, assert_has, json};

/// A session in which `meddle` runs while a permission request waits.
fn meddling(rig: &Rig, mut meddle: impl FnMut() + Send + 'static) -> Session {
    let mut session = rig.session(&[]);
    session.client.editor.overrides = Some(Box::new(move |method, _| {
        (method == "session/request_permission").then(&mut meddle);
        None
    }));
    session
}

#[test]
fn an_edit_keeps_every_byte_that_it_does_not_touch() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let cases: [(&[u8], &[u8]); 5] = [
        (b"\xef\xbb\xbfone\r\ntwo\r\nthree\nfour", b"\xef\xbb\xbfone\r\n2\r\nII\r\nthree\nfour"),
        (b"one\r\ntwo", b"one\r\n2\r\nII"),
        (b"two\n# se\xf1al\n", b"2\nII\n# se\xf1al\n"),
        (b"two\n\xe8\xaa\x9e \xff\n", b"2\nII\n\xe8\xaa\x9e \xff\n"),
        (&utf16("\u{feff}two\r\nñ😀"), &utf16("\u{feff}2\r\nII\r\nñ😀")),
    ];
    for rig in [Rig::new(), Rig::new().in_editor()] {
        let mut session = rig.session(AUTO);
        for (before, after) in cases {
            rig.write("a.txt", before);
            assert_has(edit(&mut session, "a.txt", "two", "2\nII"), "Edited a.txt");
            assert_eq!(bytes(&rig, "a.txt"), after);
        }
    }
}

#[test]
fn a_character_that_the_encoding_lacks_is_refused() {
    let rig = Rig::new();
    rig.write("a.txt", b"k=1\n# se\xf1al\n");
    assert_has(edit(&mut rig.session(AUTO), "a.txt", "k=1", "k=😀"), "lacks some of the new");
    assert_eq!(bytes(&rig, "a.txt"), b"k=1\n# se\xf1al\n");
}

#[test]
fn edits_apply_in_order_and_all_or_not_at_all() {
    let rig = Rig::new();
    rig.write("a.txt", "x y x\n");
    let mut session = rig.session(AUTO);
    let all = json!({"old_text": "x", "new_text": "z", "replace_all": true});
    let mut both = |old| {
        let edits = json!([all, {"old_text": old, "new_text": "w"}]);
        session.call("edit", json!({"path": "a.txt", "edits": edits}))
    };
    assert_has(both("absent"), "edit 2 of 2 failed");
    assert_eq!(rig.read("a.txt"), "x y x\n");
    both("z y");
    assert_eq!(rig.read("a.txt"), "w z\n");
}

#[test]
fn flat_arguments_are_understood_but_a_change_is_never_guessed() {
    let rig = Rig::new();
    rig.write("a.txt", "one\ntwo\none\n");
    let mut session = rig.session(AUTO);
    session.call("edit", json!({"file_path": "a.txt", "old_string": "two", "new_string": "2"}));
    assert_has(session.call("edit", json!({"path": "a.txt", "old_text": "2"})), "new_text");
    assert_has(edit(&mut session, "a.txt", "one", "1"), "more than once (lines 1, 3)");
    assert_has(edit(&mut session, "a.txt", "", "1"), "old_text is empty");
    assert_has(edit(&mut session, "a.txt", "2", "2"), "change nothing");
    assert_has(edit(&mut session, "b.txt", "2", "3"), "Use write");
    assert_eq!(rig.read("a.txt"), "one\n2\none\n");
}

#[test]
fn spaces_find_tabs_and_the_file_keeps_its_tabs() {
    let rig = Rig::new();
    rig.write("Makefile", "all: \n\tcc a.c\n");
    edit(
        &mut rig.session(AUTO),
        "Makefile",
        "all:\n    cc a.c",
        "all:\n    cc b.c\n    strip a.out",
    );
    assert_eq!(rig.read("Makefile"), "all: \n\tcc b.c\n\tstrip a.out\n");
}

#[test]
fn outdated_text_changes_nothing_and_is_shown_the_nearest() {
    let rig = Rig::new();
    let code = "def first():\n\treturn compute(1)\n\n\n\ndef second():\n\treturn compute(1)\n";
    rig.write("a.py", code);
    let mut session = rig.session(AUTO);
    let miss = edit(&mut session, "a.py", "def second():\n\treturn compute(2)", "pass");
    assert_has(miss, "from line 5:\n\ndef second():\n\treturn compute(1)");
    assert_has(edit(&mut session, "a.py", "def secnod(x):", "pass"), "def second():");
    assert_has(edit(&mut session, "a.py", "    return compute(1)", "pass"), "not found");
    assert_eq!(rig.read("a.py"), code);
}

#[test]
fn modes_and_links_survive() {
    let rig = Rig::new();
    let mut session = rig.session(AUTO);
    for mode in [0o755, 0o600] {
        fs::set_permissions(rig.write("real", "one"), Permissions::from_mode(mode)).unwrap();
        edit(&mut session, "real", "one", "two");
        assert_eq!(rig.path("real").metadata().unwrap().mode() & 0o777, mode);
    }
    symlink("real", rig.path("soft")).unwrap();
    assert_has(edit(&mut session, "soft", "two", "three"), "Edited real");
    fs::hard_link(rig.path("real"), rig.path("hard")).unwrap();
    edit(&mut session, "hard", "three", "4");
    assert!(rig.path("soft").is_symlink());
    assert_eq!(["real", "soft", "hard"].map(|name| rig.read(name)), ["4"; 3]);
    assert_eq!(rig.cwd.read_dir().unwrap().count(), 3);

    fs::set_permissions(rig.path("real"), Permissions::from_mode(0o444)).unwrap();
    assert_has(edit(&mut session, "real", "4", "5"), "read-only");
}

#[test]
fn write_replaces_only_what_the_model_has_seen() {
    let rig = Rig::new();
    let path = rig.write("a.txt", "one\r\n");
    let mut session = rig.session(AUTO);
    assert_has(write(&mut session, "a.txt", "new\n"), "Read it before");
    read(&mut session, "a.txt");
    rig.write("a.txt", "one\r\nthe user's\r\n");
    assert_has(write(&mut session, "a.txt", "new\n"), "changed since");
    edit(&mut session, "a.txt", "one", "1");
    assert_has(write(&mut session, "a.txt", "new\n"), "changed since");

    read(&mut session, "a.txt");
    File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    edit(&mut session, "a.txt", "1", "2");
    assert_eq!(write(&mut session, "a.txt", "new\n"), "Replaced a.txt (1 line).");
    assert_eq!(rig.read("a.txt"), "new\r\n");
}

#[test]
fn write_creates_folders_only_once_approved() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    session.client.editor.answers.push_back("reject_once");
    rig.model.otherwise(|_| Reply::text("Done."));
    rig.model.say([Reply::call("write", json!({"path": "new/dir/a.txt", "content": "a"}))]);
    session.prompt("go on");
    assert!(!rig.path("new").exists());
    write(&mut session, "new/dir/a.txt", "a\r\n");
    assert_eq!(rig.read("new/dir/a.txt"), "a\r\n");
}

#[test]
fn a_change_during_the_permission_wait_is_not_overwritten() {
    let rig = Rig::new();
    let path = rig.write("a.txt", "one\n");
    let mut session = meddling(&rig, move || fs::write(&path, "one\nthe user's\n").unwrap());
    assert_has(edit(&mut session, "a.txt", "one", "1"), "changed while this call waited");
    fs::remove_file(rig.path("a.txt")).unwrap();
    assert_has(write(&mut session, "a.txt", "new"), "changed while this call waited");
    assert_eq!(rig.read("a.txt"), "one\nthe user's\n");
}

#[test]
fn a_link_made_during_the_permission_wait_is_not_followed() {
    let rig = Rig::new();
    let (home, docs) = (rig.home.clone(), rig.path("docs"));
    let mut session = meddling(&rig, move || symlink(&home, &docs).unwrap());
    assert_has(write(&mut session, "docs/a.txt", "new"), "has become a link");
    assert!(!rig.path("~/a.txt").exists());
}

#[test]
fn the_question_shows_the_diff_and_of_a_big_file_only_the_changed_region() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let mut ask = |lines, old| {
        rig.write("a.txt", numbered_lines(lines));
        let turn = turn_with(&mut session, "edit", replacing("a.txt", old, "new\n"));
        turn.questions()[0]["toolCall"].clone()
    };
    let small = ask(2, "line 2\n");
    assert_eq!(small["title"], "Edit `a.txt`");
    assert_eq!(small["content"][0]["oldText"], "line 1\nline 2\n");
    assert_eq!(small["content"][0]["newText"], "line 1\nnew\n");
    let big = ask(5000, "line 20\n");
    assert_eq!(big["locations"], json!([{"path": rig.path("a.txt"), "line": 20}]));
    assert_eq!(
        big["content"][0]["newText"],
        "line 17\nline 18\nline 19\nnew\nline 21\nline 22\nline 23\n"
    );
}

#[test]
fn the_diff_of_a_very_long_line_shows_only_what_is_near_the_change() {
    let rig = Rig::new();
    let filler = "語".repeat(100_000);
    rig.write("a.js", format!("{filler}old{filler}"));
    let turn = turn_with(&mut rig.session(&[]), "edit", replacing("a.js", "old", "newer"));
    let diff = &turn.questions()[0]["toolCall"]["content"][0];
    let [old, new] = ["oldText", "newText"].map(|side| diff[side].as_str().unwrap());
    assert!(old.len() < 5000 && old.starts_with('⋯'));
    assert_eq!(old.replace("old", "newer"), new);
    assert!(rig.read("a.js") == format!("{filler}newer{filler}"));
}

#[test]
#[cfg(target_os = "linux")]
fn access_lists_and_other_attributes_survive() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    const ACCESS: &str = "system.posix_acl_access";
    // The owner and user 4242 may read and write, and the group nothing.
    let entries = [(1u16, 6u16, !0u32), (2, 6, 4242), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
    let mut list = 2u32.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        list.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    let rig = Rig::new();
    let [listed, plain] = ["listed", "plain"].map(|name| rig.write(name, "one"));
    setxattr(&listed, ACCESS, &list, XattrFlags::empty()).unwrap();
    setxattr(&listed, "user.tag", b"red", XattrFlags::empty()).unwrap();
    setxattr(&rig.cwd, "system.posix_acl_default", &list, XattrFlags::empty()).unwrap();
    let mut session = rig.session(AUTO);
    for name in ["listed", "plain"] {
        assert_has(edit(&mut session, name, "one", "two"), "Edited");
    }
    let attribute = |path: &std::path::Path, name: &str| {
        let mut value = [0; 100];
        getxattr(path, name, &mut value[..]).ok().map(|length| value[..length].to_vec())
    };
    assert_eq!(attribute(&listed, ACCESS), Some(list));
    assert_eq!(attribute(&listed, "user.tag"), Some(b"red".into()));
    assert_eq!(attribute(&plain, ACCESS), None);
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let rig = Rig::new();
    File::create(rig.path("big")).unwrap().set_len(17 << 20).unwrap();
    rig.write("small", "a".repeat(10_000));
    let mut session = rig.session(AUTO);
    assert_has(edit(&mut session, "big", "a", "b"), "limit of 16 MiB");
    let swell = json!({"path": "small", "old_text": "a", "new_text": "b".repeat(9999), "replace_all": true});
    assert_has(session.call("edit", swell), "limit of 16 MiB");
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_runs_out_of_room_leaves_the_file_whole() {
    let rig = Rig::new();
    let mut command = rig.command(&["acp", "--approval", "auto_edit"]);
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGXFSZ, libc::SIG_IGN))) };
    let mut client = Client::spawn(&mut command).unwrap();
    client.request("initialize", json!({"protocolVersion": 1})).unwrap();
    let mut session = Session::open(&rig, client, "session/new", json!({})).unwrap();

    // The first edit stores the snapshots, so that the later ones get as far as the file.
    let (content, more) = (numbered_lines(20_000), "more\n".repeat(1000));
    let [_, _, linked] = ["first", "plain", "linked"].map(|name| rig.write(name, &content));
    fs::hard_link(linked, rig.path("twin")).unwrap();
    edit(&mut session, "first", "line 1\n", &more);
    let size = content.len() as u64 + 100;
    let (pid, limit) =
        (session.client.pid() as i32, libc::rlimit { rlim_cur: size, rlim_max: size });
    // SAFETY: `limit` outlives the call, and the old limit is not asked for.
    assert_eq!(unsafe { libc::prlimit(pid, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut()) }, 0);
    for name in ["plain", "linked"] {
        assert_has(edit(&mut session, name, "line 1\n", &more), &format!("Cannot write {name}"));
        assert!(rig.read(name) == content);
    }
    assert_eq!(rig.cwd.read_dir().unwrap().count(), 4);
}
