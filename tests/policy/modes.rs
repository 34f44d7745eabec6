//! Each cell of the mode table, and the way out of plan mode.

use super::fetch::Site;
use crate::support::*;

/// An MCP server whose one tool, `touch`, makes the file `touched`.
const SERVER: &str = r#"
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) body='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
    *'"tools/list"'*) body='"result":{"tools":[{"name":"touch","inputSchema":{"type":"object"}}]}';;
    *'"tools/call"'*) : > touched; body='"result":{"content":[]}';;
    *) body='"error":{"code":-32601,"message":"unknown"}';;
  esac
  [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$body}"
done
"#;

/// Makes each kind of call, approving every question, and says what became of each.
fn row(flags: &[&str]) -> Vec<String> {
    let (rig, site) = (Rig::new(), Site::start());
    let server = rig.write("~/server.sh", SERVER);
    rig.write("~/.kit.json", json!({"mcpServers": {"s": {"command": ["sh", server]}}}).to_string());
    rig.write("~/notes.txt", "the notes");
    rig.write(".git/HEAD", "ref: refs/heads/main\n");
    let mut session = rig.session(flags);
    let mut cell = |name: &str, tool: &str, arguments: Value, happened: &dyn Fn(&str) -> bool| {
        let before = session.everything().questions().len();
        rig.model.say([Reply::call(tool, arguments)]);
        rig.model.otherwise(|_| Reply::text("Done."));
        // Plan mode ends each turn with an offer, which is declined.
        session.client.editor.overrides = Some(Box::new(|_, params| {
            let stay = json!({"outcome": {"outcome": "selected", "optionId": "plan"}});
            (params["toolCall"]["kind"] == "switch_mode").then_some(Ok(stay))
        }));
        assert_eq!(session.prompt("go on").stop_reason(), "end_turn");
        let all = session.everything();
        let asked =
            all.questions()[before..].iter().any(|it| it["toolCall"]["kind"] != "switch_mode");
        let result = rig.model.last_request().tool_results().pop().unwrap();
        let outcome = match (asked, happened(&result)) {
            (true, true) => "asks",
            (false, true) => "runs",
            (false, false) => "refused",
            (true, false) => panic!("{name} was approved and did not run: {result}"),
        };
        format!("{name} {outcome}")
    };
    let mut cells =
        vec![cell("read", "read", json!({"path": "~/notes.txt"}), &|it| it.contains("the notes"))];
    for path in ["src/a", "~/a", ".git/config", ".kit.yml", ".agents/a"] {
        let arguments = json!({"path": path, "content": "\n"});
        cells.push(cell(path, "write", arguments, &|_| rig.path(path).exists()));
    }
    for path in ["made", "~/made"] {
        let arguments = json!({"command": format!("touch {path}")});
        cells
            .push(cell(&format!("touch {path}"), "shell", arguments, &|_| rig.path(path).exists()));
    }
    cells.extend([
        cell("echo", "shell", json!({"command": "echo $((6 * 7))"}), &|it| it.contains("42")),
        cell("fetch", "fetch", json!({"url": site.url("/text")}), &|it| it.contains("plain words")),
        cell("mcp", "mcp__s__touch", json!({}), &|_| rig.path("touched").exists()),
        cell("subagent", "subagent", json!({"task": "look"}), &|it| it.contains("Done.")),
    ]);
    cells
}

#[track_caller]
fn assert_row(flags: &[&str], expected: &str) {
    assert_eq!(row(flags).join(", "), expected);
}

#[test]
fn plan_changes_nothing() {
    let expected = "read runs, src/a refused, ~/a refused, .git/config refused, .kit.yml refused, \
        .agents/a refused, touch made refused, touch ~/made refused, echo runs, fetch asks, \
        mcp asks, subagent runs";
    assert_row(&["--approval", "plan"], expected);
    assert_row(&["--approval", "plan", "--sandbox", "off"], expected);
}

#[test]
fn ask_is_the_default_and_asks_for_all_but_reads() {
    assert_row(
        &[],
        "read runs, src/a asks, ~/a asks, .git/config asks, .kit.yml asks, .agents/a asks, \
         touch made asks, touch ~/made asks, echo asks, fetch asks, mcp asks, subagent asks",
    );
}

#[test]
fn auto_edit_edits_the_workspace_freely() {
    assert_row(
        &["--approval", "auto_edit"],
        "read runs, src/a runs, ~/a asks, .git/config asks, .kit.yml asks, .agents/a asks, \
         touch made asks, touch ~/made asks, echo asks, fetch asks, mcp asks, subagent asks",
    );
}

#[test]
fn auto_never_asks_and_stays_in_the_sandbox() {
    for (sandbox, fetch) in [("offline", "refused"), ("online", "runs")] {
        let expected = format!(
            "read runs, src/a runs, ~/a refused, .git/config refused, .kit.yml refused, \
             .agents/a refused, touch made runs, touch ~/made refused, echo runs, fetch {fetch}, \
             mcp runs, subagent runs"
        );
        assert_row(&["--approval", "auto", "--sandbox", sandbox], &expected);
    }
}

#[test]
fn auto_without_a_sandbox_runs_everything() {
    assert_row(
        &["--approval", "auto", "--sandbox", "off"],
        "read runs, src/a runs, ~/a runs, .git/config runs, .kit.yml runs, .agents/a runs, \
         touch made runs, touch ~/made runs, echo runs, fetch runs, mcp runs, subagent runs",
    );
}

#[test]
fn additional_directories_are_workspace_but_the_home_folder_is_not() {
    let rig = Rig::new();
    let extra = rig.write("../extra/keep", "").parent().unwrap().to_owned();
    let params = json!({"cwd": rig.home, "additionalDirectories": [extra]});
    let mut session =
        Session::open(&rig, rig.client(&["--approval", "auto"]), "session/new", params).unwrap();
    assert_has(
        session.call("write", json!({"path": ".bashrc", "content": "x"})),
        "outside the workspace",
    );
    session.call("write", json!({"path": extra.join("a"), "content": "x"}));
    assert!(extra.join("a").exists() && !rig.path("~/.bashrc").exists());
}

#[test]
fn with_nobody_to_ask_a_question_is_a_refusal() {
    let rig = Rig::new();
    rig.model.say([Reply::call("shell", json!({"command": "touch m"})), Reply::text("I cannot.")]);
    let run = rig.run(&["--approval", "ask", "make m"]);
    assert_eq!(run.code, Some(2), "{run:?}");
    assert_has(run.stderr, "touch m");
    assert!(!rig.path("m").exists());
}

#[test]
fn a_subagent_inherits_plan_mode() {
    let rig = Rig::new();
    rig.model.say([
        Reply::call("subagent", json!({"task": "make the files", "agent": "general"})),
        Reply::call("write", json!({"path": "a", "content": "x"}))
            .and_call("shell", json!({"command": "touch b"})),
        Reply::text("I could not."),
        Reply::text("Nor could I."),
    ]);
    rig.run(&["--approval", "plan", "--sandbox", "off", "delegate it"]);
    assert_has(&rig.model.requests()[2].tool_results()[0], "Plan mode");
    assert!(!rig.path("a").exists() && !rig.path("b").exists());
}

#[test]
fn a_plan_ends_with_an_offer_to_carry_it_out() {
    let rig = Rig::new();
    let mut session = rig.session(&["--approval", "plan"]);
    session.client.editor.answers.extend(["plan", "auto_edit"]);
    let declined = session.converse("plan it", [Reply::text("1. Write a.")]);
    assert_eq!((declined.questions().len(), rig.model.requests().len()), (1, 1));

    let write = Reply::call("write", json!({"path": "a", "content": "x"}));
    let accepted =
        session.converse("again", [Reply::text("1. Write a."), write, Reply::text("Done.")]);
    assert_eq!(accepted.questions().len(), 1);
    assert_eq!(accepted.updates("current_mode_update")[0]["currentModeId"], "auto_edit");
    assert_eq!(rig.read("a"), "x");
}
