//! Subagents and named agents.

use conformance::Request;
use conformance::model::Gate;

use super::*;

fn delegate(task: &str) -> Reply {
    Reply::call("subagent", json!({"task": task}))
}

fn is_child(request: &Request) -> bool {
    !request.tool_names().contains(&"subagent".into())
}

#[test]
fn subagents_run_side_by_side_with_a_fresh_context_and_can_be_resumed() {
    let rig = Rig::new();
    let mut session = rig.session(&["--approval", "auto"]);
    let gate = Gate::default();
    let held = gate.clone();
    rig.model
        .say([delegate("left").and_call("subagent", json!({"task": "right", "agent": "explore"}))]);
    rig.model.otherwise(move |request| {
        Reply::text(format!("did {}", request.texts("user").join("+"))).usage(100, 0).held_by(&held)
    });
    let pending = session.begin("private context");
    rig.model.wait_for_requests(3);
    gate.open();
    let turn = session.finish(pending);
    let results = rig.model.last_request().tool_results();
    assert!(results[0].starts_with("did left") && results[1].starts_with("did right"));
    assert!(
        rig.model.requests()[1..3]
            .iter()
            .all(|request| is_child(request) && !request.mentions("private context"))
    );
    assert!(turn.reply.unwrap()["_meta"]["kit"]["usage"]["input_tokens"].as_u64().unwrap() > 300);

    session.client.hang_up();
    let mut session = rig.load(&session.id, &["--approval", "auto"]);
    let listed = session.request("_kit/subagents", json!({})).unwrap()["subagents"].take();
    let id = &listed.as_array().unwrap().iter().find(|it| it["task"] == "left").unwrap()["id"];
    session.converse("more", [Reply::call("subagent", json!({"task": "again", "session_id": id}))]);
    assert_has(&rig.model.last_request().tool_results()[2], "did left+again");
    assert_has(
        session.request("_kit/subagent_transcript", json!({"subagentId": id})).unwrap().to_string(),
        "did left+again",
    );
    assert_eq!(rig.run(&["sessions"]).stdout.lines().count(), 1);
}

#[test]
fn a_subagents_question_reaches_the_client_and_its_edit_can_be_undone() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let turn = session.converse(
        "go",
        [delegate("note it"), write("note", "x"), Reply::text("Noted."), Reply::text("ok")],
    );
    let question = turn.questions()[1];
    assert_eq!(question["sessionId"], session.id);
    assert!(
        turn.updates("tool_call")
            .iter()
            .any(|call| call["toolCallId"] == question["toolCall"]["toolCallId"])
    );
    let parent_card = &turn.updates("tool_call")[0]["toolCallId"];
    assert!(
        turn.updates("tool_call_update")
            .iter()
            .any(|it| it["toolCallId"] == *parent_card
                && it["content"].to_string().contains("`note`"))
    );
    assert_eq!(rig.read("note"), "x");
    session.prompt("/undo");
    assert!(!rig.path("note").exists());
}

#[test]
fn a_subagent_inherits_plan_mode_the_guard_and_the_budget() {
    let rig = Rig::new();
    rig.model.say([
        delegate("write"),
        write("a", "x"),
        delegate("deeper"),
        Reply::text("No."),
        Reply::text("ok"),
    ]);
    rig.run(&["--approval", "plan", "go"]);
    assert!(!rig.path("a").exists());
    assert_has(&rig.model.requests()[3].tool_results()[1], "no tool named");

    rig.model.otherwise(|request| match (is_child(request), request.tool_results().pop()) {
        (true, _) => read("same.txt").usage(1_000, 0),
        (false, None) => delegate("loop").usage(1_000, 0),
        (false, Some(result)) => Reply::text(result),
    });
    assert_has(rig.run(&["go"]).stdout, "kept repeating");
    let before = rig.model.requests().len();
    assert_eq!(rig.run(&["--token-budget", "3000", "go"]).code, Some(1));
    assert_eq!(rig.model.requests().len() - before, 3);
}

#[test]
fn a_subagent_can_be_killed_or_time_out_while_the_turn_goes_on() {
    let rig = Rig::new();
    rig.write(
        "~/.config/kit/agents/hasty.md",
        "---\ndescription: Hurries\ntimeout: 1\n---\nHurry.",
    );
    let mut session = rig.session(&["--approval", "auto"]);
    rig.model.say([delegate("slow"), Reply::text("Working").stalling(), Reply::text("ok")]);
    let pending = session.begin("go");
    rig.model.wait_for_requests(2);
    assert_has(session.prompt("/subagents").text(), "general, running: slow");
    session.prompt("/ks");
    assert_eq!(session.finish(pending).stop_reason(), "end_turn");
    assert_has(&rig.model.last_request().tool_results()[0], "The user stopped");

    session.converse(
        "go",
        [
            Reply::call("subagent", json!({"task": "slow", "agent": "hasty"})),
            Reply::text("Working").stalling(),
            Reply::text("ok"),
        ],
    );
    assert_has(&rig.model.last_request().tool_results()[1], "ran out of time");
}

#[test]
fn the_main_session_can_run_as_a_named_agent() {
    let rig = Rig::new();
    rig.write(
        "~/.config/kit/agents/reader.md",
        "---\ndescription: Reads\ntools: read, grep\n---\nOnly read.",
    );
    rig.model.say([write("a", "x"), Reply::text("ok")]);
    rig.run(&["--agent", "reader", "go"]);
    assert_eq!(rig.model.last_request().tool_names(), ["read", "grep"]);
    assert!(rig.model.last_request().mentions("Only read.") && !rig.path("a").exists());
    assert_has(rig.run(&["--agent", "nobody", "go"]).stderr, "reader");
}
