//! `kit mcp list`, `add` and `remove`.

use std::os::unix::fs::PermissionsExt;

use super::mock::Mock;
use super::rig_with;
use crate::support::*;

#[track_caller]
fn succeed(rig: &Rig, arguments: &[&str]) -> String {
    let run = rig.run(&[&["mcp"], arguments].concat());
    assert_eq!(run.code, Some(0), "{run:?}");
    run.stdout
}

#[test]
fn an_added_server_is_listed_with_its_tools() {
    let (rig, mock) = (Rig::new(), Mock::echo());
    let [local, remote, ..] = mock.every_way();
    let script = local["args"][1].as_str().unwrap();
    succeed(&rig, &["add", "near", "--", "bash", "-c", script]);
    succeed(&rig, &["add", "far", remote["url"].as_str().unwrap(), "--header", "X-Key: k"]);
    let listed = succeed(&rig, &["list"]);
    assert_has(&listed, "connected, 1 tool, 0 prompts\n  mcp__near__echo");
    assert_has(&listed, "mcp__far__echo");
    assert_eq!(mock.headers()[0]["x-key"], "k");
    assert_has(rig.run(&["mcp", "add", "far", "other"]).stderr, "already has a server named far");
}

#[test]
fn list_names_a_failure_once_and_keeps_model_keys_from_servers() {
    let script = "echo \"key=$ANTHROPIC_API_KEY own=$OWN\" >&2";
    let rig = rig_with(json!({"bad": {"command": ["sh", "-c", script], "env": {"OWN": "1"}}}));
    let run = rig.with_env("ANTHROPIC_API_KEY", "sk-ant-0123456789").run(&["mcp", "list"]);
    assert_eq!((run.code, run.stderr.as_str()), (Some(1), ""));
    assert_has(run.stdout, "key= own=1");
}

#[test]
fn a_projects_servers_start_only_if_it_is_trusted() {
    let (rig, mock) = (Rig::new(), Mock::echo());
    rig.write(".mcp.json", json!({"mcpServers": {"shared": mock.stdio()}}).to_string());
    assert_has(rig.run(&["mcp", "list"]).stderr, "not trusted");
    rig.model.say([Reply::text("Hello."), Reply::text("Hello.")]);
    rig.run(&["hi there"]);
    succeed(&rig, &["list", "--trust-project", "--bare"]);
    assert!(mock.received("initialize").is_empty());

    assert_has(succeed(&rig, &["list", "--trust-project"]), "mcp__shared__echo");
    rig.run(&["--trust-project", "hi there"]);
    assert!(rig.model.last_request().tool_names().contains(&"mcp__shared__echo".into()));
}

#[test]
fn add_and_remove_keep_the_rest_of_a_file() {
    let files = [
        (
            "~/.kit.yml",
            "\u{feff}# Mine\r\nmcpServers:\r\n    old: # keep\r\n        url: http://a\r\n\r\n# Next\r\nquiet: true\r\n",
        ),
        ("~/.kit.yaml", "mcpServers:\n  # none yet\nquiet: true\n"),
        (
            "~/.kit.json",
            "{\n  // Mine\n  \"mcpServers\": {\n    \"old\": {\"url\": \"http://a\"}\n  }\n}\n",
        ),
        (".mcp.json", "{\r\n\t\"mcpServers\": {\r\n\t\t\"old\": {} /* keep */,\r\n\t}\r\n}"),
    ];
    for (name, text) in files {
        let rig = Rig::new();
        let path = rig.write(name, text);
        let mode = || path.metadata().unwrap().permissions().mode();
        let (mode_before, scope) = (mode(), &["--project"][..usize::from(name == ".mcp.json")]);
        succeed(&rig, &[&["add", "new"], scope, &["--env", "A=b: #c", "--", "run", "-x"]].concat());
        assert_has(rig.read(name), "b: #c");
        succeed(&rig, &[&["remove", "new"], scope].concat());
        assert_eq!((rig.read(name).as_str(), mode()), (text, mode_before));
    }
}

#[test]
fn add_joins_the_list_that_a_file_already_has() {
    let old = json!({"old": {"type": "builtin", "name": "fs"}});
    let files = [
        (".mcp.json", json!({"servers": old}).to_string()),
        (".mcp.json", old.to_string()),
        ("~/.kit.yml", format!("mcp-servers:\n  old: {}\n", old["old"])),
    ];
    for (name, text) in files {
        let rig = Rig::new();
        rig.write(name, text);
        let scope = &["--project"][..usize::from(name == ".mcp.json")];
        succeed(&rig, &[&["add", "new", "true"], scope].concat());
        let listed = rig.run(&["mcp", "list", "--trust-project"]).stdout;
        assert!(listed.contains("old (") && listed.contains("new ("), "{listed}");
    }
}

#[test]
fn add_takes_a_file_of_comments_or_an_empty_mapping() {
    for text in ["# Nothing yet", "mcpServers: {} # Nothing yet\n"] {
        let rig = Rig::new();
        rig.write("~/.kit.yml", text);
        succeed(&rig, &["add", "new", "run"]);
        assert_has(rig.read("~/.kit.yml"), "# Nothing yet\n");
    }
}

#[test]
fn a_file_that_cannot_be_edited_safely_is_left_alone() {
    let rig = Rig::new();
    let text = "mcpServers: {a: {url: 'http://a'}, b: {url: 'http://b'}}\n";
    rig.write("~/.kit.yml", text);
    assert_has(rig.run(&["mcp", "remove", "a"]).stderr, "edit it by hand");
    assert_has(rig.run(&["mcp", "add", "c", "run"]).stderr, "edit it by hand");
    assert_has(rig.run(&["mcp", "remove", "c"]).stderr, "no MCP server named c");
    assert_eq!(rig.read("~/.kit.yml"), text);
}
