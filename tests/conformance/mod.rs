//! kit meets every requirement, and every requirement catches an agent that breaks it.

#[cfg(target_os = "linux")]
mod bench;
mod eval;

use std::time::Duration;

use agent_client_protocol::v1::schema as acp;
use conformance::check::{self, Schema, Verdict};
use conformance::{Agent, Profile};

use crate::support::{KIT, assert_has, json};

/// Needs `python3`.
const FAULTY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/faulty.py");

fn agent(command: &[&str]) -> Agent {
    Agent::new(command.iter().map(ToString::to_string).collect(), Profile::kit()).unwrap()
}

fn faulty(fault: &str) -> Agent {
    agent(&["python3", FAULTY, fault, KIT, "acp"])
}

/// The Rust SDK's. `conformance/outside-clients` uses the TypeScript SDK's.
fn schema() -> Schema {
    type Sent = (
        acp::AgentRequest,
        acp::AgentResponse,
        acp::AgentNotification,
        acp::CancelRequestNotification,
        acp::Error,
    );
    Schema::new(schemars::schema_for!(Sent).as_value()).unwrap()
}

fn verdict(agent: &Agent, schema: Option<&Schema>, name: &str) -> Verdict {
    check::run(agent, schema, &[name.into()]).next().unwrap().unwrap().1
}

#[track_caller]
fn assert_passes_all(agent: &Agent) {
    for outcome in check::run(agent, Some(&schema()), &[]) {
        let (requirement, verdict) = outcome.unwrap();
        assert_eq!(verdict, Verdict::Pass, "{}", requirement.name);
    }
}

#[test]
fn kit_meets_every_requirement() {
    assert_passes_all(&agent(&[KIT, "acp"]));
}

#[test]
fn the_proxy_breaks_nothing_unasked() {
    assert_passes_all(&faulty("none"));
}

#[test]
fn every_requirement_catches_its_fault() {
    let schema = schema();
    for name in check::requirements().map(|requirement| requirement.name) {
        // Only this fault shows as a wait in vain.
        let timeout = if name == "exit" { Duration::from_secs(5) } else { conformance::PATIENCE };
        let verdict = verdict(&faulty(name).with_timeout(timeout), Some(&schema), name);
        let Verdict::Fail(reason) = verdict else { panic!("{name}: {verdict:?}") };
        let is_accident = reason.contains("the agent exited") || reason.contains("a response to");
        assert!(!is_accident, "{name}: {reason}");
    }
}

#[test]
fn an_agent_that_dies_fails_with_its_last_words_and_passes_nothing() {
    let dead = agent(&["sh", "-c", "echo 'no key' >&2"]);
    let Verdict::Fail(reason) = verdict(&dead, None, "version") else { panic!("it did not fail") };
    assert_has(reason, "no key");
    assert!(check::run(&dead, None, &[]).all(|outcome| outcome.unwrap().1 != Verdict::Pass));
}

#[test]
fn a_profile_writes_only_in_the_scratch_home() {
    for path in ["../outside", "/outside"] {
        let profile = serde_json::from_value(json!({"files": {path: ""}})).unwrap();
        assert!(Agent::new(vec![KIT.into()], profile).is_err(), "{path}");
    }
}
