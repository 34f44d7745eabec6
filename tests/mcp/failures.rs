//! Servers that are missing, slow, noisy or crash.

use axum::response::Redirect;
use axum::routing::post;
use tokio_util::sync::CancellationToken;

use super::mock::{self, Mock};
use super::{rig_with, said, session_with};
use crate::support::*;

const ECHO: &str = "mcp__mock__echo";

#[test]
fn broken_and_slow_servers_hold_up_no_other() {
    let awake = CancellationToken::new();
    let alarm = awake.clone();
    let late = Mock::echo().on("initialize", move |request| {
        let awake = awake.clone();
        async move {
            awake.cancelled().await;
            request.mock.usual_result("initialize", &request.params)
        }
    });
    let rig = rig_with(json!({
        "mock": Mock::echo().stdio(),
        "late": late.stdio(),
        "silent": {"command": ["sleep", "600"]},
        "missing": {"command": "no-such-program"},
        "crashing": {"command": ["sh", "-c", "echo 'TOKEN is unset' >&2; exit 3"]},
        "misspelt": {"url": "nowhere"},
    }));
    let mut session = rig.session(&[]);
    assert_has(session.call(ECHO, json!({})), "got");
    for cause in ["no-such-program", "TOKEN is unset", "exit status: 3", "misspelt"] {
        assert_has(said(&session), cause);
    }
    assert_has(session.prompt("/servers").text(), "`silent`: connecting");

    alarm.cancel();
    eventually("it is connected", || session.prompt("/servers").text().contains("mcp__late__echo"));
    assert_has(session.call("call_tool", json!({"name": "mcp__late__echo"})), "got");
}

#[test]
fn a_noisy_server_neither_freezes_nor_dirties_the_output() {
    let noise = "echo 'Starting up'; head -c 3000000 /dev/zero | tr '\\0' x >&2";
    let rig = rig_with(json!({"mock": Mock::echo().stdio_after(noise)}));
    rig.model.say([Reply::call(ECHO, json!({})), Reply::text("Done.")]);
    let run = rig.run(&["-q", "go on"]);
    assert_eq!((run.stdout.trim(), run.stderr.as_str()), ("Done.", ""));
    assert_has(&rig.model.last_request().tool_results()[0], "got");
}

#[test]
fn a_crash_fails_the_call_and_the_next_call_restarts_the_server() {
    let mock = Mock::echo().on("tools/call", async |request| {
        if request.params["arguments"]["text"] == "crash" {
            request.hang_up();
        }
        mock::text("fine")
    });
    for server in [mock.stdio(), mock.remote("/sse")] {
        let (_rig, mut session) = session_with(server);
        assert_has(session.call(ECHO, json!({"text": "crash"})), "The MCP server `mock` failed");
        assert_eq!(session.call(ECHO, json!({})), "fine");
    }
    assert_eq!(mock.received("tools/call").len(), 4, "no call is repeated");
}

#[test]
fn a_silent_call_ends_at_the_timeout() {
    let mut server = Mock::echo().on("tools/call", |_| std::future::pending()).stdio();
    server["timeout"] = json!(0.1);
    assert_has(session_with(server).1.call(ECHO, json!({})), "it was silent for 100ms");
}

#[test]
fn a_message_past_the_limit_is_refused() {
    let mock = Mock::echo().answering("tools/call", mock::text("x".repeat(17 << 20)));
    for server in [mock.stdio(), mock.remote("/json"), mock.remote("/sse")] {
        assert_has(session_with(server).1.call(ECHO, json!({})), "limit of 16 MiB");
    }
}

#[test]
fn headers_follow_no_redirect_to_another_origin() {
    let elsewhere = Mock::echo();
    let target = elsewhere.remote("/mcp");
    let redirect = Redirect::temporary(target["url"].as_str().unwrap());
    let origin = mock::serve(|_| axum::Router::new().route("/", post(async move || redirect)));
    let rig = rig_with(json!({"mock": {"url": origin, "headers": {"X-Key": "secret"}}}));
    assert_has(rig.run(&["mcp", "list"]).stdout, "redirects to");
    assert!(elsewhere.headers().is_empty());
}

#[test]
fn a_stubborn_server_ends_with_its_session_and_with_kit() {
    let endings: [fn(&mut Session); 3] = [
        |session| drop(session.request("session/close", json!({}))),
        |session| assert!(session.client.hang_up().success()),
        |session| session.client.kill(),
    ];
    for end in endings {
        let stubborn = "(trap '' TERM; exec sleep 600) & echo $! > pid";
        let (rig, mut session) = session_with(Mock::echo().stdio_after(stubborn));
        session.call(ECHO, json!({}));
        let pid = nix::unistd::Pid::from_raw(rig.read("pid").trim().parse().unwrap());
        end(&mut session);
        eventually("its child is gone", || nix::sys::signal::kill(pid, None).is_err());
    }
}
