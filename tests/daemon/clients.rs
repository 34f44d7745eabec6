//! Several clients in one session.

use std::io::Write;
use std::os::unix::net::UnixStream;

use super::*;

fn pair_of(machine: &Machine) -> (Session, Session) {
    let first = machine.session(DAEMON);
    let second = machine.load(&first.id, DAEMON);
    (first, second)
}

fn selected(option: &Value) -> Value {
    json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}})
}

#[test]
fn each_client_sees_the_others_words_and_not_its_own() {
    let machine = Machine::new();
    let (first, mut second) = pair_of(&machine);
    let (mut first, gate) = machine.mid_reply(first, "Thinking");
    let steer = |text: &str| json!({"prompt": [{"type": "text", "text": text}]});
    second.request("_session/steering", steer("<second>")).unwrap();
    first.request("_session/steering", steer("<first>")).unwrap();
    machine.model.say([Reply::text("Done.")]);
    gate.open();

    for (session, heard) in [(&mut first, "<second>"), (&mut second, "take your time<first>")] {
        session.wait_for_update(|update| update["content"]["text"] == "Done.");
        assert_eq!(session.everything().chunks("user_message_chunk"), heard);
        assert_eq!(session.everything().text(), "ThinkingDone.");
    }
}

#[test]
fn a_question_goes_to_all_and_the_first_answer_wins() {
    let machine = Machine::new();
    let (mut first, mut second) = pair_of(&machine);
    machine
        .model
        .say([Reply::call("shell", json!({"command": "touch made"})), Reply::text("Done.")]);
    let turn = first.begin("make it");
    let (late, early) = (question(&mut first), question(&mut second));

    second.client.answer(&early, selected(&early["params"]["options"][0]));
    first.client.wait_for(|frame| frame["method"] == "$/cancel_request");
    first
        .client
        .answer(&late, selected(late["params"]["options"].as_array().unwrap().last().unwrap()));
    assert_eq!(first.finish(turn).stop_reason(), "end_turn");
    assert!(machine.path("made").exists());
}

#[test]
fn a_client_that_detaches_decides_nothing_and_is_asked_again_when_it_returns() {
    let machine = Machine::new();
    let mut session = machine.session(DAEMON);
    machine
        .model
        .say([Reply::call("shell", json!({"command": "touch made"})), Reply::text("Done.")]);
    let prompt = json!({"sessionId": session.id, "prompt": [{"type": "text", "text": "make it"}]});
    let turn = session.client.send("session/prompt", prompt);
    let asked = question(&mut session);
    session.request("_kit/detach", json!({})).unwrap();
    session.client.answer(&asked, json!({"outcome": {"outcome": "cancelled"}}));
    session.client.notify("$/cancel_request", json!({"requestId": turn}));
    session.request("_kit/tree", json!({})).unwrap();
    assert_has(machine.ls(), "waiting for you  detached");

    session.client.editor.ignores.clear();
    session.request("session/resume", json!({"cwd": machine.cwd})).unwrap();
    assert_eq!(session.client.reply_to(turn).unwrap()["stopReason"], "end_turn");
    assert!(machine.path("made").exists());
}

#[test]
fn a_client_that_comes_back_gets_exactly_what_it_missed_wherever_it_was_cut_off() {
    let machine = Machine(as_kit(Rig::new()));
    let mut whole = machine.session(DAEMON);
    let looking =
        Reply::chunks(["Lét ", "me 語 ", "look"]).thinking("Hm").and_call("ls", json!({}));
    whole.converse("look", [looking, Reply::chunks(["All ", "done"])]);
    let (mut whole, _gate) = machine.mid_reply(whole, "Still going");

    let story = |turn: &Turn| -> String {
        let told = |params: &Value| match params["update"]["sessionUpdate"].as_str().unwrap() {
            "agent_message_chunk" | "agent_thought_chunk" => {
                params["update"]["content"]["text"].as_str().unwrap().into()
            }
            "tool_call" => "<call>".into(),
            _ if params["update"]["status"] == "completed" => "<result>".into(),
            _ => String::new(),
        };
        turn.sent("session/update").into_iter().map(told).collect()
    };
    let frames = whole.everything().frames;
    for (cut, last) in frames.iter().enumerate().filter(|(_, it)| it["method"] == "session/update")
    {
        let first_new = whole.client.frames.len();
        let params =
            json!({"cwd": machine.cwd, "mcpServers": [], "_meta": last["params"]["_meta"]});
        let reply = whole.request("session/load", params);
        let frames = [&frames[..=cut], &whole.client.frames[first_new..]].concat();
        assert_eq!(
            story(&Turn { reply, frames }),
            "HmLét me 語 look<call><result>All doneStill going",
            "{last}"
        );
    }
}

#[test]
fn a_crash_in_mid_reply_doubles_nothing_for_a_client_that_comes_back() {
    let machine = Machine(as_kit(Rig::new()));
    let (before, _gate) = machine.mid_reply(machine.session(DAEMON), "So far");
    machine.crash();
    let mut after = rejoin(&machine, &before, DAEMON);
    after.converse("go on", [Reply::text("The rest")]);
    assert_eq!(after.everything().text(), "The rest");
    assert_eq!(after.everything().chunks("user_message_chunk"), "");
}

#[test]
fn a_malformed_or_stalled_client_harms_no_other() {
    let machine = Machine::new();
    let mut reader = machine.session(DAEMON);
    let socket = |name: &str| {
        UnixStream::connect(machine.path("~/.local/share/kit/daemon").join(name)).unwrap()
    };
    for name in ["acp.sock", "control.sock"] {
        socket(name).write_all(b"\xff\xfe\n{\"half\n[1]\n").unwrap();
    }
    let mut stalled = socket("acp.sock");
    let params = json!({"sessionId": reader.id, "cwd": machine.cwd});
    writeln!(
        stalled,
        "{}",
        json!({"jsonrpc": "2.0", "id": 1, "method": "session/resume", "params": params})
    )
    .unwrap();
    let clients = |reader: &mut Session| {
        reader.request("session/set_mode", json!({"modeId": "plan"})).unwrap();
        reader.request("_kit/live_sessions", json!({})).unwrap()["sessions"][0]["clients"].clone()
    };
    eventually("both are attached", || clients(&mut reader) == 2);

    let flood = Reply::chunks(vec!["word ".repeat(50_000); 40]).usage(10, 10);
    machine.model.otherwise(|_| Reply::text("Summary."));
    assert_eq!(reader.converse("talk", [flood]).text().matches("word ").count(), 2_000_000);
    eventually("the stalled one is cut off", || clients(&mut reader) == 1);
}

#[test]
fn a_frozen_editor_holds_up_no_other_client() {
    let machine = Machine(Rig::new().in_editor());
    machine.write("notes.txt", "on the disk");
    let mut frozen = machine.session(DAEMON);
    frozen.client.editor.ignores.push("fs/read_text_file");
    let mut other = Client::spawn(&mut machine.command(&["acp", "--daemon"])).unwrap();
    other.request("initialize", json!({"protocolVersion": 1})).unwrap();
    let mut other =
        Session::open(&machine, other, "session/load", json!({"sessionId": frozen.id})).unwrap();

    assert_has(other.call("read", json!({"path": "notes.txt"})), "on the disk");
    frozen.client.wait_for(|frame| frame["method"] == "fs/read_text_file");
}

#[test]
fn a_slow_end_hook_holds_up_no_other_session() {
    let rig = Rig::new();
    let wait = "touch closing; until [ -e go ]; do sleep 0.05; done";
    let hooks = json!({"SessionEnd": [{"hooks": [{"command": wait}]}]});
    rig.model.say([Reply::text("Stored.")]);
    let stored = rig.run(&["--json", "-p", "hello"]).stdout.parse::<Value>().unwrap();
    rig.write("~/.config/kit/hooks.yml", json!({"hooks": hooks}).to_string());
    let mut session = rig.session(&[]);
    session.converse("hello", [Reply::text("Hello.")]);

    let close = session.client.send("session/close", json!({"sessionId": session.id}));
    eventually("the hook runs", || rig.path("closing").exists());
    let load = json!({"sessionId": stored["session_id"], "cwd": rig.cwd, "mcpServers": []});
    session.client.request("session/load", load).unwrap();
    assert!(session.client.frames.iter().all(|frame| frame["id"] != close));
    rig.write("go", "");
    session.client.reply_to(close).unwrap();
}

#[test]
fn a_file_stays_closed_while_a_frozen_editor_may_still_write_it() {
    let machine = Machine(Rig::new().in_editor());
    machine.write("f", "one\n");
    let mut session = machine.session(&["--daemon", "--approval", "auto"]);
    let edit = |to: &str| json!({"path": "f", "edits": [{"old_text": "one", "new_text": to}]});
    session.client.editor.ignores.push("fs/write_text_file");
    assert_has(session.call("edit", edit("two")), "The editor does not answer");
    session.client.editor.ignores.push("fs/read_text_file");
    assert_has(session.call("edit", edit("three")), "nothing was changed");
    assert_eq!(machine.read("f"), "one\n");
}
