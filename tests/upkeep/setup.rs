use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

const ZED: &str = "~/.config/zed/settings.json";

fn parsed(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default())
        .unwrap()
}

fn program() -> String {
    fs::canonicalize(KIT).unwrap().display().to_string()
}

#[test]
fn a_new_file_says_what_the_editors_example_does() {
    let rig = Rig::new();
    let examples = [
        ("zed", include_str!("../../editors/zed/settings.json"), "kit"),
        ("jetbrains", include_str!("../../editors/jetbrains/acp.json"), "/path/to/kit"),
        ("vscode", include_str!("../../editors/vscode/settings.json"), "kit"),
    ];
    for (editor, example, command) in examples {
        assert_eq!(rig.run(&["setup", editor, "--file", editor]).code, Some(0));
        assert_eq!(parsed(&rig.read(editor).replace(&program(), command)), parsed(example));
    }
}

#[test]
fn comments_line_endings_mode_and_links_are_kept() {
    let rig = Rig::new();
    let before = "\u{feff}// mine\r\n{\r\n\t\"theme\": \"One\", /* dark */\r\n\t\"agent_servers\": {\r\n\t\t\"other\": {},\r\n\t},\r\n}\r\n";
    let real = rig.write("~/dotfiles/zed.json", before);
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::hard_link(&real, rig.path("~/twin")).unwrap();
    fs::create_dir_all(rig.path("~/.config/zed")).unwrap();
    symlink(&real, rig.path(ZED)).unwrap();

    assert_has(rig.run(&["setup", "zed"]).stdout, "Added kit");
    let after = rig.read("~/twin");
    assert_eq!(parsed(&after)["agent_servers"]["kit"]["command"], program());
    let mut lines = after.split_inclusive('\n');
    assert!(before.split_inclusive('\n').all(|kept| lines.any(|line| line == kept)), "{after:?}");
    assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
    assert!(rig.path(ZED).is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_has(rig.run(&["setup", "zed"]).stdout, "already");
    assert_eq!(rig.read(ZED), after);
}

#[test]
fn an_old_entry_gets_the_new_path_and_keeps_its_arguments() {
    let rig = Rig::new();
    let entry = r#"{"type": "custom", "command": "/gone/kit", "args": ["acp", "--local"]}"#;
    let before = format!(r#"{{"agent_servers": {{}}, "agent_servers": {{"kit": {entry}}}}}"#);
    rig.write(ZED, &before);
    assert_has(rig.run(&["doctor", "--offline"]).stdout, "which is gone; run `kit setup zed`");
    rig.run(&["setup", "zed"]);
    assert_eq!(rig.read(ZED), before.replace("/gone/kit", &program()));
}

#[test]
fn a_file_that_is_not_understood_is_left_whole() {
    let rig = Rig::new();
    let deep = "[".repeat(100_000);
    let cases: [(&[u8], &str); 7] = [
        (b"{\n\"a\": 1\n\"b\": 2}", "line"),
        (b"[]", "JSON object"),
        (b"{\"agent_servers\": []}", "`agent_servers` is not an object"),
        (b"{\"agent_servers\": {\"kit\": {\"command\": \"ssh\"}}}", "starts `ssh`"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
        (deep.as_bytes(), "not valid JSON"),
        (&[b' '; 2 << 20], "limit"),
    ];
    for (content, cause) in cases {
        let path = rig.write(ZED, content);
        let run = rig.run(&["setup", "zed"]);
        assert_has(&run.stderr, cause);
        assert!(run.code == Some(1) && fs::read(path).unwrap() == content);
    }
}
