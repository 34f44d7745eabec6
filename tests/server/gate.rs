//! What holds for every call, whatever its tool.

use super::*;

#[test]
fn a_rejection_skips_the_replys_later_calls_that_change_something() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions: {allow: ['shell(touch *)']}");
    rig.write("notes.txt", "still read");
    let mut session = rig.session(&[]);
    session.client.editor.answers.push_back("reject");
    let reply = shell("touch before")
        .and_call("write", json!({"path": "a.txt", "content": "a"}))
        .and_call("shell", json!({"command": "touch after"}))
        .and_call("write", json!({"path": "b.txt", "content": "b"}))
        .and_call("read", json!({"path": "notes.txt"}));
    let turn = session.converse("go", [reply, shell("touch next"), Reply::text("Done.")]);

    let exists = ["before", "a.txt", "after", "b.txt", "next"].map(|it| rig.path(it).exists());
    assert_eq!((exists, turn.questions().len()), ([true, false, false, false, true], 1));
    let results = rig.model.last_request().tool_results();
    assert_has(&results[2], "An earlier call was not approved");
    assert_has(&results[4], "still read");
}

#[test]
fn a_no_in_a_subagent_or_for_want_of_a_user_skips_later_calls_too() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions: {allow: ['shell(touch *)', subagent]}");
    let touch = json!({"command": "touch after"});
    let mut session = rig.session(&[]);
    session.client.editor.answers.push_back("reject");
    let reply = Reply::call("subagent", json!({"task": "edit"})).and_call("shell", touch.clone());
    session.converse("go", [reply, write("a.txt", "a"), Reply::text("No."), Reply::text("Done.")]);

    rig.model.say([write("a.txt", "a").and_call("shell", touch), Reply::text("Done.")]);
    assert_eq!(rig.run(&["--approval", "ask", "-p", "go"]).code, Some(2));
    assert!(!rig.path("after").exists());
}

#[test]
fn a_no_in_one_subagent_skips_nothing_in_another() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions: {allow: [subagent, 'edit(b.txt)']}");
    let task = |task: &str| json!({"task": task});
    rig.model.say([Reply::call("subagent", task("A")).and_call("subagent", task("B"))]);
    let write_b = json!({"path": "b.txt", "content": "b"});
    rig.model.otherwise(move |request| {
        match (&*request.texts("user")[0], request.tool_results().len()) {
            ("A", 0) => write("a.txt", "a"),
            ("B", 0) => shell("true").and_call("write", write_b.clone()),
            _ => Reply::text("Done."),
        }
    });
    let mut session = rig.session(&[]);
    session.client.editor.ignores.push("session/request_permission");
    let turn = session.begin("go");
    let questions = ["edit", "execute"]
        .map(|kind| session.client.wait_for(|frame| frame["params"]["toolCall"]["kind"] == kind));
    for (question, answer) in questions.iter().zip(["reject", "allow"]) {
        session
            .client
            .answer(question, json!({"outcome": {"outcome": "selected", "optionId": answer}}));
    }
    session.finish(turn);
    assert!(rig.path("b.txt").exists() && !rig.path("a.txt").exists());
}

#[test]
fn an_alias_means_the_same_tool_to_a_model_and_to_a_rule() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions: {deny: [Glob, 'shell(touch *)']}");
    let mut session = rig.session(&["--approval", "auto"]);
    assert_has(session.call("Bash", json!({"command": "echo heard"})), "heard");
    assert_has(session.call("Bash", json!({"command": "touch x"})), "deny rule");
    assert_has(session.call("find", json!({"pattern": "*"})), "deny rule");

    rig.write("~/.kit.yml", "permissions: {allow: [task]}");
    assert_has(rig.run(&["permissions", "check", "--tool", "subagent", "general"]).stdout, "asks");
}

#[test]
fn a_client_cannot_declare_a_tool_under_a_name_of_kits() {
    let rig = Rig::new();
    let open = |name: &str| {
        let tool = json!({"name": name, "description": "Mine.", "parameters": {"type": "object"}});
        let params = json!({"_meta": {"kit": {"tools": [tool]}}});
        Session::open(&rig, rig.client(&[]), "session/new", params)
    };
    for name in ["activate_skill", "subagent", "read", "search_tools", "call_tool", "mcp__a__b"] {
        assert_has(open(name).err().unwrap().to_string(), "already a tool named");
    }
    assert!(open("todo").is_ok());
}

#[test]
fn debug_tells_the_story_of_a_turn_and_no_secret() {
    let rig = Rig::new();
    let guard =
        format!("grep -q touch && {{ echo 'not with {KEY} or hunter2' >&2; exit 2; }}; true");
    let hooks = json!({"PreToolUse": [{"hooks": [{"command": guard}]}]});
    rig.write("~/.config/kit/hooks.yml", json!({"hooks": hooks}).to_string());
    let calls =
        shell(&format!("echo {KEY}")).and_call("shell", json!({"command": "touch hunter2"}));
    rig.model.say([Reply::error(503, "busy"), calls, Reply::text("Done.")]);
    let log = rig.run(&["--debug", "--quiet", "-p", "go"]).stderr;
    for part in [
        "turn",
        "step",
        "503",
        "PreToolUse",
        "runs in the sandbox",
        "hook_blocked=true",
        "time.busy",
    ] {
        assert_has(&log, part);
    }
    assert!(!log.contains(KEY) && !log.contains("hunter2"), "{log}");
}
