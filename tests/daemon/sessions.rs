//! Sessions go on without their client.

use super::*;

#[test]
fn a_turn_outlives_its_editor_and_is_handed_to_the_next() {
    let machine = Machine::new();
    let (mut editor, gate) = machine.mid_reply(machine.session(DAEMON), "Half");
    assert!(editor.client.hang_up().success());
    assert_has(machine.ls(), "working          detached");

    let mut next = machine.load(&editor.id, DAEMON);
    assert_eq!(next.everything().text(), "Half");
    gate.open();
    assert_eq!(next.converse("more", [Reply::text("Whole")]).text(), "Whole");
}

#[test]
fn a_blank_session_goes_with_its_editor_and_a_closed_one_with_its_last_client() {
    let machine = Machine::new();
    machine.session(DAEMON).client.hang_up();
    let (mut session, _gate) = machine.mid_reply(machine.session(DAEMON), "Busy");
    assert_eq!(machine.ls().lines().count(), 1);
    session.request("session/close", json!({})).unwrap();
    assert_eq!(machine.ls(), "");
}

#[test]
fn when_the_editor_leaves_its_command_is_reported_and_the_next_runs_locally() {
    let machine = Machine(Rig::new().in_editor());
    let mut editor = machine.session(&["--daemon", "--approval", "auto", "--sandbox", "off"]);
    machine.model.say([
        Reply::call("shell", json!({"command": "echo ran >> log; sleep 60"})),
        Reply::call("write", json!({"path": "after", "content": "on disk"})),
        Reply::call("shell", json!({"command": "cat after"})),
        Reply::text("Done."),
    ]);
    editor.client.editor.ignores = vec!["terminal/create", "terminal/wait_for_exit"];
    editor.begin("go");
    let create = editor.client.wait_for(|frame| frame["method"] == "terminal/create");
    let arguments: Vec<String> = serde_json::from_value(create["params"]["args"].clone()).unwrap();
    let mut terminal = machine.command(&[]).args(arguments).spawn().unwrap();
    editor.client.answer(&create, json!({"terminalId": "1"}));
    eventually("the command runs", || {
        std::fs::read(machine.path("log")).is_ok_and(|it| it.len() == 4)
    });
    editor.client.hang_up();
    terminal.kill().unwrap();
    terminal.wait().unwrap();

    machine.wait_until_listed("idle");
    let results = machine.model.last_request().tool_results();
    assert_has(&results[0], "terminal");
    assert_has(&results[2], "on disk");
    assert_eq!(machine.read("log"), "ran\n");
}

#[test]
fn a_background_prompt_waits_for_someone_to_approve() {
    let machine = Machine::new();
    machine
        .model
        .say([Reply::call("shell", json!({"command": "touch made"})), Reply::text("Done.")]);
    let started = machine.run(&["--bg", "make it"]);
    assert_has(&started.stderr, "kit attach 1");
    machine.wait_until_listed("waiting for you");

    let mut later = machine.load(started.stdout.trim(), DAEMON);
    later.wait_for_update(|update| update["content"]["text"] == "Done.");
    assert!(machine.path("made").exists());
}

#[test]
fn a_failure_with_nobody_there_is_kept_for_whoever_comes() {
    let machine = Machine::new();
    let gate = Gate::default();
    machine
        .model
        .say([Reply::call("ls", json!({})).held_by(&gate), Reply::error(400, "no such luck")]);
    let id = machine.run(&["--bg", "try"]).stdout;
    gate.open();
    machine.wait_until_listed("idle");
    assert_has(machine.load(id.trim(), DAEMON).everything().text(), "no such luck");
}

#[test]
fn a_second_writer_is_told_and_a_second_client_keeps_the_sessions_settings() {
    let machine = Machine::new();
    let mut first = machine.session(DAEMON);
    first.converse("hi", [Reply::text("Hello.")]);
    assert_has(
        machine.run(&["--resume", &first.id, "again"]).stderr,
        "open in another kit process",
    );

    let mut second = machine.load(&first.id, &["--daemon", "--approval", "auto"]);
    assert_eq!(second.opened["modes"]["currentModeId"], "ask");
    assert_has(second.converse("again", [Reply::text("Yes.")]).text(), "keeps its settings");
}

#[test]
fn a_session_is_not_opened_from_another_folder_whether_stored_or_live() {
    let machine = Machine::new();
    let mut session = machine.session(DAEMON);
    session.converse("hi", [Reply::text("Hello.")]);
    let elsewhere = json!({"cwd": machine.home, "mcpServers": []});
    for _ in ["live", "stored"] {
        let refusal = session.request("session/load", elsewhere.clone()).unwrap_err();
        assert_has(refusal.to_string(), &format!("--workdir {}", machine.cwd.display()));
        let _ = session.request("session/close", json!({}));
    }
}

#[test]
fn an_editor_gets_all_of_its_own_variables_and_none_of_the_daemons() {
    let machine = Machine::new();
    let mut daemon = machine.command(&["daemon", "--approval", "plan"]);
    let mut daemon = daemon.env("GITHUB_TOKEN", "daemons").spawn().unwrap();
    eventually("the daemon listens", || !machine.status("process").is_empty());

    machine.write("~/.kit.yml", "pass-env: [NAMED]\n");
    let mut relay = machine.command(&["acp", "--daemon"]);
    relay.envs([("LC_PAPER", "C"), ("NAMED", "named"), ("UNLISTED", "unlisted")]);
    let mut client = Client::spawn(&mut relay).unwrap();
    client.request("initialize", json!({"protocolVersion": 1})).unwrap();
    let mut session = Session::open(&machine, client, "session/new", json!({})).unwrap();
    assert_eq!(session.opened["modes"]["currentModeId"], "ask");
    let echo = json!({"command": "echo \"[$LC_PAPER,$NAMED,$UNLISTED,$GITHUB_TOKEN]\""});
    assert_has(session.call("shell", echo), "[C,named,unlisted,]");
    machine.run(&["daemon", "stop"]);
    daemon.wait().unwrap();
}

#[test]
fn a_background_run_has_its_clients_variables_which_are_never_stored() {
    let machine = Machine::new();
    let check = json!({"command": "echo \"length ${#DATABASE_URL}\""});
    machine.model.say([Reply::call("shell", check), Reply::text("Done.")]);
    let mut run = machine.command(&["--bg", "--debug", "--approval", "auto", "migrate"]);
    assert!(run.env("DATABASE_URL", "scratch-database").output().unwrap().status.success());
    machine.wait_until_listed("idle");
    assert_has(&machine.model.last_request().tool_results()[0], "length 16");

    machine.run(&["daemon", "stop"]);
    for file in ignore::WalkBuilder::new(&machine.root).standard_filters(false).build().flatten() {
        let content = std::fs::read(file.path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&content).contains("scratch-database"), "{file:?}");
    }
}
