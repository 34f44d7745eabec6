use conformance::model::Stop;

use super::rig;
use crate::support::{KEY, Reply, assert_has, json};

conformance::on_every_wire!(
    a_broken_stream_is_retried_and_its_calls_never_run,
    pings_do_not_keep_a_stalled_stream_alive,
    a_refused_key_fails_at_once_and_is_not_shown,
    cut_off_arguments_never_run,
);

fn a_broken_stream_is_retried_and_its_calls_never_run(wire: &str) {
    let rig = rig(wire);
    let half = || Reply::text("Half").and_call("write", json!({"path": "x", "content": "x"}));
    for broken in [half().cut(), half().failing("Overloaded")] {
        rig.model.say([broken, Reply::text("Whole.")]);
        let run = rig.run(&["--json", "-p", "go"]);
        assert_has(&run.stdout, r#""Whole.""#);
        assert_has(&run.stderr, "Trying again");
        assert!(!rig.path("x").exists() && !rig.model.last_request().mentions("Half"));
    }
}

fn pings_do_not_keep_a_stalled_stream_alive(wire: &str) {
    let rig = rig(wire);
    rig.model.say([Reply::text("Half").pinging()]);
    let run = rig.run(&["--stream-timeout", "0.3", "--max-retries", "0", "-p", "go"]);
    assert_eq!(run.code, Some(1));
    assert_has(&run.stderr, "stream-timeout");
}

fn a_refused_key_fails_at_once_and_is_not_shown(wire: &str) {
    let rig = rig(wire);
    rig.model.say([Reply::error(401, &format!("Incorrect API key: {KEY}"))]);
    let run = rig.run(&["-p", "go"]);
    assert_has(&run.stderr, "Incorrect API key");
    assert!(run.code == Some(1) && !run.stderr.contains(KEY), "{run:?}");
    assert_eq!(rig.model.requests().len(), 1);
}

fn cut_off_arguments_never_run(wire: &str) {
    for stop in [Stop::Length, Stop::Done] {
        let rig = rig(wire);
        let cut = Reply::default().and_raw_call("write", r#"{"path":"x","content":"hel"#);
        rig.model.say([cut.stopped_by(stop)]);
        rig.model.otherwise(|_| Reply::text("Sorry."));
        let mut session = rig.session(&["--approval", "auto"]);
        session.prompt("write");
        assert_eq!(session.prompt("and?").stop_reason(), "end_turn");
        assert!(!rig.path("x").exists());
        assert_has(&rig.model.last_request().tool_results()[0], "cut off");
    }
}

#[test]
fn retries_are_bounded_and_end_with_the_providers_words() {
    let rig = rig("chat");
    rig.model.otherwise(|_| Reply::error(529, "Too busy"));
    let run = rig.run(&["--max-retries", "2", "-p", "go"]);
    assert_eq!((run.code, rig.model.requests().len()), (Some(1), 3));
    assert_has(&run.stderr, "Too busy (HTTP 529). Check that http://127.0.0.1");
}

#[test]
fn the_debug_log_follows_a_request_and_holds_no_secret() {
    let rig = rig("chat");
    let url = rig.env.iter().find(|(name, _)| *name == "KIT_PROVIDER_URL").unwrap().1.clone();
    let url = format!("{}?token=in-the-query", url.replace("://", "://me:in-the-address@"));
    rig.model
        .say([Reply::error(503, &format!("No room for {KEY}")), Reply::text("Hi.").usage(7, 2)]);
    let log = rig.run(&["--debug", "--provider-url", &url, "--provider-api-key", KEY, "go"]).stderr;
    for step in ["/chat/completions", "503", "retrying", "first chunk", "input: 7", "Complete"] {
        assert_has(&log, step);
    }
    assert!(!log.contains(KEY) && !log.contains("in-the-"), "{log}");
}

#[test]
fn the_wait_that_a_provider_asks_for_is_shown_and_can_be_cancelled() {
    let by_header = Reply::error(429, "Slow down").header("retry-after", "70");
    let details = json!({"error": {"message": "Slow down", "details": [{"retryDelay": "70s"}]}});
    for limited in [by_header, Reply::raw(429, details.to_string()).header("server", "google")] {
        let rig = rig("chat");
        rig.model.say([limited]);
        let mut session = rig.session(&[]);
        let pending = session.begin("go");
        session.wait_for_update(|update| update["content"].to_string().contains("again in 70"));
        session.cancel();
        assert_eq!(session.finish(pending).stop_reason(), "cancelled");
        assert_eq!(rig.model.requests().len(), 1);
    }
}

#[test]
fn what_waiting_cannot_mend_fails_at_once() {
    let no_credit = json!({"error": {"message": "Pay up", "code": "insufficient_quota"}});
    let cases = [
        (Reply::raw(429, no_credit.to_string()), "credit"),
        (Reply::error(429, "Tomorrow").header("retry-after", "86400"), "86400 s"),
        (Reply::error(500, "Never").header("x-should-retry", "false"), "Never"),
        (Reply::error(404, "No such model"), "Check the model's name"),
        (Reply::raw(200, "<html>Sign in to the Wi-Fi</html>"), "not the JSON"),
    ];
    for (reply, advice) in cases {
        let rig = rig("chat");
        rig.model.say([reply]);
        let run = rig.run(&["-p", "go"]);
        assert_has(&run.stderr, advice);
        assert_eq!((run.code, rig.model.requests().len()), (Some(1), 1));
    }
}

#[test]
fn a_server_that_cuts_the_prompt_is_pointed_out_once() {
    let rig = rig("chat");
    let mut session = rig.session(&[]);
    let mut notices = |text: &str, counted| {
        session.converse(text, [Reply::text("Hm.").usage(counted, 1)]).text().contains("read only")
    };
    assert!(!notices(&"word ".repeat(12_000), 13_000));
    assert!(notices("more", 4096));
    assert!(!notices("more", 4096));
}
