use std::process::{Child, Command, Stdio};

use super::*;

const COUNTS_RUNS: &str = "echo run >>runs; printf '%s' \"a b\" | wc -c | tr -d ' '; exit 3";

/// Plays an editor that starts what kit asks for, but never reports its exit.
fn be_the_terminal(session: &mut Session) -> Child {
    session.client.editor.ignores = vec!["terminal/create", "terminal/wait_for_exit"];
    let create = session.client.wait_for(|frame| frame["method"] == "terminal/create");
    session.client.answer(&create, json!({"terminalId": "mine"}));
    let mut command = Command::new(create["params"]["command"].as_str().unwrap());
    command.args(create["params"]["args"].as_array().unwrap().iter().flat_map(Value::as_str));
    command.env_clear().stdout(Stdio::piped()).spawn().unwrap()
}

fn wait_for_release(session: &mut Session) {
    session.client.wait_for(|frame| frame["method"] == "terminal/release");
    assert_eq!(session.client.editor.open_terminals(), 0);
}

#[test]
fn a_command_is_shown_in_a_terminal_that_is_then_released() {
    let rig = Rig::new().in_editor().with_env("MINE", "private-value");
    let mut session = rig.session(SANDBOXED);
    let output = sh(&mut session, "echo $MINE ${KIT_PROVIDER_API_KEY:-no key}; touch ~/x");
    assert_has(&output, "private-value no key\n");
    assert!(!rig.path("~/x").exists());
    let everything = session.everything();
    assert!(!everything.sent("terminal/create")[0].to_string().contains("private-value"));
    let embeds = |update: &&Value| update["content"][0]["terminalId"] == "terminal-1";
    assert!(everything.updates("tool_call_update").iter().any(embeds));
    wait_for_release(&mut session);
    assert_eq!(std::fs::read_dir(rig.root.join("tmp")).unwrap().count(), 0);
}

#[test]
fn the_terminal_gets_the_output_and_the_exit_code() {
    let rig = Rig::new().in_editor();
    let mut session = rig.session(UNCONFINED);

    rig.model.say([calling(COUNTS_RUNS), Reply::text("Done.")]);
    let pending = session.begin("go");
    let shown = be_the_terminal(&mut session).wait_with_output().unwrap();
    assert_eq!((shown.status.code(), shown.stdout.as_slice()), (Some(3), b"3\n".as_slice()));

    assert_eq!(session.finish(pending).stop_reason(), "end_turn");
    assert_has(&rig.model.last_request().tool_results()[0], "3\n[The command exited with code 3.]");
    assert_eq!(rig.read("runs"), "run\n");
}

#[test]
fn a_terminal_that_fails_to_start_is_done_without() {
    let refuses = |method: &str, _: &Value| {
        (method == "terminal/create").then(|| Err(json!({"code": -32603, "message": "no"})))
    };
    let pretends = |method: &str, _: &Value| {
        method.starts_with("terminal/").then(|| Ok(json!({"terminalId": "t"})))
    };
    for editor in [refuses as fn(&str, &Value) -> _, pretends] {
        let rig = Rig::new().in_editor();
        let mut session = rig.session(SANDBOXED);
        session.client.editor.overrides = Some(Box::new(editor));
        assert_has(sh(&mut session, COUNTS_RUNS), "3\n[The command exited with code 3.]");
        assert_eq!(rig.read("runs"), "run\n");
    }
}

#[test]
fn a_cancel_releases_the_terminal() {
    let rig = Rig::new().in_editor();
    let mut session = rig.session(SANDBOXED);
    let mut pulse = Pulse::new(&rig);
    rig.model.say([calling(&Pulse::after(STUBBORN))]);
    session.begin("go");
    session.wait_for_update(|update| update["content"][0]["type"] == "terminal");
    pulse.wait_for_start();
    session.cancel();
    wait_for_release(&mut session);
    pulse.wait_for_end();
}

#[test]
fn closing_the_terminal_stops_the_command_and_it_is_not_run_again() {
    let rig = Rig::new().in_editor();
    let mut session = rig.session(SANDBOXED);
    let mut pulse = Pulse::new(&rig);

    rig.model.say([calling(&Pulse::after("echo run >>runs")), Reply::text("Done.")]);
    let pending = session.begin("go");
    let mut terminal = be_the_terminal(&mut session);
    pulse.wait_for_start();
    terminal.kill().and_then(|()| terminal.wait()).unwrap();
    assert_eq!(session.finish(pending).stop_reason(), "end_turn");
    assert_has(&rig.model.last_request().tool_results()[0], "terminal was closed");
    pulse.wait_for_end();
    assert_eq!(rig.read("runs"), "run\n");
}
