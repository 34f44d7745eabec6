use super::*;

fn start(session: &mut Session, command: &str) -> String {
    session.call("shell", json!({"command": command, "background": true}))
}

#[test]
fn a_job_gives_each_piece_of_output_once_and_can_be_stopped() {
    let rig = Rig::new();
    let (mut pulse, mut session) = (Pulse::new(&rig), rig.session(SANDBOXED));
    let command = Pulse::after(
        "echo ONE | tr A-Z a-z; until [ -e go ]; do sleep 0.01; done; echo $((1+1))nd",
    );
    assert_has(start(&mut session, &command), "job 1");
    assert_has(session.call("job", json!({"id": 1})), "one\n[Job 1");
    assert_has(session.prompt("/jobs").text(), "is running");
    rig.write("go", "");
    pulse.wait_for_start();
    let last = session.call("job", json!({"id": "1", "stop": true}));
    assert!(last.starts_with("2nd\n") && last.contains("was stopped"), "{last}");
    assert!(!pulse.is_held());
}

#[test]
fn the_model_hears_when_a_job_ends() {
    let rig = Rig::new();
    let mut session = rig.session(SANDBOXED);
    start(&mut session, "until [ -e go ]; do sleep 0.01; done; exit 7");
    rig.write("go", "");
    eventually("the job ends", || session.prompt("/jobs").text().contains("code 7"));
    session.converse("and now?", [Reply::text("Nothing.")]);
    assert!(rig.model.last_request().mentions("exited with code 7"));
}

#[test]
fn what_a_command_leaves_running_becomes_a_job() {
    for (flags, command) in [(UNCONFINED, "sleep 600 & true"), (SANDBOXED, STUBBORN)] {
        let rig = Rig::new();
        let (mut pulse, mut session) = (Pulse::new(&rig), rig.session(flags));
        let output = sh(&mut session, &format!("{}; {command}; echo up", Pulse::HOLD));
        assert_eq!(output, "up\n[What it left running is now job 1.]");
        assert_eq!(sh(&mut session, "echo next"), "next\n");
        assert!(pulse.is_held());
        session.call("job", json!({"id": 1, "stop": true}));
        assert!(!pulse.is_held());
    }
}

#[test]
fn a_later_command_can_signal_a_job() {
    let rig = Rig::new();
    let (mut pulse, mut session) = (Pulse::new(&rig), rig.session(SANDBOXED));
    sh(&mut session, &format!("{}; sleep 600 & echo $! >pid", Pulse::HOLD));
    assert_eq!(sh(&mut session, "kill $(cat pid)"), "[No output.]");
    pulse.wait_for_end();
}

#[test]
fn debug_ends_a_call_when_its_job_starts() {
    let rig = Rig::new();
    let start = Reply::call("shell", json!({"command": "sleep 600", "background": true}));
    rig.model.say([start, calling("exit 3"), Reply::text("Done.")]);
    let log = rig.run(&[SANDBOXED, &["--debug", "-p", "go"]].concat()).stderr;
    let (before_the_next, _) = log.split_once("command exited with code 3").unwrap();
    let ends_a_call = |line: &str| line.contains("call{") && line.contains("close");
    assert!(before_the_next.lines().any(ends_a_call), "{log}");
}
