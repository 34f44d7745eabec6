use nix::sys::signal::Signal;

use super::terminal::*;
use crate::support::*;

#[test]
fn ctrl_c_clears_then_cancels_then_quits_and_names_the_way_back() {
    let rig = Rig::new();
    rig.model.say([Reply::text("so far").stalling()]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go").wait_for("so far");
    tui.press("typed").wait_for("typed");
    tui.press(CTRL_C).wait_until_gone("typed").wait_for("to cancel");
    tui.press(CTRL_C).wait_for("Cancelled.");
    assert_eq!(tui.press(CTRL_C).finish(), 0);
    tui.assert_restored();

    let everything = tui.everything();
    assert!(!everything.contains(IDLE));
    let id = everything.split_once("kit --resume ").unwrap().1.trim();
    Tui::start(&rig, &["--resume", id]).wait_for("❯ go").wait_for("so far");
}

#[test]
fn signals_restore_the_terminal() {
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT] {
        let rig = Rig::new();
        let mut tui = Tui::start(&rig, &[]);
        tui.signal(signal);
        assert_eq!(tui.finish(), 128 + signal as u32);
        tui.assert_restored();
    }
}

#[test]
fn suspending_restores_the_terminal_and_continuing_redraws() {
    let rig = Rig::new();
    let script = format!("set -m; {KIT}; echo in the shell; read line; fg");
    let mut tui = Tui::spawn(&rig, "bash", &["-c", &script]);
    tui.wait_for(IDLE);
    tui.press("kept\x1a").wait_for("in the shell").assert_restored();
    tui.press(ENTER).wait_for("▎ kept");
    tui.press(" too").wait_for("▎ kept too");
    assert_eq!(tui.press(CTRL_C).press(CTRL_C).finish(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn it_sleeps_while_idle() {
    let rig = Rig::new();
    rig.model.say([Reply::text("END")]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go").wait_for_reply("END");
    let wake_ups = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", tui.pid())).unwrap();
        status.lines().find(|line| line.starts_with("voluntary_ctxt")).unwrap().to_owned()
    };
    eventually("a third of a second passes without a wake-up", || {
        let before = wake_ups();
        std::thread::sleep(std::time::Duration::from_millis(333));
        wake_ups() == before
    });
}

#[test]
fn a_session_that_cannot_open_is_an_error() {
    let rig = Rig::new();
    let mut tui = Tui::spawn(&rig, KIT, &["--continue"]);
    assert_eq!(tui.finish(), 1);
    tui.wait_for("there is no session to continue").assert_restored();
}
