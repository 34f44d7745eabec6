//! Requirements on the handshake and on JSON-RPC.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Level, Probe, Requirement, Test};

const METHOD_NOT_FOUND: i64 = -32601;

pub(super) const REQUIREMENTS: &[Requirement] = &[
    Requirement {
        name: "version",
        level: Level::Must,
        place: "initialization#version-negotiation",
        text: "Asked for version 1, answers 1",
        test: Test::Scenario(version),
    },
    Requirement {
        name: "unknown-version",
        level: Level::Must,
        place: "initialization#version-negotiation",
        text: "Asked for an unknown version, answers with its own",
        test: Test::Scenario(unknown_version),
    },
    Requirement {
        name: "agent-info",
        level: Level::Should,
        place: "initialization#implementation-information",
        text: "Gives its name and version",
        test: Test::Scenario(agent_info),
    },
    Requirement {
        name: "string-ids",
        level: Level::Must,
        place: "overview#communication-model",
        text: "Echoes a request id that is a string",
        test: Test::Scenario(string_ids),
    },
    Requirement {
        name: "notifications",
        level: Level::Must,
        place: "overview#error-handling",
        text: "Answers no notification, and survives unknown ones",
        test: Test::Scenario(notifications),
    },
    Requirement {
        name: "unknown-method",
        level: Level::Should,
        place: "extensibility#custom-requests",
        text: "Answers an unknown method with -32601, and carries on",
        test: Test::Scenario(unknown_method),
    },
    Requirement {
        name: "exit",
        level: Level::Should,
        place: "transports#stdio",
        text: "Exits when its input closes",
        test: Test::Scenario(exit),
    },
];

fn version(probe: &mut Probe) -> Result<()> {
    let version = &probe.initialize()?["protocolVersion"];
    ensure!(*version == 1, "it answered {version}");
    Ok(())
}

fn unknown_version(probe: &mut Probe) -> Result<()> {
    // An agent that also speaks version 2 reads this as a request of that version, with `info`.
    let info = json!({"name": "conformance", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": u16::MAX, "clientCapabilities": {}, "info": info});
    let version = &probe.call("initialize", params)?["protocolVersion"];
    ensure!(matches!(version.as_u64(), Some(1..65535)), "it answered {version}");
    Ok(())
}

fn agent_info(probe: &mut Probe) -> Result<()> {
    let info = &probe.initialize()?["agentInfo"];
    ensure!(info["name"].is_string() && info["version"].is_string(), "agentInfo is {info}");
    Ok(())
}

fn string_ids(probe: &mut Probe) -> Result<()> {
    let id = probe.send_as(json!("7"), "initialize", json!({"protocolVersion": 1}));
    let response =
        probe.wait_for("a response", |probe| probe.transcript.responses().next().cloned())?;
    ensure!(response["id"] == id, "{id} came back as {}", response["id"]);
    Ok(())
}

fn notifications(probe: &mut Probe) -> Result<()> {
    let session = probe.open()?;
    probe.client.notify("session/cancel", json!({"sessionId": session}));
    probe.client.notify("$/cancel_request", json!({"requestId": "never sent"}));
    probe.client.notify("_conformance/unknown", json!({}));
    probe.new_session()?;
    probe.settle();
    for response in probe.transcript.responses() {
        ensure!(probe.transcript.request_for(response).is_some(), "it sent {response}");
    }
    Ok(())
}

fn unknown_method(probe: &mut Probe) -> Result<()> {
    probe.initialize()?;
    let response = probe.exchange("_conformance/unknown", json!({}))?;
    ensure!(response["error"]["code"] == METHOD_NOT_FOUND, "it answered {response}");
    probe.new_session().map(drop)
}

fn exit(probe: &mut Probe) -> Result<()> {
    probe.open()?;
    probe.client.input.close();
    probe.wait_for("the end of its output", |probe| probe.has_exited.then_some(()))
}
