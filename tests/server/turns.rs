//! The loop: calls, questions, failures, cancels, steering and the queue.

use conformance::model::Gate;

use super::*;

fn statuses(turn: &Turn) -> Vec<&str> {
    let steps = turn.frames.iter().filter_map(|frame| {
        match frame["params"]["update"]["sessionUpdate"].as_str() {
            Some("tool_call") => Some("pending"),
            Some("tool_call_update") => frame["params"]["update"]["status"].as_str(),
            _ => (frame["method"] == "session/request_permission").then_some("asked"),
        }
    });
    steps.collect()
}

#[test]
fn a_turn_thinks_reads_edits_plans_and_runs() {
    let rig = Rig::new();
    rig.write("a.txt", "one\n");
    let edit = Reply::call(
        "edit",
        json!({"path": "a.txt", "edits": [{"old_text": "one", "new_text": "two"}]}),
    );
    let plan = Reply::call(
        "update_plan",
        json!({"entries": [{"content": "Check", "status": "in_progress"}]}),
    );
    let replies = [
        read("a.txt").thinking("Look first."),
        edit,
        plan,
        shell("cat a.txt"),
        Reply::chunks(["All ", "done."]),
    ];
    let turn = rig.session(&[]).converse("change it", replies);
    assert_eq!((rig.read("a.txt"), turn.text()), ("two\n".into(), "All done.".into()));
    assert_eq!(turn.chunks("agent_thought_chunk"), "Look first.");
    assert_eq!(turn.updates("plan")[0]["entries"][0]["status"], "in_progress");
    assert_eq!(turn.questions()[0]["toolCall"]["content"][0]["newText"], "two\n");
    assert_has(&rig.model.last_request().tool_results()[3], "two");
}

#[test]
fn a_card_is_announced_then_asked_about_and_always_ends() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let allowed = session.converse("go", [shell("touch a"), Reply::text("ok")]);
    assert_eq!(statuses(&allowed), ["pending", "asked", "in_progress", "completed"]);

    session.client.editor.answers.push_back("reject_once");
    let rejected = session.converse("go", [shell("touch b"), Reply::text("ok")]);
    assert_eq!(statuses(&rejected), ["pending", "asked", "failed"]);

    session.client.frames.clear();
    session.client.editor.ignores.push("session/request_permission");
    rig.model.say([shell("touch c")]);
    let pending = session.begin("go");
    session.client.wait_for(|frame| frame["method"] == "session/request_permission");
    session.cancel();
    let cancelled = session.finish(pending);
    assert_eq!(
        (cancelled.stop_reason(), statuses(&cancelled)),
        ("cancelled", vec!["pending", "asked", "failed"])
    );
    assert_eq!(["a", "b", "c"].map(|name| rig.path(name).exists()), [true, false, false]);
}

#[test]
fn a_cancel_answers_every_open_call_and_starts_no_other() {
    let rig = Rig::new();
    let mut session = rig.session(&["--approval", "auto"]);
    rig.model
        .say([shell("touch started; sleep 60")
            .and_call("write", json!({"path": "late", "content": "x"}))]);
    let pending = session.begin("go");
    eventually("the command starts", || rig.path("started").exists());
    session.cancel();
    assert_eq!(session.finish(pending).stop_reason(), "cancelled");
    session.converse("again", [Reply::text("ok")]);
    assert_eq!(rig.model.last_request().tool_results().len(), 2);
    assert!(!rig.path("late").exists());
}

#[test]
fn a_cancel_right_behind_its_prompt_is_not_missed() {
    let rig = Rig::new();
    rig.model.otherwise(|_| Reply::text("Working").stalling());
    let mut session = rig.session(&[]);
    let pending = session.begin("go");
    session.cancel();
    assert_eq!(session.finish(pending).stop_reason(), "cancelled");
}

#[test]
fn a_providers_failure_comes_in_its_own_words_and_the_next_prompt_works() {
    let rig = Rig::new();
    let mut session = rig.session(&["--max-retries", "1"]);
    for failures in
        [vec![Reply::error(401, "bad key, friend")], vec![Reply::error(500, "on fire, friend"); 2]]
    {
        rig.model.say(failures);
        assert_has(session.prompt("hi").error(), ", friend");
        assert_eq!(session.converse("hi", [Reply::text("Back.")]).text(), "Back.");
    }
}

#[test]
fn a_retried_stream_leaves_a_marker_and_the_model_sees_one_reply() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let turn =
        session.converse("hi", [Reply::text("Half an ans").cut(), Reply::text("A whole answer.")]);
    assert_has(turn.text(), "The unfinished reply above is dropped");
    session.converse("more", [Reply::text("ok")]);
    assert_eq!(rig.model.last_request().texts("assistant"), ["A whole answer."]);
}

#[test]
fn a_model_that_repeats_itself_is_warned_and_then_stopped() {
    let rig = Rig::new();
    let mut step = 0;
    rig.model.otherwise(move |_| {
        step += 1;
        read(["a.txt", "b.txt"][step % 2])
    });
    let turn = rig.session(&[]).prompt("go");
    assert_eq!(turn.stop_reason(), "max_turn_requests");
    assert!(
        rig.model.last_request().mentions("You are repeating") && rig.model.requests().len() < 12
    );
}

#[test]
fn the_same_call_with_new_results_is_progress() {
    let rig = Rig::new();
    let replies = vec![shell("echo x >> log; wc -l log"); 8].into_iter().chain([Reply::text("ok")]);
    rig.session(&["--approval", "auto"]).converse("go", replies);
    assert!(!rig.model.last_request().mentions("You are repeating"));
}

#[test]
fn many_large_results_share_one_budget() {
    let rig = rig_with_window(32_000);
    rig.write("big.txt", "a long line of words\n".repeat(5_000));
    let reads = (0..29)
        .fold(read("big.txt"), |reply, _| reply.and_call("read", json!({"path": "big.txt"})));
    rig.session(&[]).converse("go", [reads.and_call("teleport", json!({})), Reply::text("ok")]);
    let results = rig.model.last_request().tool_results();
    assert!(results.len() == 31 && results.concat().len() < 32_000, "{}", results.concat().len());
    assert_has(&results[30], "The tools are: read");
}

#[test]
fn usage_is_the_latest_requests_size() {
    let rig = rig_with_window(100_000);
    let mut session = rig.session(&[]);
    for _ in 0..10 {
        let turn = session.converse("hi", [Reply::text("ok").usage(20_000, 50)]);
        let usage = turn.updates("usage_update")[0];
        assert_eq!((&usage["used"], &usage["size"]), (&json!(20_050), &json!(100_000)));
    }
    assert_has(session.prompt("/usage").text(), "Input: 200000 tokens");
}

#[test]
fn steering_joins_the_running_turn_even_at_its_last_step() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let steer = json!({"prompt": [{"type": "text", "text": "use tabs"}]});
    assert_eq!(
        session.request("_session/steering", steer.clone()).unwrap()["outcome"],
        "promptRequired"
    );
    let gate = Gate::default();
    rig.model.say([Reply::text("Spaces.").held_by(&gate), Reply::text(" Tabs.")]);
    let pending = session.begin("indent");
    rig.model.wait_for_requests(1);
    assert_eq!(session.request("_session/steering", steer).unwrap()["outcome"], "injected");
    gate.open();
    assert_eq!(session.finish(pending).text(), "Spaces. Tabs.");
    assert_eq!(rig.model.last_request().texts("user"), ["indent", "use tabs"]);
}

#[test]
fn prompts_queue_in_order_and_the_queue_can_be_cleared() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let gate = Gate::default();
    rig.model.say([Reply::text("1").held_by(&gate), Reply::text("2"), Reply::text("3")]);
    let first = session.begin("first");
    rig.model.wait_for_requests(1);
    let dropped = session.begin("dropped");
    assert_has(session.prompt("/clear-queue").text(), "Dropped 1 queued prompt.");
    assert_eq!(session.finish(dropped).stop_reason(), "cancelled");
    let later = [session.begin("second"), session.begin("third")];
    gate.open();
    for pending in [first].into_iter().chain(later) {
        assert_eq!(session.finish(pending).stop_reason(), "end_turn");
    }
    assert_eq!(rig.model.last_request().texts("user"), ["first", "second", "third"]);
}

#[test]
fn a_users_own_command_runs_unasked_and_the_model_hears_of_it() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    assert!(session.prompt("!echo $((6 * 7))").questions().is_empty());
    session.converse("![badge](x) what did it print?", [Reply::text("ok")]);
    assert!(
        rig.model.last_request().mentions("42") && rig.model.last_request().mentions("![badge]")
    );
}

#[test]
fn mistral_gets_short_ids_and_no_user_message_straight_after_a_result() {
    let rig = Rig::new();
    rig.model.say([read("a"), Reply::text("ok")]);
    rig.run(&["--max-steps", "1", "go"]);
    rig.run(&[
        "-c",
        "-m",
        "mistral/mistral-large-latest",
        "--provider-url",
        &rig.model.url(),
        "--provider-api-key",
        KEY,
        "more",
    ]);
    let request = rig.model.last_request();
    let roles: Vec<_> = request.messages().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "user"]);
    assert_eq!(request.messages()[3]["tool_call_id"].as_str().unwrap().len(), 9);
}
