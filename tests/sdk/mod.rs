//! kit as a library.

use std::sync::{Arc, Mutex};

use kit::{Builder, Decision, Event, Kit};

use crate::support::*;

fn builder(rig: &Rig) -> Builder {
    kit::use_launcher(KIT);
    Kit::builder().environment(rig.env.clone()).workdir(&rig.cwd)
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Halve {
    number: u32,
}

#[tokio::test]
async fn a_typed_tool_runs_once_the_program_allows_it() {
    let rig = Rig::new();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let halve = |Halve { number }| async move {
        anyhow::ensure!(number % 2 == 0, "that is odd");
        Ok((number / 2).to_string())
    };
    let decide = move |permission: kit::Permission| {
        log.lock().unwrap().push(permission.title);
        async move {
            if permission.tool.as_deref() == Some("halve") {
                Decision::Allow
            } else {
                Decision::Reject
            }
        }
    };
    let mut kit = builder(&rig)
        .tool("halve", "Halve a number.", halve)
        .on_permission(decide)
        .start()
        .await
        .unwrap();
    let calls =
        Reply::call("halve", json!({"number": "84"})).and_call("halve", json!({"number": 3}));
    rig.model
        .say([calls.and_call("shell", json!({"command": "touch x"})), Reply::text("It is 42.")]);

    let mut events = Vec::new();
    let answer = kit.stream("halve it", |event| events.push(event.clone())).await.unwrap();
    assert_eq!((&*answer.text, &*answer.stop_reason), ("It is 42.", "end_turn"));
    assert_eq!(rig.model.last_request().tool_results()[..2], ["42", "that is odd"]);
    assert_eq!(
        events
            .iter()
            .filter(|event| matches!(event, Event::ToolResult { is_error: true, .. }))
            .count(),
        2
    );
    assert!(asked.lock().unwrap().contains(&"touch x".into()) && !rig.path("x").exists());
    assert!(builder(&rig).tool("read", "Mine.", halve).start().await.is_err());
}

#[tokio::test]
async fn sessions_are_saved_cleared_and_loaded() {
    let rig = Rig::new();
    rig.model.otherwise(|request| Reply::text(request.texts("user").join(" ")));
    let mut kit = builder(&rig).start().await.unwrap();
    kit.prompt("one").await.unwrap();
    let first = kit.session_id().to_owned();
    kit.save("saved.jsonl").await.unwrap();
    kit.clear().await.unwrap();
    assert_eq!(kit.prompt("fresh").await.unwrap().text, "fresh");
    kit.load(&first).await.unwrap();
    assert_eq!(kit.prompt("two").await.unwrap().text, "one two");
    kit.load("saved.jsonl").await.unwrap();
    assert_eq!(kit.prompt("other").await.unwrap().text, "one other");
    kit.close().await.unwrap();
}

#[tokio::test]
async fn a_turn_is_cancelled_and_a_failure_is_an_error() {
    let rig = Rig::new();
    rig.model.say([Reply::text("Working").stalling(), Reply::error(401, "bad key")]);
    let mut kit = builder(&rig).start().await.unwrap();
    let canceller = kit.canceller();
    assert_eq!(kit.stream("go", |_| canceller.cancel()).await.unwrap().stop_reason, "cancelled");
    assert_has(kit.prompt("go").await.unwrap_err().to_string(), "bad key");
}

#[tokio::test]
async fn a_turn_that_is_dropped_is_cancelled_and_leaves_nothing_in_the_next() {
    let rig = Rig::new();
    let busy = Reply::text("Stale").and_call("shell", json!({"command": "sleep 60"}));
    rig.model.say([busy, Reply::text("Fresh").stalling()]);
    let mut kit = builder(&rig).start().await.unwrap();
    let canceller = kit.canceller();
    kit.clear().await.unwrap();

    let has_begun = tokio::sync::Notify::new();
    let hear =
        |event: &Event| _ = matches!(event, Event::ToolCall { .. }).then(|| has_begun.notify_one());
    tokio::select! {
        _ = kit.stream("one", hear) => panic!("the command has ended"),
        () = has_begun.notified() => {}
    }
    let mut heard = Vec::new();
    let answer = kit.stream("two", |event| {
        heard.push(json!(event));
        canceller.cancel();
    });
    assert_eq!(answer.await.unwrap().stop_reason, "cancelled");
    assert_eq!(heard, [json!({"type": "text", "text": "Fresh"})]);
}
