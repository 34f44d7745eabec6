//! Declaring, finding and calling a server's tools.

use base64::Engine;

use super::mock::{self, HALF_EMOJI, Mock};
use super::{rig_with, said, session_with};
use crate::support::*;

const ECHO: &str = "mcp__mock__echo";

#[test]
fn a_tool_runs_over_every_transport_once_approved() {
    for server in Mock::echo().every_way() {
        let (rig, mut session) = session_with(server);
        assert_eq!(session.call(ECHO, json!({"text": "hi"})), r#""echo" got "hi""#);
        assert!(rig.model.last_request().tool_names().contains(&ECHO.into()));
        assert_eq!(session.everything().questions().len(), 1);
    }
}

#[test]
fn debug_logs_the_traffic_without_arguments_or_results() {
    let mock = Mock::echo();
    let rig = rig_with(json!({"mock": mock.stdio()}));
    rig.model.say([Reply::call(ECHO, json!({"text": "hunter2"})), Reply::text("Done.")]);
    let log = rig.run(&["--debug", "--quiet", "-p", "go"]).stderr;
    for line in [
        r#"starting MCP server server="mock" transport="stdio""#,
        r#"MCP handshake server="mock" outcome="ok" elapsed="#,
        r#"MCP request server="mock" method="tools/list" outcome="ok" elapsed="#,
        r#"MCP request server="mock" method="tools/call" name="echo" outcome="ok" elapsed="#,
    ] {
        assert_has(&log, line);
    }
    assert!(!log.contains("hunter2"), "{log}");
}

#[test]
fn the_clients_servers_work_even_when_bare() {
    let (mock, configured) = (Mock::echo(), Mock::echo());
    let rig = rig_with(json!({"configured": configured.stdio()}));
    let [local, http, _, sse] = mock.every_way();
    let headers = json!([{"name": "X-Key", "value": "k"}]);
    let servers = json!([
        {"name": "my local", "command": "bash", "args": local["args"], "env": []},
        {"name": "http", "type": "http", "url": http["url"], "headers": headers},
        {"name": "sse", "type": "sse", "url": sse["url"], "headers": []},
    ]);
    let params = json!({"mcpServers": servers});
    let mut session = Session::open(&rig, rig.client(&["--bare"]), "session/new", params).unwrap();
    for server in ["my-local", "http", "sse"] {
        assert_has(session.call(&format!("mcp__{server}__echo"), json!({})), "got");
    }
    assert!(mock.headers().iter().all(|headers| headers["x-key"] == "k"));
    assert!(configured.received("initialize").is_empty());
}

#[test]
fn without_servers_a_request_has_no_mcp_tools() {
    let rig = Rig::new();
    rig.session(&[]).converse("hi", [Reply::text("Hello.")]);
    assert!(!rig.model.last_request().tool_names().iter().any(|name| name.contains("_tool")));
}

#[test]
fn odd_names_and_schemas_cost_only_the_broken_tool() {
    let long = "x".repeat(90);
    let with_schema = |name: &str, schema: Value| json!({"name": name, "inputSchema": schema});
    let mock = Mock::with_tools([
        mock::tool("a.b"),
        mock::tool("a_b"),
        mock::tool(&long),
        json!({"name": "schemaless"}),
        with_schema("bare", json!({"type": "object"})),
        with_schema("referring", json!({"$ref": "#/$defs/a", "$defs": {"a": {"type": "object"}}})),
        with_schema("dangling", json!({"properties": {"a": {"$ref": "#/$defs/absent"}}})),
        with_schema("scalar", json!({"type": "string"})),
    ]);
    let (rig, mut session) = session_with(mock.stdio());
    session.converse("hi", [Reply::text("Hello.")]);
    let mut names = rig.model.last_request().tool_names();
    names.retain(|name| name.starts_with("mcp__"));
    for name in &names {
        session.call(name, json!({}));
    }
    let called = mock.received("tools/call");
    let mut called: Vec<_> =
        called.iter().map(|it| it["params"]["name"].as_str().unwrap()).collect();
    called.sort();
    assert_eq!(called, ["a.b", "a_b", "bare", "referring", "schemaless", &long]);
    assert_has(said(&session), "dangling");
    assert_has(said(&session), "its input is not an object");
}

#[test]
fn four_hundred_tools_cost_little_and_are_found_by_search() {
    let tools = (0..399).map(|n| mock::tool(&format!("tool_{n}")));
    let mock = Mock::with_tools(tools.chain([mock::tool("create_invoice")]));
    let (rig, mut session) = session_with(mock.stdio());
    let found = session.call("search_tools", json!({"query": "Invoices"}));
    assert_has(found, r#""name":"mcp__mock__create_invoice""#);
    let call = json!({"name": "mcp__mock__create_invoice", "arguments": r#"{"text": "due"}"#});
    assert_eq!(session.call("call_tool", call), r#""create_invoice" got "due""#);

    let plain = Rig::new();
    plain.session(&[]).converse("go on", [Reply::text("Hello.")]);
    let size = |rig: &Rig| rig.model.last_request().body["tools"].to_string().len();
    assert!(size(&rig) - size(&plain) < 1024, "{} more bytes", size(&rig) - size(&plain));
}

#[test]
fn rules_see_the_tool_behind_call_tool() {
    let mock = Mock::echo();
    let rig = Rig::new();
    let config = json!({"mcpServers": {"mock": mock.stdio()}, "permissions": {"deny": [ECHO]}});
    rig.write("~/.kit.json", config.to_string());
    let mut session = rig.session(&["--approval", "auto"]);
    assert_has(session.call("call_tool", json!({"name": ECHO})), "deny");
    assert_has(session.call("call_tool", json!({"name": "shell"})), "no MCP tool");
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn filters_hide_tools_from_requests_and_calls() {
    let mock = Mock::with_tools(["a", "b", "c"].map(mock::tool));
    let mut server = mock.stdio();
    (server["allowedTools"], server["excludedTools"]) = (json!(["a", "b"]), json!(["b"]));
    let (rig, mut session) = session_with(server);
    for name in ["a", "b", "c"] {
        session.call(&format!("mcp__mock__{name}"), json!({}));
    }
    assert_eq!(mock.received("tools/call").len(), 1);
    assert!(!rig.model.last_request().tool_names().contains(&"mcp__mock__b".into()));
}

#[test]
fn builtin_entries_select_the_core_tools() {
    let files = json!({"type": "builtin", "name": "fs", "allowedTools": ["read_file", "ls"]});
    let rig = rig_with(json!({"files": files, "web": {"type": "builtin", "name": "http"}}));
    rig.session(&[]).converse("hi", [Reply::text("Hello.")]);
    assert_eq!(rig.model.last_request().tool_names(), ["read", "ls", "fetch", "subagent"]);
}

#[test]
fn neither_a_project_nor_a_namesake_undoes_a_builtin_entry() {
    let files = json!({"type": "builtin", "name": "fs", "allowedTools": ["Read", "ls"]});
    let rig = rig_with(json!({"files": files}));
    rig.write(".mcp.json", json!({"more": {"type": "builtin", "name": "bash"}}).to_string());
    let namesake = json!({"name": "files", "command": "true", "args": [], "env": []});
    let (client, params) = (rig.client(&["--trust-project"]), json!({"mcpServers": [namesake]}));
    let mut session = Session::open(&rig, client, "session/new", params).unwrap();
    session.converse("hi", [Reply::text("Hello.")]);
    assert_eq!(rig.model.last_request().tool_names()[..3], ["read", "ls", "subagent"]);
    assert_has(said(&session), "a builtin entry belongs in .kit.yml");
}

fn instructing(mock: Mock, instructions: &str) -> Value {
    let mut greeting = mock.usual_result("initialize", &Value::Null);
    greeting["instructions"] = instructions.into();
    mock.answering("initialize", greeting).stdio()
}

#[test]
fn a_servers_instructions_join_the_system_prompt_cut_to_size() {
    let instructions = format!("Echo twice.</mcp_server>{}", "x".repeat(50_000));
    let (rig, mut session) = session_with(instructing(Mock::echo(), &instructions));
    session.call(ECHO, json!({}));
    let [first, second] = [0, 1].map(|at| rig.model.requests()[at].system());
    assert_has(&first, "<mcp_server name=\"mock\">\nEcho twice.");
    assert!(first.len() < 10_000 && first.matches("</mcp_server>").count() == 1);
    assert_eq!(first, second);
}

#[test]
fn the_instructions_for_undeclared_tools_come_with_a_search() {
    let mock = Mock::with_tools((0..100).map(|number| mock::tool(&format!("t{number}"))));
    let (rig, mut session) = session_with(instructing(mock, "Count first."));
    assert!(!session.call("search_tools", json!({"query": "absent"})).contains("Count first."));
    assert_has(session.call("search_tools", json!({"query": "t7"})), "Count first.");
    assert!(!rig.model.last_request().system().contains("Count first."));
}

#[test]
fn a_new_tool_is_reached_without_changing_the_declared_ones() {
    let mock = Mock::echo().on("tools/call", async |request| {
        request.mock.add_tool(mock::tool("unlocked"));
        request.notify("notifications/tools/list_changed", json!({}));
        mock::text("ok")
    });
    let (rig, mut session) = session_with(mock.stdio());
    session.call(ECHO, json!({}));
    assert_has(session.call("search_tools", json!({"query": "unlocked"})), "mcp__mock__unlocked");
    assert_eq!(rig.model.requests()[0].body["tools"], rig.model.last_request().body["tools"]);
}

#[test]
fn half_a_surrogate_pair_keeps_the_result() {
    let mock = Mock::echo().answering("tools/call", mock::text(format!("a{HALF_EMOJI}b")));
    for server in mock.every_way() {
        assert_eq!(session_with(server).1.call(ECHO, json!({})), "a\u{fffd}b");
    }
}

#[test]
fn a_huge_result_is_cut_and_kept_in_a_file_that_can_be_searched() {
    let mock = Mock::echo().answering("tools/call", mock::text("x".repeat(6 << 20) + "\nthe end"));
    let (_rig, mut session) = session_with(mock.stdio());
    let result = session.call(ECHO, json!({}));
    assert!(result.len() <= 52_000);
    let file = result.split("All of it is in ").nth(1).unwrap().split(": ").next().unwrap();
    assert_has(session.call("grep", json!({"pattern": "the e", "path": file})), "the end");
}

#[test]
fn images_reach_the_model_and_odd_blocks_are_named() {
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(32, 32).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let png = base64::prelude::BASE64_STANDARD.encode(png.into_inner());
    let content = json!([
        {"type": "image", "mimeType": "image/jpeg", "data": png},
        {"type": "image", "mimeType": "image/gif", "data": "!"},
        {"type": "hologram", "depth": 3},
    ]);
    let result = json!({"content": content, "structuredContent": {"sum": 5}});
    let (rig, mut session) = session_with(Mock::echo().answering("tools/call", result).stdio());
    let result = session.call(ECHO, json!({}));
    for part in ["image/gif was left out", "hologram", r#"{"sum":5}"#] {
        assert_has(&result, part);
    }
    assert_has(rig.model.last_request().body.to_string(), "data:image/png;base64,");
}

#[test]
fn progress_is_shown_and_a_cancel_reaches_the_server() {
    let mock = Mock::echo().on("tools/call", async |request| {
        let token = &request.params["_meta"]["progressToken"];
        let report =
            json!({"progressToken": token, "progress": 1, "total": 4, "message": "Mixing"});
        request.notify("notifications/progress", report);
        std::future::pending().await
    });
    let (rig, mut session) = session_with(mock.stdio());
    rig.model.say([Reply::call(ECHO, json!({}))]);
    let turn = session.begin("go");
    session.wait_for_update(|update| update.to_string().contains("25% Mixing"));
    session.cancel();
    assert_eq!(session.finish(turn).stop_reason(), "cancelled");
    eventually("the server hears of it", || !mock.received("notifications/cancelled").is_empty());
    let cancelled = &mock.received("notifications/cancelled")[0]["params"]["requestId"];
    assert_eq!(*cancelled, mock.received("tools/call")[0]["id"]);
}

fn form() -> Value {
    let fields = json!({"name": {"type": "string"}, "age": {"type": "integer", "default": 30}});
    json!({"message": "Who?", "requestedSchema": {"type": "object", "properties": fields}})
}

fn answering_forms(server: Value) -> (Rig, Session) {
    let rig = rig_with(json!({"mock": server})).offering(json!({"elicitation": {"form": {}}}));
    let mut session = rig.session(&[]);
    session.client.editor.overrides = Some(Box::new(|method, _| {
        let answer = json!({"action": "accept", "content": {"name": "Ann"}});
        (method == "elicitation/create").then_some(Ok(answer))
    }));
    (rig, session)
}

#[test]
fn a_form_goes_to_a_client_that_can_show_it() {
    let asking = || {
        let reply = async |request: mock::Request| {
            mock::text(request.ask("elicitation/create", form()).await.to_string())
        };
        Mock::echo().on("tools/call", reply).stdio()
    };
    let (_rig, mut session) = answering_forms(asking());
    assert_has(session.call(ECHO, json!({})), r#""content":{"name":"Ann","age":30}"#);
    assert_eq!(session.everything().sent("elicitation/create")[0]["message"], "mock asks: Who?");

    assert_eq!(session_with(asking()).1.call(ECHO, json!({})), r#"{"action":"cancel"}"#);
}

#[test]
fn a_server_without_initialize_works_and_can_ask_for_input() {
    let discovered = json!({
        "resultType": "complete",
        "supportedVersions": ["2026-07-28"],
        "capabilities": {"tools": {}},
        "ttlMs": 0,
        "cacheScope": "private",
    });
    let mock = Mock::echo()
        .answering("initialize", json!({"error": {"code": -32601, "message": "Method not found"}}))
        .answering("server/discover", discovered)
        .on("tools/call", async |request| match request.params.get("inputResponses") {
            Some(answers) => mock::text(format!("{} {answers}", request.params["requestState"])),
            None => json!({
                "resultType": "input_required",
                "inputRequests": {"who": {"method": "elicitation/create", "params": form()}},
                "requestState": "round 1",
            }),
        });
    for server in [mock.stdio(), mock.remote("/mcp")] {
        let result = answering_forms(server).1.call(ECHO, json!({}));
        assert_has(result, r#""round 1" {"who":{"action":"accept","content":{"name":"Ann""#);
    }
}
