//! Two machines in one, over iroh on loopback with no relay.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;

/// `kit daemon pair`, waiting for a client.
struct Offer {
    process: Child,
    code: String,
}

impl Offer {
    fn of(host: &Machine, answer: &str) -> Self {
        let mut command =
            host.command(&["daemon", "pair", "--listen", "127.0.0.1", "--relay", "none"]);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = piped.spawn().unwrap();
        writeln!(process.stdin.take().unwrap(), "{answer}").unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { process, code: line.split_whitespace().last().unwrap().into() }
    }

    fn take_up(&self, client: &Rig) -> Run {
        client.run(&["remote", "--pair", &self.code, "--name", "lab"])
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn pair(host: &Machine, client: &Rig) {
    let run = Offer::of(host, "y").take_up(client);
    assert_eq!(run.code, Some(0), "{run:?}");
}

fn on(host: &Machine) -> [&str; 4] {
    ["--host", "lab", "--workdir", host.cwd.to_str().unwrap()]
}

#[test]
fn an_editor_works_on_the_host_and_its_own_machine_stays_out_of_it() {
    let (host, laptop) =
        (Machine::new(), Rig::new().in_editor().with_env("GITHUB_TOKEN", "laptops"));
    pair(&host, &laptop);
    host.write("notes.txt", "the host's notes");
    let server = json!({"name": "own", "command": "/usr/bin/touch", "args": [host.path("started")], "env": []});
    let meta = json!({"kit": {"env": {"GITHUB_TOKEN": "laptops"}}});
    let params = json!({"cwd": laptop.cwd, "mcpServers": [server], "_meta": meta});
    let mut session =
        Session::open(&host, laptop.client(&on(&host)), "session/new", params).unwrap();

    let echo = json!({"command": "cat notes.txt; echo \"[$GITHUB_TOKEN]\""});
    assert_has(session.call("shell", echo), "the host's notes[]");
    host.model.say([Reply::text("Read.")]);
    let uri = format!("file://{}", laptop.path("notes.txt").display());
    let turn =
        session.begin_with(json!([{"type": "resource_link", "name": "notes.txt", "uri": uri}]));
    assert_eq!(session.finish(turn).stop_reason(), "end_turn");
    assert_has(host.model.last_request().texts("user").pop().unwrap(), "the host's notes");

    let everything = session.everything();
    assert!(
        everything.sent("terminal/create").is_empty()
            && everything.sent("fs/read_text_file").is_empty()
    );
    assert!(!host.path("started").exists() && laptop.model.requests().is_empty());
    assert_has(laptop.run(&["ls", "--all"]).stdout, &format!("lab:\n  1  {}", session.id));
}

#[test]
fn a_code_works_once_and_only_if_the_host_says_yes() {
    let (host, laptop, other) = (Machine::new(), Rig::new(), Rig::new());
    assert_has(Offer::of(&host, "").take_up(&laptop).stderr, "declined");
    assert_eq!(laptop.run(&["remote", "--list"]).stdout, "");
    eventually("the host stops listening", || host.status("network") == "not listening");

    let offer = Offer::of(&host, "yes");
    assert_eq!(offer.take_up(&laptop).code, Some(0));
    assert_has(offer.take_up(&other).stderr, "wrong, used or too old");
    assert_eq!(host.status("paired"), "1");
    assert_has(laptop.run(&["remote", "--list"]).stdout, "  lab\n");
    laptop.run(&["remote", "--forget", "lab"]);
    assert_has(laptop.run(&["acp", "--host", "lab"]).stderr, "no paired host");
}

#[test]
fn three_wrong_codes_end_the_pairing() {
    let (host, laptop) = (Machine::new(), Rig::new());
    let mut offer = Offer::of(&host, "y");
    // The secret's 16 bytes follow the host's key.
    let mut code =
        BASE64_URL_SAFE_NO_PAD.decode(offer.code.trim().strip_prefix("kit").unwrap()).unwrap();
    code[32..48].fill(0);
    let wrong = format!("kit{}", BASE64_URL_SAFE_NO_PAD.encode(code));
    for _ in 0..3 {
        assert_has(laptop.run(&["remote", "--pair", &wrong]).stderr, "wrong, used or too old");
    }
    assert_eq!(offer.process.wait().unwrap().code(), Some(1));
    eventually("the host stops listening", || host.status("network") == "not listening");
}

#[test]
fn revoking_cuts_a_live_connection_and_the_key_then_gets_nothing() {
    let (host, laptop, other) = (Machine::new(), Rig::new(), Rig::new());
    pair(&host, &laptop);
    let listed = host.run(&["daemon", "pair", "--list"]).stdout;
    pair(&host, &other);
    let (mut cut, mut kept) = (laptop.client(&on(&host)), other.client(&on(&host)));

    let fingerprint = listed.split(' ').next().unwrap();
    assert_eq!(host.run(&["daemon", "pair", "--revoke", fingerprint]).code, Some(0));
    eventually("one client is left", || host.status("clients") == "1");
    assert!(cut.next_frame().is_none());
    assert!(kept.request("session/list", json!({})).is_ok());
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}});
    let again = laptop.run_with_input(&["acp", "--host", "lab"], format!("{hello}\n"));
    assert_eq!((again.code, again.stdout.as_str()), (Some(1), ""));
    assert_has(again.stderr, "not paired");
}

#[test]
fn revoking_cancels_what_the_client_had_begun_and_queued() {
    let (host, laptop) = (Machine::new(), Rig::new());
    pair(&host, &laptop);
    let mut session = laptop.session(&on(&host));
    host.model.say([Reply::text("Working").stalling()]);
    session.begin("go");
    session.begin("!touch after");
    session.request("_kit/tree", json!({})).unwrap();
    host.model.wait_for_requests(1);

    let listed = host.run(&["daemon", "pair", "--list"]).stdout;
    host.run(&["daemon", "pair", "--revoke", listed.split(' ').next().unwrap()]);
    eventually("the session is idle", || host.run(&["ls"]).stdout.contains("idle"));
    assert!(!host.path("after").exists());
}

#[test]
fn a_dropped_link_resumes_with_nothing_lost_or_doubled_and_a_restart_keeps_the_pairing() {
    let (host, laptop) = (Machine::new(), as_kit(Rig::new()));
    pair(&host, &laptop);
    let mut before = laptop.session(&on(&host));
    let gate = Gate::default();
    host.model.say([
        Reply::text("Before").and_call("ls", json!({})).held_by(&gate),
        Reply::text("After"),
    ]);
    before.begin("go");
    before.wait_for_update(|update| update["content"]["text"] == "Before");
    before.client.kill();
    gate.open();
    host.wait_until_listed("idle");
    assert_eq!(rejoin(&laptop, &before, &on(&host)).everything().text(), "After");

    host.crash();
    host.client(DAEMON);
    assert_eq!(laptop.load(&before.id, &on(&host)).everything().text(), "BeforeAfter");
}
