//! Requirements on opening, configuring, finding and deleting sessions.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::script::{ANSWER, GREET};
use super::{Level, Probe, Requirement, Skip, Test, items};

pub(super) const REQUIREMENTS: &[Requirement] = &[
    Requirement {
        name: "session-ids",
        level: Level::Must,
        place: "session-setup#creating-a-session",
        text: "Gives each session an id of its own",
        test: Test::Scenario(session_ids),
    },
    Requirement {
        name: "mcp-stdio",
        level: Level::Must,
        place: "session-setup#stdio-transport",
        text: "Connects to an MCP server over stdio",
        test: Test::Scenario(mcp_stdio),
    },
    Requirement {
        name: "load",
        level: Level::Must,
        place: "session-setup#loading-a-session",
        text: "Replays the conversation before it answers session/load",
        test: Test::Scenario(load),
    },
    Requirement {
        name: "resume",
        level: Level::Must,
        place: "session-setup#resuming-a-session",
        text: "Replays nothing on session/resume",
        test: Test::Scenario(resume),
    },
    Requirement {
        name: "list-empty",
        level: Level::Must,
        place: "session-list#listing-sessions",
        text: "Lists an empty array when no session matches",
        test: Test::Scenario(list_empty),
    },
    Requirement {
        name: "list-cursor",
        level: Level::Should,
        place: "session-list#pagination",
        text: "Refuses an invalid cursor",
        test: Test::Scenario(list_cursor),
    },
    Requirement {
        name: "delete",
        level: Level::Should,
        place: "session-delete#semantics",
        text: "No longer lists a deleted session",
        test: Test::Scenario(delete),
    },
    Requirement {
        name: "delete-unknown",
        level: Level::Should,
        place: "session-delete#semantics",
        text: "Deletes an unknown session without an error",
        test: Test::Scenario(delete_unknown),
    },
    Requirement {
        name: "set-option",
        level: Level::Must,
        place: "session-config-options#from-the-client",
        text: "Answers a change of one option with all of them",
        test: Test::Scenario(set_option),
    },
];

fn session_ids(probe: &mut Probe) -> Result<()> {
    let (first, second) = (probe.open()?, &probe.new_session()?["sessionId"]);
    ensure!(first.is_string() && first != *second, "the ids are {first} and {second}");
    Ok(())
}

fn mcp_stdio(probe: &mut Probe) -> Result<()> {
    probe.initialize()?;
    let log = probe.script.stage.home.join("mcp.log");
    let mut setup = probe.setup();
    setup["mcpServers"] = json!([{
        "name": "stub",
        "command": "/bin/sh",
        "args": ["-c", include_str!("mcp-server.sh")],
        "env": [{"name": "LOG", "value": log}],
    }]);
    let session = &probe.call("session/new", setup)?["sessionId"];
    // An agent may connect only once it needs the tools.
    probe.turn(session, GREET)?;
    probe.wait_for("a request to the MCP server", |_| {
        fs::read_to_string(&log).ok().filter(|requests| requests.contains("jsonrpc")).map(drop)
    })
}

/// Opens a session again after a turn, and gives what was replayed of the user and the agent.
fn reopen(probe: &mut Probe, capability: &str, method: &str) -> Result<[String; 2]> {
    let session = probe.open()?;
    probe.needs(capability)?;
    probe.turn(&session, GREET)?;
    probe.settle();
    let start = probe.transcript.frames.len();
    let mut setup = probe.setup();
    setup["sessionId"] = session;
    probe.call(method, setup)?;
    Ok(["user_message_chunk", "agent_message_chunk"].map(|kind| probe.transcript.text(start, kind)))
}

fn load(probe: &mut Probe) -> Result<()> {
    let [user, agent] = reopen(probe, "/loadSession", "session/load")?;
    ensure!(user.contains(GREET) && agent.contains(ANSWER), "it replayed {user:?} and {agent:?}");
    Ok(())
}

fn resume(probe: &mut Probe) -> Result<()> {
    let [user, agent] = reopen(probe, "/sessionCapabilities/resume", "session/resume")?;
    ensure!(!user.contains(GREET) && !agent.contains(ANSWER), "it replayed {user:?} and {agent:?}");
    Ok(())
}

fn list_empty(probe: &mut Probe) -> Result<()> {
    probe.initialize()?;
    probe.needs("/sessionCapabilities/list")?;
    let filter = json!({"cwd": probe.project});
    let result = probe.call("session/list", filter)?;
    ensure!(result["sessions"] == json!([]), "it answered {result}");
    Ok(())
}

fn list_cursor(probe: &mut Probe) -> Result<()> {
    probe.initialize()?;
    probe.needs("/sessionCapabilities/list")?;
    let response = probe.exchange("session/list", json!({"cursor": "not a cursor"}))?;
    ensure!(response["error"].is_object(), "it answered {response}");
    Ok(())
}

fn delete(probe: &mut Probe) -> Result<()> {
    let session = probe.open()?;
    probe.needs("/sessionCapabilities/delete")?;
    probe.needs("/sessionCapabilities/list")?;
    probe.turn(&session, GREET)?;
    ensure!(is_listed(probe, &session)?, Skip("the session was never listed".into()));
    probe.call("session/delete", json!({"sessionId": session}))?;
    ensure!(!is_listed(probe, &session)?, "{session} is still listed");
    Ok(())
}

fn is_listed(probe: &mut Probe, session: &Value) -> Result<bool> {
    let result = probe.call("session/list", json!({}))?;
    Ok(items(&result["sessions"]).iter().any(|listed| listed["sessionId"] == *session))
}

fn delete_unknown(probe: &mut Probe) -> Result<()> {
    probe.initialize()?;
    probe.needs("/sessionCapabilities/delete")?;
    let params = json!({"sessionId": "00000000-0000-4000-8000-000000000000"});
    probe.call("session/delete", params).map(drop)
}

fn set_option(probe: &mut Probe) -> Result<()> {
    probe.initialize()?;
    let opened = probe.new_session()?;
    let options = items(&opened["configOptions"]);
    let option = options.first().context(Skip("the agent has no options".into()))?;
    // Another value could rightly add or remove options.
    let params = json!({
        "sessionId": opened["sessionId"],
        "configId": option["id"],
        "value": option["currentValue"],
    });
    let result = probe.call("session/set_config_option", params)?;
    for id in options.iter().map(|option| &option["id"]) {
        ensure!(
            items(&result["configOptions"]).iter().any(|it| it["id"] == *id),
            "{id} is missing"
        );
    }
    Ok(())
}
