//! An extension that goes wrong is stopped and named, and the session goes on.

use super::*;

/// Returns why the first call did not run.
fn guard_fails(body: &str) -> String {
    let rig = rig_with(&format!("kit.on('PreToolUse', function() {body} end)"));
    let mut session = rig.session(AUTO);
    let refusal = touch(&mut session);
    assert_has(&refusal, "The extension mine was stopped");
    assert!(!rig.path("ran").exists());
    assert_eq!(panel(&session)["status"], json!(["mine stopped"]));
    touch(&mut session);
    assert!(rig.path("ran").exists());
    refusal
}

#[test]
fn each_way_to_fail_is_named() {
    for (body, cause) in [
        ("error('boom')", "mine.lua:1: boom"),
        ("local t = {} while true do t[#t + 1] = ('x'):rep(1 << 22) end", "128 MiB"),
        ("while true do pcall(kit.state.get, 'n') end", "1000 times"),
        ("local function f() return f() + 1 end f()", "stack overflow"),
        ("os.exit(3)", "exit status: 3"),
        ("return {decison = 'block'}", "decison"),
        ("return false", "must return a table"),
        ("local t = {} t.t = t return t", "holds itself"),
        ("kit.state.set('k', ('x'):rep(70000))", "mine.lua:1: a stored value is over"),
        ("kit.on('Stop', print)", "while the extension loads"),
    ] {
        assert_has(guard_fails(body), cause);
    }
}

#[test]
fn an_endless_loop_is_stopped_even_in_c_and_holds_up_no_other_session() {
    let rig = rig_with(&command("kit.notify('stuck') load(text)()"));
    let mut session = rig.session(&[]);
    let loops =
        ["while true do end", "(''):rep(1 << 62)", "('a'):rep(99):find(('a*'):rep(30) .. 'b')"];
    let mut stuck = Vec::new();
    for body in loops {
        let new = json!({"cwd": rig.cwd, "mcpServers": []});
        let id = session.client.request("session/new", new).unwrap()["sessionId"].clone();
        let prompt = json!([{"type": "text", "text": format!("/go {body}")}]);
        stuck.push(
            session.client.send("session/prompt", json!({"sessionId": id, "prompt": prompt})),
        );
        session
            .client
            .wait_for(|it| it["params"]["sessionId"] == id && it.to_string().contains("stuck"));
    }
    session.converse("hello", [Reply::text("Hello.")]);
    assert!(session.client.frames.iter().all(|frame| frame.get("error").is_none()));
    for request in stuck {
        assert_has(session.client.reply_to(request).unwrap_err().to_string(), "limit of 5 seconds");
    }
}

#[test]
fn the_user_stands_in_for_a_stopped_guard_until_a_reload() {
    let rig = rig_with("kit.on('PreToolUse', 'shell', function() error('boom') end)");
    let mut session = rig.session(AUTO);
    touch(&mut session);
    touch(&mut session);
    assert_eq!(session.everything().questions().len(), 1);
    assert_has(said(&session.prompt("/extensions")), "was stopped: mine.lua:1: boom");
    rig.write(MINE, "kit.on('PreToolUse', 'shell', function() end)");
    session.prompt("/re");
    touch(&mut session);
    assert_eq!(session.everything().questions().len(), 1);
}

#[test]
fn one_that_cannot_load_is_named_and_the_rest_load() {
    let rig = rig_with(&command("return 'went'"));
    rig.write("~/.config/kit/extensions/broken.lua", "\nkit.on(");
    let run = rig.run(&["-p", "/go"]);
    assert_has(run.stdout, "went");
    assert_has(run.stderr, "broken.lua:2:");
    assert_has(rig.run(&["-e", "absent.lua", "-p", "/go"]).stderr, "no extension file");
}
