//! Roundabout ways past a guard, and guards that are themselves broken.

use crate::support::*;

#[test]
fn globs_and_braces_are_judged_by_the_files_that_they_match() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions: {allow: ['shell(cat *)'], deny: ['read(*.pem)']}");
    for name in ["a.pem", "a.txt", ".env", "~/.ssh/id"] {
        rig.write(name, "x");
    }
    let verdict = |command| rig.run(&["permissions", "check", command]).stdout;
    assert_has(verdict("cat a.p*"), "deny rule");
    for command in ["cat ~/.ss*/id", "cat .{env,x}", "cat .[e]nv"] {
        assert_has(verdict(command), "may hold secrets");
    }
    assert!(!verdict("cat *.txt").contains("asks"));
}

#[test]
fn what_gits_config_includes_is_protected_from_the_file_tools() {
    let rig = Rig::new();
    rig.write(".git/config", "[include]\n\tpath = ../shared.gitconfig\n");
    let mut session = rig.session(&["--approval", "auto"]);
    session.call("write", json!({"path": "shared.gitconfig", "content": "[core]\nfsmonitor = x"}));
    assert!(!rig.path("shared.gitconfig").exists());
}

#[test]
fn a_guard_that_cannot_be_read_is_no_open_door() {
    let cases = [
        ("~/.kit.yml", "permissions: {denny: [write]}"),
        ("~/.kit.yml", "permission: {deny: [write]}"),
        (
            "~/.kit.yml",
            "mcpServers: {f: {type: builtin, name: fs, options: {allowed_directories: ['${env://UNSET}']}}}",
        ),
        (
            "~/.config/kit/hooks.yml",
            "hooks: {PreToolUse: [{matcher: '^(?!Read$)', hooks: [{command: exit 2}]}]}",
        ),
        ("~/.config/kit/hooks.yml", "hooks:\n  PreToolUse: [\n"),
        (
            "~/.config/kit/hooks.yml",
            r#"hooks: {PreToolUse: [{hooks: [{command: "echo hm; echo '{\"decision\":\"block\"}'"}]}]}"#,
        ),
    ];
    for (file, content) in cases {
        let rig = Rig::new();
        rig.write(file, content);
        rig.model.say([
            Reply::call("write", json!({"path": "made", "content": "x"})),
            Reply::text("ok"),
        ]);
        let run = rig.run(&["--compact", "go"]);
        assert!(!rig.path("made").exists() && !run.stderr.is_empty(), "{content}");
    }
}

#[test]
fn an_address_given_later_gets_no_key_from_an_earlier_one() {
    let rig = Rig::without_model();
    rig.write(
        "~/.kit.yml",
        format!("provider-url: http://127.0.0.1:1/v1\nprovider-api-key: {KEY}"),
    );
    rig.model.say([Reply::text("ok")]);
    rig.run(&["--provider-url", &rig.model.url(), "hi"]);
    assert!(!rig.model.last_request().headers.contains_key("authorization"));
}
