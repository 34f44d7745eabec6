use super::*;

/// Starts a stubborn command in each way that kit can, and has `end` end it.
fn check(end: impl Fn(&mut Session)) {
    for flags in [SANDBOXED, UNCONFINED] {
        let rig = Rig::new();
        let (mut pulse, mut session) = (Pulse::new(&rig), rig.session(flags));
        rig.model.say([calling(&Pulse::after(STUBBORN))]);
        session.begin("go");
        pulse.wait_for_start();
        end(&mut session);
        pulse.wait_for_end();
    }
}

#[test]
fn no_child_outlives_a_cancel() {
    check(|session| session.cancel());
}

#[test]
fn no_child_outlives_its_session() {
    check(|session| drop(session.request("session/close", json!({})).unwrap()));
}

#[test]
fn no_child_outlives_the_client() {
    check(|session| assert!(session.client.hang_up().success()));
}

#[test]
fn no_child_outlives_a_killed_kit() {
    check(|session| session.client.kill());
}

#[test]
fn a_job_outlives_a_cancel_but_not_its_session() {
    let rig = Rig::new();
    let (mut pulse, mut session) = (Pulse::new(&rig), rig.session(SANDBOXED));
    session.call("shell", json!({"command": Pulse::after(STUBBORN), "background": true}));
    pulse.wait_for_start();
    session.cancel();
    sh(&mut session, "true");
    assert!(pulse.is_held());
    session.request("session/close", json!({})).unwrap();
    pulse.wait_for_end();
}

#[test]
fn a_cancel_keeps_the_output_and_lets_the_command_tidy_up() {
    let rig = Rig::new();
    let (mut pulse, mut session) = (Pulse::new(&rig), rig.session(SANDBOXED));
    rig.model.say([calling(&Pulse::after("trap 'touch tidied' EXIT; echo $((6*7))"))]);
    let pending = session.begin("go");
    pulse.wait_for_start();
    session.cancel();
    assert_eq!(session.finish(pending).stop_reason(), "cancelled");
    pulse.wait_for_end();
    assert!(rig.path("tidied").exists());
    session.converse("well?", [Reply::text("Stopped.")]);
    assert_has(&rig.model.last_request().tool_results()[0], "42\n");
}

#[test]
#[cfg(target_os = "linux")]
fn helpers_come_with_the_first_command_and_go_with_the_session() {
    let rig = Rig::new();
    let mut session = rig.session(SANDBOXED);
    let children = format!("/proc/{0}/task/{0}/children", session.client.pid());
    let is_running =
        |pid: &str| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|c| !c.is_empty());
    session.converse("hello", [Reply::text("Hello.")]);
    assert_eq!(rig.read(&children), "");
    sh(&mut session, "true");
    let helpers = rig.read(&children);
    assert_eq!(helpers.split_whitespace().count(), 1);
    session.request("session/close", json!({})).unwrap();
    eventually("the launcher exits", || !is_running(helpers.trim()));
}

#[test]
fn the_next_command_works_after_one_kills_its_supervisor() {
    for flags in [SANDBOXED, UNCONFINED] {
        let rig = Rig::new();
        let (mut pulse, mut session) = (Pulse::new(&rig), rig.session(flags));
        assert_has(sh(&mut session, &Pulse::after("kill -9 $PPID")), "The command failed");
        assert_eq!(sh(&mut session, "echo again"), "again\n");
        session.client.kill();
        pulse.wait_for_end();
    }
}
