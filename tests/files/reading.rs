use std::fs::File;
use std::io::Write;

use super::{AUTO, numbered_lines, read, turn_with};
use crate::support::{Reply, Rig, assert_has, json};

#[test]
fn the_six_tools_cost_little_of_each_request() {
    let rig = Rig::new();
    rig.session(AUTO).converse("hello", [Reply::text("Hello.")]);
    let request = rig.model.last_request();
    let ours = &request.body["tools"].as_array().unwrap()[..6];
    assert_eq!(request.tool_names()[..6], ["read", "write", "edit", "grep", "find", "ls"]);
    let size = json!(ours).to_string().len();
    assert!(size < 1950, "{size} bytes");
}

#[test]
fn a_read_card_names_the_file_without_repeating_it() {
    let rig = Rig::new();
    let path = rig.write("src/a.txt", "one\nprivate words\n");
    let turn = turn_with(&mut rig.session(AUTO), "read", json!({"file_path": path, "offset": "2"}));
    let card = turn.updates("tool_call")[0];
    assert_eq!(card["title"], "Read `src/a.txt`");
    assert_eq!(card["locations"], json!([{"path": path, "line": 2}]));
    assert!(!json!(turn.frames).to_string().contains("private words"));
    assert_eq!(rig.model.last_request().tool_results(), ["private words\n"]);
}

#[test]
fn following_the_notes_reads_every_line_once() {
    let rig = Rig::new();
    let content = numbered_lines(9000);
    rig.write("long.txt", &content);
    let (mut session, mut offset, mut whole) = (rig.session(AUTO), 1, String::new());
    loop {
        let page = session.call("read", json!({"path": "long.txt", "offset": offset}));
        assert!(page.len() <= 50 << 10);
        let Some((lines, note)) = page.split_once("\n[Lines ") else { break whole += &page };
        whole += lines;
        offset = note.split_once("offset=").unwrap().1.trim_end_matches(".]").parse().unwrap();
    }
    assert!(offset > 1 && whole == content);
}

#[test]
fn a_range_says_what_follows_it() {
    let rig = Rig::new();
    rig.write("a.txt", numbered_lines(5));
    let mut session = rig.session(AUTO);
    let mut range = |at| session.call("read", json!({"path": "a.txt", "offset": at, "limit": 2}));
    assert_eq!(range(2), "line 2\nline 3\n\n[Lines 2-3 of 5. Continue with offset=4.]");
    assert_eq!(range(4), "line 4\nline 5\n");
    assert_has(range(6), "the file has 5 lines");
}

#[test]
fn text_reads_alike_however_it_was_saved() {
    let rig = Rig::new();
    let utf16 =
        "\u{feff}la señal\r\nmañana\r\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let saved =
        ["\u{feff}la señal\r\nmañana\r\n".into(), b"la se\xf1al\nma\xf1ana\n".to_vec(), utf16];
    let mut session = rig.session(AUTO);
    for bytes in saved {
        rig.write("a.txt", bytes);
        assert_eq!(read(&mut session, "a.txt"), "la señal\nmañana\n");
    }
}

#[test]
fn a_huge_line_is_cut_between_characters() {
    let rig = Rig::new();
    let mut session = rig.session(AUTO);
    for prefix in ["", "a", "ab"] {
        rig.write("wide.txt", format!("{prefix}{}\nnext\n", "語".repeat(50_000)));
        let result = read(&mut session, "wide.txt");
        assert!(result.len() <= 50 << 10 && !result.contains('\u{fffd}'));
        assert_has(result, "Later lines start at offset=2");
    }
}

#[test]
fn the_end_of_a_huge_file_is_read_in_bounded_memory() {
    let rig = Rig::new();
    let mut file =
        File::options().append(true).open(rig.write("log", numbered_lines(999))).unwrap();
    file.set_len(300 << 20).unwrap();
    file.write_all(b"\nthe end\n").unwrap();
    let mut session = rig.session(AUTO);
    assert_eq!(session.call("read", json!({"path": "log", "offset": 1001})), "the end\n");
    if let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", session.client.pid())) {
        let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        assert!(peak.parse::<u64>().unwrap() < 100_000, "{peak} kB");
    }
}

#[test]
fn what_is_not_text_says_what_it_is() {
    let rig = Rig::new();
    rig.write("program", b"\x7fELF\0\0\0");
    rig.write("src/main.rs", "");
    nix::unistd::mkfifo(&rig.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut session = rig.session(AUTO);
    assert_has(read(&mut session, "program"), "binary file of 7 bytes");
    assert_has(read(&mut session, "pipe"), "not a regular file");
    assert_has(read(&mut session, "src/main.rs"), "empty");
    assert_has(read(&mut session, "src/mian.rs"), "Did you mean src/main.rs?");
    assert_eq!(read(&mut session, "src"), "main.rs");
}

#[test]
fn images_and_pdfs_are_media_and_never_asked_of_the_editor() {
    let rig = Rig::new().in_editor();
    image::RgbImage::new(4, 4).save(rig.path("logo.png")).unwrap();
    rig.write("paper.pdf", "%PDF-1.4\n%%EOF\n");
    let mut session = rig.session(AUTO);
    let turn = turn_with(&mut session, "read", json!({"path": "logo.png"}));
    assert!(turn.sent("fs/read_text_file").is_empty());
    read(&mut session, "paper.pdf");
    assert_has(rig.read(rig.journal(&session.id)), r#""mime":"image/png""#);
    assert_has(rig.read(rig.journal(&session.id)), r#""mime":"application/pdf""#);
}
