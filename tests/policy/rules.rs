//! Rules, secrets and `kit permissions`, as a user meets them.

use std::os::unix::fs::symlink;

use crate::support::*;

fn shell(session: &mut Session, command: &str) -> Turn {
    session.converse(
        "go on",
        [Reply::call("shell", json!({"command": command})), Reply::text("Done.")],
    )
}

#[test]
fn always_records_the_rule_it_shows_for_this_project_alone() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    session.client.editor.answers.push_back("allow_always");
    let turn = shell(&mut session, "ls -l | wc -l");
    assert_has(turn.questions()[0]["options"].to_string(), "shell(ls *), shell(wc *)");
    assert!(shell(&mut session, "ls .. | wc -c").questions().is_empty());
    assert!(shell(&mut rig.session(&[]), "ls").questions().is_empty());
    assert_eq!(std::fs::read_dir(&rig.cwd).unwrap().count(), 0);

    let elsewhere = json!({"cwd": rig.root.join("tmp")});
    let mut other = Session::open(&rig, rig.client(&[]), "session/new", elsewhere).unwrap();
    assert_eq!(shell(&mut other, "ls").questions().len(), 1);

    assert_has(rig.run(&["permissions"]).stdout, "allow shell(ls *)");
    assert_eq!(rig.run(&["permissions", "remove", "shell(ls *)"]).code, Some(0));
    assert_eq!(shell(&mut rig.session(&[]), "ls").questions().len(), 1);
    assert_has(rig.run(&["permissions", "remove", "shell(ls *)"]).stderr, "is not remembered");
}

#[test]
fn what_follows_an_allowed_command_still_asks() {
    let rig = Rig::new();
    rig.run(&["permissions", "allow", "shell(ls *)"]);
    let mut session = rig.session(&[]);
    for command in ["ls . && touch m", "ls $(touch m)", "ls . > m", "ls\ntouch m"] {
        session.client.editor.answers.push_back("reject_once");
        assert_eq!(shell(&mut session, command).questions().len(), 1, "{command}");
    }
    assert!(!rig.path("m").exists());
}

#[test]
fn in_auto_an_allowed_command_stays_confined_and_an_approved_one_does_not() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions: {allow: ['shell(touch *)'], ask: ['shell(mkdir *)']}");
    let mut session = rig.session(&["--approval", "auto"]);
    shell(&mut session, "touch ~/allowed");
    let turn = shell(&mut session, "mkdir ~/approved");
    assert_has(turn.questions()[0].to_string(), "outside the sandbox");
    assert!(!rig.path("~/allowed").exists() && rig.path("~/approved").exists());
}

#[test]
fn a_denied_or_secret_file_is_hidden_from_every_tool() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions:\n  deny: ['read(vault/**)']\n");
    for name in ["vault/hidden.txt", ".env", "~/.ssh/hidden"] {
        rig.write(name, "word=classified");
    }
    rig.write(".env.example", "word=open");
    symlink(".env", rig.path("link")).unwrap();
    let mut session = rig.session(&["--approval", "auto", "--sandbox", "off"]);
    assert_has(session.call("grep", json!({"pattern": "word"})), "word=open");
    assert_has(session.call("read", json!({"path": "link"})), "read(./.env)");
    for (tool, arguments) in [
        ("find", json!({"pattern": "*"})),
        ("find", json!({"pattern": "*", "path": "~"})),
        ("ls", json!({"path": "vault"})),
    ] {
        assert!(!session.call(tool, arguments).contains("hidden"));
    }
    session.call("grep", json!({"pattern": "word", "path": ".env"}));
    session.call("grep", json!({"pattern": "word", "path": "~"}));
    session.call("read", json!({"path": "vault/hidden.txt"}));
    session.call("edit", json!({"path": ".env", "old_text": "words", "new_text": ""}));
    assert_has(session.call("shell", json!({"command": "cat vault/hidden.txt"})), "deny rule");

    rig.model.say([Reply::text("Done.")]);
    let link = |name: &str| json!({"type": "resource_link", "name": name, "uri": format!("file://{}", rig.path(name).display())});
    let pending = session.begin_with(json!([link(".env"), link("vault/hidden.txt")]));
    assert_has(session.finish(pending).text(), "not attached");
    assert!(!rig.model.last_request().mentions("classified"));
}

#[test]
fn a_question_shows_where_a_link_leads() {
    let rig = Rig::new();
    let other = rig.write("../other/keep", "").parent().unwrap().canonicalize().unwrap();
    symlink("../other", rig.path("docs")).unwrap();
    let mut session = rig.session(&["--approval", "auto_edit"]);
    session.client.editor.answers.push_back("reject_once");
    session.call("write", json!({"path": "docs/x", "content": "x"}));
    assert_has(
        session.everything().questions()[0]["toolCall"]["title"].to_string(),
        other.to_str().unwrap(),
    );
    assert!(!other.join("x").exists());
}

#[test]
fn allowed_directories_confine_the_file_tools_but_not_skills() {
    let rig = Rig::new();
    let entry = json!({"type": "builtin", "name": "fs", "options": {"allowed_directories": [rig.path("docs")]}});
    rig.write("~/.kit.json", json!({"mcpServers": {"files": entry}}).to_string());
    for name in ["docs/a", "b", "~/.agents/skills/tidy/notes.txt"] {
        rig.write(name, "the content");
    }
    let mut session = rig.session(&["--approval", "auto", "--sandbox", "off"]);
    for path in ["docs/a", "~/.agents/skills/tidy/notes.txt"] {
        assert_has(session.call("read", json!({"path": path})), "the content");
    }
    assert_has(session.call("read", json!({"path": "b"})), "allowed_directories");
    assert_has(session.call("write", json!({"path": "c", "content": ""})), "allowed_directories");
}

#[test]
fn a_malformed_rule_stops_the_run_before_the_model_is_asked() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions:\n  deny: ['shell(rm *']\n");
    let run = rig.run(&["tidy up"]);
    assert_eq!((run.code, rig.model.requests().len()), (Some(1), 0), "{run:?}");
    assert_has(run.stderr, "permissions.deny: the rule `shell(rm *` is malformed");
    assert_has(rig.run(&["permissions"]).stdout, "it must end with `)`");
}

#[test]
fn check_explains_each_mode() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions: {allow: ['shell(cargo test *)'], deny: ['shell(rm *)']}");
    assert_eq!(
        rig.run(&["permissions", "check", "cargo test | tail -3"]).stdout,
        "plan       runs in a read-only, offline sandbox\n\
         ask        asks. No rule allows `tail -3`. \"Always\" records `shell(tail *)`.\n\
         auto_edit  asks. No rule allows `tail -3`. \"Always\" records `shell(tail *)`.\n\
         auto       runs in the sandbox, offline\n"
    );
    assert_eq!(rig.run(&["permissions", "check", "rm a"]).stdout.matches("deny rule").count(), 4);
    assert_has(
        rig.run(&["permissions", "check", "--tool", "read", ".env"]).stdout,
        "may hold secrets",
    );
}
