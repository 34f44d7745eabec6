//! The benchmarks run on kit, at their smallest, and give no figure for work that was wrong.

use clap::Parser;
use conformance::bench::{self, Options};

use crate::support::{KIT, Rig, Value, assert_has, json};

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    options: Options,
}

/// Whether it passed, and what it printed.
fn bench(arguments: &[&str]) -> anyhow::Result<(bool, String)> {
    // A process with threads cannot leave its network.
    let common = ["bench", "--kit", KIT, "--shrink", "100000", "--keep-network"];
    let mut printed = Vec::new();
    let passed = bench::run(&Cli::parse_from([&common, arguments].concat()).options, &mut printed)?;
    Ok((passed, String::from_utf8(printed)?))
}

fn row<'a>(table: &'a str, label: &str) -> Vec<&'a str> {
    let line = table.lines().find(|line| line.contains(label)).unwrap_or_else(|| panic!("{table}"));
    line.trim_matches('|').split('|').skip(1).map(str::trim).collect()
}

/// The path of a profile that is kit's but for one value.
fn altered(rig: &Rig, pointer: &str, value: Value) -> String {
    let mut profile: Value =
        serde_json::from_str(include_str!("../../conformance/profiles/kit.json")).unwrap();
    *profile.pointer_mut(pointer).unwrap() = value;
    rig.write("altered.json", profile.to_string()).display().to_string()
}

#[test]
fn kit_completes_every_scenario() {
    let (passed, table) = bench(&["kit"]).unwrap();
    assert!(passed, "{table}");
    assert_eq!(row(&table, "outlive the cancel")[0], "0");
    assert_eq!(row(&table, "cached prefix")[0], "0");
}

#[test]
fn kit_completes_every_growing_job_on_every_route() {
    let (passed, tables) = bench(&["--growth"]).unwrap();
    assert!(passed, "{tables}");
    let relays = row(&tables, "Relaying 2 → 20 deltas");
    assert!(relays.len() == 8 && relays.iter().all(|cell| cell.contains('→')), "{tables}");
}

#[test]
fn a_peer_gives_a_ratio_only_where_its_work_was_right() {
    let rig = Rig::new();
    for (scenario, label) in [("read", "reads"), ("shell", "commands"), ("search", "regex")] {
        let idle = json!({"tool": "find", "arguments": {"pattern": "{path}{command}{pattern}"}});
        let peer = altered(&rig, &format!("/tools/{scenario}"), idle);
        let only = format!("{scenario},install");
        let (passed, table) = bench(&["kit", &peer, "--only", &only]).unwrap();
        assert!(passed, "{table}");
        assert!(matches!(row(&table, label)[..], [_, "failed", _, "–"]), "{table}");
        assert_has(&table, &format!("altered failed {scenario}: `the result of find is wrong"));
        assert_eq!(row(&table, "Size on disk")[3], "1×");
    }
}

#[test]
fn an_agent_that_dies_fails_with_its_last_words_as_plain_text() {
    let rig = Rig::new();
    let dead = altered(&rig, "/command", json!(["/bin/sh", "-c", r"printf 'no\033[2J|key' >&2"]));
    let (passed, table) = bench(&[&dead, "--only", "start"]).unwrap();
    assert!(!passed, "{table}");
    assert_has(table, "no [2J key");
}

#[test]
fn an_unknown_scenario_is_refused_with_the_known_ones() {
    assert_has(bench(&["kit", "--only", "sped"]).unwrap_err().to_string(), "start, turn, relay");
}
