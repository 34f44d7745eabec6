//! Requirements on prompts, their tool calls, and cancelling them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::script::{ANSWER, GREET, STALL, WORK};
use super::{Level, Probe, Requirement, Skip, Test};
use crate::driver::PERMISSION;

const REQUEST_CANCELLED: i64 = -32800;

pub(super) const REQUIREMENTS: &[Requirement] = &[
    Requirement {
        name: "prompt",
        level: Level::Must,
        place: "prompt-turn#4-check-for-completion",
        text: "Reports the model's answer, and ends the turn",
        test: Test::Scenario(prompt),
    },
    Requirement {
        name: "resource-link",
        level: Level::Must,
        place: "initialization#prompt-capabilities",
        text: "Accepts a resource link in a prompt",
        test: Test::Scenario(resource_link),
    },
    Requirement {
        name: "cwd",
        level: Level::Must,
        place: "session-setup#working-directory",
        text: "Works in the session's folder, not its own",
        test: Test::Scenario(cwd),
    },
    Requirement {
        name: "tool-calls",
        level: Level::Should,
        place: "tool-calls#creating",
        text: "Reports tool calls, and how each ended",
        test: Test::Scenario(tool_calls),
    },
    Requirement {
        name: "terminal-release",
        level: Level::Must,
        place: "terminals#executing-commands",
        text: "Releases each terminal that it creates",
        test: Test::Scenario(terminal_release),
    },
    Requirement {
        name: "cancel",
        level: Level::Must,
        place: "prompt-turn#cancellation",
        text: "Ends a cancelled turn as cancelled",
        test: Test::Scenario(cancel),
    },
    Requirement {
        name: "cancel-is-final",
        level: Level::Must,
        place: "prompt-turn#cancellation",
        text: "Sends no content after a cancelled turn's response",
        test: Test::Scenario(cancel_is_final),
    },
    Requirement {
        name: "cancel-permission",
        level: Level::Must,
        place: "prompt-turn#cancellation",
        text: "Ends as cancelled while it is asking for permission",
        test: Test::Scenario(cancel_permission),
    },
    Requirement {
        name: "cancel-request",
        level: Level::Must,
        place: "cancellation",
        text: "Still answers a request after $/cancel_request",
        test: Test::Scenario(cancel_request),
    },
    Requirement {
        name: "close",
        level: Level::Must,
        place: "session-setup#closing-a-session",
        text: "Cancels the turn of a session that is closed",
        test: Test::Scenario(close),
    },
];

/// A turn with the profile's tool calls.
pub(super) fn use_tools(probe: &mut Probe) -> Result<()> {
    let session = probe.open()?;
    probe.turn(&session, WORK)?;
    probe.settle();
    Ok(())
}

/// The same, for a client that offers files and terminals.
pub(super) fn use_editor(probe: &mut Probe) -> Result<()> {
    probe.transcript.offers =
        json!({"fs": {"readTextFile": true, "writeTextFile": true}, "terminal": true});
    use_tools(probe)
}

fn needs_calls(probe: &Probe) -> Result<()> {
    ensure!(probe.script.has_calls(), Skip("the profile has no tools".into()));
    Ok(())
}

/// Starts a turn that the model does not end. Gives the session's id and the request's.
fn stall(probe: &mut Probe) -> Result<(Value, Value)> {
    let session = probe.open()?;
    let prompt = probe.begin(&session, STALL);
    probe.wait_for_stall()?;
    probe.settle();
    Ok((session, prompt))
}

fn prompt(probe: &mut Probe) -> Result<()> {
    let session = probe.open()?;
    probe.turn(&session, GREET)?;
    let text = probe.transcript.text(0, "agent_message_chunk");
    ensure!(text.contains(ANSWER), "the model said {ANSWER:?}, and the agent {text:?}");
    Ok(())
}

fn resource_link(probe: &mut Probe) -> Result<()> {
    let session = probe.open()?;
    let uri = format!("file://{}/notes.txt", probe.project.display());
    let blocks = json!([
        {"type": "text", "text": GREET},
        {"type": "resource_link", "name": "notes.txt", "uri": uri},
    ]);
    let prompt = probe.send("session/prompt", json!({"sessionId": session, "prompt": blocks}));
    probe.expect_stop(&prompt, "end_turn")
}

fn cwd(probe: &mut Probe) -> Result<()> {
    needs_calls(probe)?;
    use_tools(probe)?;
    ensure!(probe.project.join("made.txt").exists(), "the calls left no made.txt there");
    Ok(())
}

fn tool_calls(probe: &mut Probe) -> Result<()> {
    needs_calls(probe)?;
    use_tools(probe)?;
    let calls: Vec<_> = probe
        .transcript
        .updates()
        .filter(|update| update["sessionUpdate"] == "tool_call")
        .collect();
    ensure!(!calls.is_empty(), "it reported none");
    for id in calls.iter().map(|call| &call["toolCallId"]) {
        let updates = probe.transcript.updates().filter(|update| update["toolCallId"] == *id);
        let status = updates.filter_map(|update| update["status"].as_str()).last();
        let status = status.unwrap_or("pending");
        ensure!(matches!(status, "completed" | "failed"), "{id} was left {status}");
    }
    Ok(())
}

fn terminal_release(probe: &mut Probe) -> Result<()> {
    use_editor(probe)?;
    let created = probe.transcript.sent("terminal/create").count();
    ensure!(created > 0, Skip("the agent created no terminal".into()));
    let open = probe.client.editor.open_terminals();
    ensure!(open == 0, "{open} of {created} are open after the turn");
    Ok(())
}

fn cancel(probe: &mut Probe) -> Result<()> {
    let (session, prompt) = stall(probe)?;
    probe.client.notify("session/cancel", json!({"sessionId": session}));
    probe.expect_stop(&prompt, "cancelled")
}

fn cancel_is_final(probe: &mut Probe) -> Result<()> {
    let (session, prompt) = stall(probe)?;
    probe.client.notify("session/cancel", json!({"sessionId": session}));
    probe.response(&prompt)?;
    let before = probe.transcript.updates().count();
    probe.script.release();
    probe.settle();
    for update in probe.transcript.updates().skip(before) {
        let is_content = update.get("content").or(update.get("toolCallId")).is_some();
        ensure!(!is_content, "it then sent {update}");
    }
    Ok(())
}

fn cancel_permission(probe: &mut Probe) -> Result<()> {
    probe.client.editor.ignores.push(PERMISSION);
    let session = probe.open()?;
    let prompt = probe.begin(&session, WORK);
    let frame = probe.wait_for("a question or the turn's end", |probe| {
        let is_end = |frame: &Value| frame["id"] == prompt && frame.get("method").is_none();
        probe.transcript.frames.iter().find(|it| it["method"] == PERMISSION || is_end(it)).cloned()
    })?;
    ensure!(frame["method"] == PERMISSION, Skip("the agent asked for no permission".into()));
    probe.client.notify("session/cancel", json!({"sessionId": session}));
    probe.client.answer(&frame, json!({"outcome": {"outcome": "cancelled"}}));
    probe.expect_stop(&prompt, "cancelled")
}

fn cancel_request(probe: &mut Probe) -> Result<()> {
    let (_, prompt) = stall(probe)?;
    probe.client.notify("$/cancel_request", json!({"requestId": prompt}));
    probe.settle();
    // An agent may ignore the notification, and finish the turn.
    probe.script.release();
    let response = probe.response(&prompt)?;
    let has_stopped = response["result"]["stopReason"].is_string();
    ensure!(has_stopped || response["error"]["code"] == REQUEST_CANCELLED, "it sent {response}");
    Ok(())
}

fn close(probe: &mut Probe) -> Result<()> {
    let (session, prompt) = stall(probe)?;
    probe.needs("/sessionCapabilities/close")?;
    probe.call("session/close", json!({"sessionId": session}))?;
    probe.expect_stop(&prompt, "cancelled")
}
