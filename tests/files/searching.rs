use std::os::unix::fs::symlink;

use super::{AUTO, numbered_lines};
use crate::support::{Reply, Rig, Session, assert_has, eventually, json};

fn grep(session: &mut Session, pattern: &str) -> String {
    session.call("grep", json!({"pattern": pattern}))
}

fn project(names: &[&str]) -> Rig {
    let rig = Rig::new();
    names.iter().for_each(|name| _ = rig.write(name, "needle\n"));
    rig
}

#[test]
fn searches_take_dotfiles_and_leave_out_what_is_ignored_or_denied() {
    let rig = project(&[
        ".ci/run",
        ".env",
        ".git/x",
        "a.log",
        "keep.log",
        "out/a",
        "private/a",
        "src/b.tmp",
        "src/c.bak",
        "src/d.log",
        "src/e",
    ]);
    rig.write(".gitignore", "\u{feff}*.log\r\n!keep.log\r\n\r\n/out/\r\n");
    rig.write(".git/info/exclude", "*.tmp\n");
    rig.write("~/.config/git/ignore", "*.bak\n");
    rig.write("~/.kit.yml", "permissions: {deny: ['read(private/**)']}");
    symlink(".env", rig.path("link")).unwrap();
    let mut session = rig.session(AUTO);
    assert_eq!(grep(&mut session, "needle"), "keep.log:1:needle\n.ci/run:1:needle\nsrc/e:1:needle");
    assert_eq!(session.call("find", json!({"pattern": "*", "path": "src"})), "src/e");
    assert_eq!(session.call("ls", json!({"path": "src"})), "e\n[3 ignored]");
    assert_eq!(session.call("grep", json!({"pattern": "ne+", "path": "out"})), "out/a:1:needle");
    let listed = session.call("ls", json!({})) + &session.call("find", json!({"pattern": "*"}));
    assert!(!listed.contains(".env") && !listed.contains("private/a"), "{listed}");
}

#[test]
fn an_ignore_file_that_is_a_named_pipe_or_huge_is_passed_over() {
    let rig = project(&["a/f", "b/f"]);
    nix::unistd::mkfifo(&rig.path("a/.gitignore"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    rig.write("b/.gitignore", "f\n".repeat(1 << 20));
    assert_eq!(grep(&mut rig.session(AUTO), "needle"), "a/f:1:needle\nb/f:1:needle");
}

#[test]
fn globs_pick_names_at_any_depth_or_paths() {
    let rig = project(&["a.rs", "b.py", "src/c.rs", "src/deep/Config.rs"]);
    let mut session = rig.session(AUTO);
    let mut find = |pattern, path| session.call("find", json!({"pattern": pattern, "path": path}));
    assert_eq!(find("*.rs", "."), "a.rs\nsrc/c.rs\nsrc/deep/Config.rs");
    assert_eq!(find("**/*.{py,js}", ""), "b.py");
    assert_eq!(find("src/*.rs", "."), "src/c.rs");
    assert_eq!(find("src/*.rs", "src"), "src/c.rs");
    assert_eq!(find("config", "."), "src/deep/Config.rs");
    assert_has(find("[", "."), "glob");
    assert_has(find("*", "scr"), "Did you mean src?");
    assert_eq!(session.call("grep", json!({"pattern": "n", "glob": "!*.rs"})), "b.py:1:needle");
}

#[test]
fn grep_reads_text_however_it_was_saved_and_skips_binaries() {
    let rig = Rig::new();
    rig.write("binary", b"\0needle\n");
    rig.write("crlf", "\u{feff}needle\r\n");
    rig.write("large", numbered_lines(30_000) + "needle");
    rig.write("page", "x".repeat(4088) + "\nneedle\n");
    rig.write(
        "utf16",
        Vec::from_iter("\u{feff}needle\r\n".encode_utf16().flat_map(u16::to_le_bytes)),
    );
    assert_eq!(
        grep(&mut rig.session(AUTO), "^needle$"),
        "crlf:1:needle\nlarge:30001:needle\npage:2:needle\nutf16:1:needle"
    );
}

#[test]
fn a_name_with_a_line_break_is_one_result() {
    let rig = project(&["a\nb"]);
    let mut session = rig.session(AUTO);
    assert_eq!(grep(&mut session, "needle"), "a␊b:1:needle");
    assert_eq!(session.call("ls", json!({})), "a␊b");
}

#[test]
fn grep_forgives_plain_text_and_explains_line_breaks() {
    let rig = Rig::new();
    rig.write("a.c", "int main(void)\n");
    let mut session = rig.session(AUTO);
    assert_has(grep(&mut session, "main("), "a.c:1:int main(void)\n[The pattern is not a valid");
    assert_has(grep(&mut session, r"main\nvoid"), "within one line");
    assert_has(grep(&mut session, "MAIN"), "No matches");
    let one_file = json!({"pattern": "MAIN", "path": "a.c", "ignore_case": true});
    assert_eq!(session.call("grep", one_file), "a.c:1:int main(void)");
}

#[test]
fn of_a_huge_line_grep_shows_the_match() {
    let rig = Rig::new();
    rig.write("wide", format!("{0}needle{0}", "語".repeat(1_000_000)));
    let result = grep(&mut rig.session(AUTO), "needle");
    assert!(result.len() < 400 && !result.contains('\u{fffd}'), "{result}");
    assert_has(result, "語needle語");
}

#[test]
fn a_cut_search_gives_the_first_matches_in_order_and_is_never_stale() {
    let rig = Rig::new();
    let names: Vec<_> = (0..3000).map(|at| format!("d{}/f{at:04}", at / 300)).collect();
    names.iter().for_each(|name| _ = rig.write(name, "needle\n"));
    let mut session = rig.session(AUTO);
    let result = grep(&mut session, "needle");
    let (lines, note) = result.split_once("\n\n").unwrap();
    assert!(lines.lines().zip(&names).all(|(line, name)| line == format!("{name}:1:needle")));
    assert_has(note, "narrow the pattern");
    rig.write("d9/f2999", "thread\n");
    assert_eq!(grep(&mut session, "thread"), "d9/f2999:1:thread");
}

#[test]
#[cfg(target_os = "linux")]
fn a_cancelled_search_lets_go_of_its_files() {
    let rig = Rig::new();
    let first = rig.write("0", "x\n".repeat(4 << 20));
    (1..9000).for_each(|name| std::fs::hard_link(&first, rig.path(name.to_string())).unwrap());
    let inode = |file: &std::fs::Metadata| std::os::unix::fs::MetadataExt::ino(file);
    let wanted = inode(&first.metadata().unwrap());
    let mut session = rig.session(AUTO);
    let descriptors = format!("/proc/{}/fd", session.client.pid());
    let is_searching = || {
        let open = std::fs::read_dir(&descriptors).unwrap().flatten();
        open.flat_map(|link| link.path().metadata()).any(|file| inode(&file) == wanted)
    };
    rig.model.say([Reply::call("grep", json!({"pattern": r"\w{2}"}))]);
    let pending = session.begin("search");
    eventually("the search runs", is_searching);
    session.cancel();
    assert_eq!(session.finish(pending).stop_reason(), "cancelled");
    eventually("the search stops", || !is_searching());
}

#[test]
fn a_binary_file_that_begins_with_text_is_not_searched() {
    let rig = Rig::new();
    rig.write("a.bin", format!("needle\n{}\0needle", "text\n".repeat(4_000)));
    assert_has(rig.session(&[]).call("grep", json!({"pattern": "needle"})), "No matches");
}
