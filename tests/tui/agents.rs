//! `--agent-command`, with kit itself and with an agent that the test plays.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use nix::sys::stat::Mode;

use super::terminal::*;
use crate::support::*;

/// The far end of two named pipes.
struct Agent {
    requests: BufReader<File>,
    replies: File,
}

impl Agent {
    fn start(rig: &Rig) -> (Tui, Self) {
        for name in ["in", "out"] {
            nix::unistd::mkfifo(&rig.path(name), Mode::S_IRWXU).unwrap();
        }
        let command = "sh -c 'exec 3<&0; cat <&3 >in 2>&1 & echo out of order >&2; exec cat out'";
        let tui = Tui::spawn(rig, KIT, &["--agent-command", command]);
        tui.wait_for(IDLE);
        let requests = BufReader::new(File::open(rig.path("in")).unwrap());
        (tui, Self { requests, replies: File::create(rig.path("out")).unwrap() })
    }

    /// Answers `initialize` and `session/new`, and returns the latter's parameters.
    fn open(&mut self) -> Value {
        self.answer(
            "initialize",
            json!({"protocolVersion": 1, "agentInfo": {"name": "peer", "version": "1"}}),
        );
        let modes = ["careful", "bold"].map(|id| json!({"id": id, "name": id}));
        let modes = json!({"currentModeId": "careful", "availableModes": modes});
        self.answer("session/new", json!({"sessionId": "s", "modes": modes}))
    }

    fn read(&mut self) -> Value {
        let mut line = String::new();
        self.requests.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn write(&mut self, mut frame: Value) {
        frame["jsonrpc"] = "2.0".into();
        writeln!(self.replies, "{frame}").unwrap();
    }

    fn answer(&mut self, method: &str, result: Value) -> Value {
        let mut request = self.read();
        assert_eq!(request["method"], method);
        self.write(json!({"id": request["id"], "result": result}));
        request["params"].take()
    }
}

#[test]
fn another_agent_gets_plain_acp_and_a_prompt_typed_before_it_was_ready() {
    let rig = Rig::new();
    let (mut tui, mut agent) = Agent::start(&rig);
    tui.send("hello @nobody").wait_for("Waiting for the agent");
    assert_eq!(agent.open(), json!({"cwd": rig.cwd, "mcpServers": []}));
    let prompt = agent.answer("session/prompt", json!({"stopReason": "refusal"}));
    assert_eq!(prompt["prompt"], json!([{"type": "text", "text": "hello @nobody"}]));
    tui.wait_for("Connected to peer 1").wait_for("refused").wait_for("careful");

    tui.press("\x0f");
    assert_eq!(agent.answer("session/set_mode", json!({}))["modeId"], "bold");
    tui.wait_for("bold");
    tui.send("/tree");
    assert_eq!(agent.read()["params"]["prompt"][0]["text"], "/tree");
}

#[test]
fn a_form_is_filled_field_by_field() {
    let rig = Rig::new();
    let (mut tui, mut agent) = Agent::start(&rig);
    agent.open();
    let properties = json!({
        "age": {"type": "integer", "minimum": 18},
        "colour": {"type": "string", "enum": ["red", "green"], "default": "green"},
        "nickname": {"type": "string"},
        "pets": {"type": "array", "items": {"type": "string", "enum": ["cat", "dog"]}},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["age"]});
    let params =
        json!({"sessionId": "s", "mode": "form", "message": "Who?", "requestedSchema": schema});
    agent.write(json!({"id": 1, "method": "elicitation/create", "params": params}));
    tui.wait_for_question("Who?").press(ENTER).wait_for("age  1 of 4");
    tui.send("4").wait_for("at least 18");
    tui.send("2").wait_for("❯ green");
    tui.press(ENTER).wait_for("nickname");
    tui.press(ENTER).wait_for("☐ dog");
    tui.press(DOWN).press(ENTER).wait_for("☑ dog");
    tui.press(DOWN).press(ENTER);
    let content = json!({"age": 42, "colour": "green", "pets": ["dog"]});
    assert_eq!(agent.read()["result"], json!({"action": "accept", "content": content}));
}

#[test]
fn an_extensions_panel_shows_and_its_shortcut_spares_the_draft() {
    let rig = Rig::new();
    let (mut tui, mut agent) = Agent::start(&rig);
    agent.open();
    let shortcuts = [("alt+t", "/todo"), ("ctrl+a", "/taken")]
        .map(|(key, command)| json!({"key": key, "command": command, "description": "A | B"}));
    let panel =
        json!({"status": ["2 left"], "widget": ["water the plants"], "shortcuts": shortcuts});
    agent.write(
        json!({"method": "_kit/extension_ui", "params": {"sessionId": "s", "panel": panel}}),
    );
    tui.wait_for("careful · 2 left").wait_for("water the plants");
    tui.send("/shortcuts").wait_for("alt+t").wait_for("A | B");
    tui.press("raft\x01d\x1bt").wait_for("▎ draft");
    assert_eq!(agent.read()["params"]["prompt"][0]["text"], "/todo");
}

#[test]
fn a_withdrawn_question_closes() {
    let rig = Rig::new();
    let (tui, mut agent) = Agent::start(&rig);
    agent.open();
    let params = json!({
        "sessionId": "s",
        "toolCall": {"toolCallId": "c", "title": "Launch", "rawInput": {"target": "moon"}},
        "options": [{"optionId": "go", "name": "Go ahead", "kind": "allow_once"}],
    });
    agent.write(json!({"id": 1, "method": "session/request_permission", "params": params}));
    tui.wait_for("Go ahead").wait_for("\"target\": \"moon\"");
    agent.write(json!({"method": "$/cancel_request", "params": {"requestId": 1}}));
    tui.wait_until_gone("Go ahead");
    assert_eq!(agent.read()["result"]["outcome"]["outcome"], "cancelled");
}

#[test]
fn the_agents_death_is_reported_and_the_terminal_restored() {
    let rig = Rig::new();
    let (mut tui, mut agent) = Agent::start(&rig);
    agent.open();
    tui.wait_for("careful");
    drop(agent);
    assert_eq!(tui.finish(), 1);
    tui.wait_for("the agent has stopped").wait_for("out of order").assert_restored();

    let mut tui = Tui::spawn(&rig, KIT, &["--agent-command", "no-such-agent"]);
    assert_eq!(tui.finish(), 1);
    tui.wait_for("cannot run `no-such-agent`").assert_restored();
}

#[test]
fn kit_behind_a_command_keeps_its_extras_and_obeys_flags() {
    let rig = Rig::new();
    rig.model.say([Reply::text("END")]);
    let mut tui =
        Tui::start(&rig, &["--agent-command", &format!("{KIT} acp"), "--approval", "auto_edit"]);
    tui.send("hello").wait_for_reply("END").wait_for("auto edit ·");
    tui.send("/tree").wait_for("● hello");
    assert_eq!(tui.press(ESC).send("/quit").finish(), 0);
    tui.wait_for("kit --agent-command");
}

#[test]
fn the_first_page_of_sessions_shows_while_the_rest_is_listed() {
    let rig = Rig::new();
    let (mut tui, mut agent) = Agent::start(&rig);
    let able = json!({"loadSession": true, "sessionCapabilities": {"list": {}}});
    agent.answer("initialize", json!({"protocolVersion": 1, "agentCapabilities": able}));
    agent.answer("session/new", json!({"sessionId": "s"}));
    let named = |name: &str| json!([{"sessionId": name, "cwd": rig.cwd, "title": name}]);
    tui.send("/resume");
    agent.answer("session/list", json!({"sessions": named("newer"), "nextCursor": "2"}));
    tui.wait_for("❯ newer");
    tui.press("old").wait_for("Nothing matches");
    assert_eq!(agent.answer("session/list", json!({"sessions": named("older")}))["cursor"], "2");
    tui.wait_for("❯ older");
    tui.press(ENTER);
    assert_eq!(agent.read()["params"]["sessionId"], "older");
}
