//! The terminal UI, with a daemon.

use super::*;
use crate::tui::terminal::{CTRL_X, DOWN, ENTER, IDLE, Tui};

const ALWAYS: &[&str] = &["--daemon-mode", "always"];

fn chord(key: char) -> String {
    format!("\x1d{key}")
}

fn start(rig: &Rig, arguments: &[&str]) -> Tui {
    let tui = Tui::spawn(rig, KIT, arguments);
    tui.wait_for(IDLE);
    tui
}

fn mid_reply(machine: &Machine, tui: &mut Tui, prompt: &str, reply: Reply) -> Gate {
    let gate = Gate::default();
    machine.model.say([reply.held_by(&gate)]);
    tui.send(prompt);
    gate
}

#[test]
fn plain_kit_uses_a_running_daemon_unless_told_not_to() {
    let machine = Machine::new();
    let is_detachable = |arguments: &[&str]| {
        let mut tui = Tui::start(&machine, arguments);
        machine.model.say([Reply::text("Hello.")]);
        tui.send("hi").wait_for_reply("Hello.");
        let is_listed = !machine.ls().is_empty();
        if !is_listed {
            tui.send("/detach").wait_for("lives in this terminal");
        }
        assert_eq!(tui.send("/quit").finish(), 0);
        assert_eq!(machine.ls(), "");
        is_listed
    };
    let runs: [&[&str]; 5] = [&[], ALWAYS, &[], &["--no-daemon"], &["--daemon-mode", "never"]];
    assert_eq!(runs.map(is_detachable), [false, true, true, false, false]);
}

#[test]
fn a_session_in_a_running_daemon_has_the_terminals_whole_environment() {
    let machine = Machine::new();
    machine.client(DAEMON).hang_up();
    let mut tui = Tui::spawn(&machine, "/usr/bin/env", &["DATABASE_URL=scratch", KIT]);
    tui.wait_for(IDLE);
    tui.send("!echo using $DATABASE_URL").wait_for("using scratch");
    assert_has(machine.ls(), "attached");
}

#[test]
fn a_turn_is_taken_up_after_a_lost_link_and_its_question_asked_again() {
    let machine = Machine::new();
    let cable = relay::Cable::lay(&machine);
    let mut tui = Tui::start(&machine, ALWAYS);
    let asking = Reply::text("Before").and_call("shell", json!({"command": "touch made"}));
    let gate = mid_reply(&machine, &mut tui, "my question", asking);
    machine.model.say([Reply::text("After")]);
    tui.wait_for("Before");
    cable.cut();
    gate.open();
    tui.wait_for_question("❯ y");
    cable.cut();
    eventually("it is asked again", || tui.everything().matches("? $ touch made").count() == 2);
    tui.wait_for_question("❯ y").press("y").wait_for_reply("After");
    for text in ["my question", "Before", "After"] {
        assert_eq!(tui.everything().matches(text).count(), 1, "{}", tui.everything());
    }
    assert!(machine.path("made").exists());
}

#[test]
fn a_cancel_that_the_link_swallowed_is_sent_again() {
    let machine = Machine::new();
    let cable = relay::Cable::lay(&machine);
    let mut tui = Tui::start(&machine, ALWAYS);
    let _gate = mid_reply(&machine, &mut tui, "go", Reply::text("Busy"));
    tui.wait_for("Busy");
    cable.fray();
    tui.press("\x03").wait_for("Cancelling");
    cable.cut();
    tui.wait_for("Cancelled.").wait_for(IDLE);
    machine.wait_until_listed("idle");
}

#[test]
fn a_lost_cancel_is_sent_again_for_a_turn_that_another_client_began() {
    let machine = Machine::new();
    let cable = relay::Cable::lay(&machine);
    let mut first = Tui::start(&machine, ALWAYS);
    let _gate = mid_reply(&machine, &mut first, "go", Reply::text("Busy"));
    first.wait_for("Busy");
    let mut tui = Tui::spawn(&machine, KIT, &["attach", "1"]);
    tui.wait_for("Busy").wait_for("to cancel");
    cable.fray();
    tui.press("\x03").wait_for("Cancelling");
    cable.cut();
    machine.wait_until_listed("idle");
}

#[test]
fn a_turn_goes_on_after_detaching_or_a_closed_window_and_is_picked_up_again() {
    let machine = Machine::new();
    let mut tui = Tui::start(&machine, ALWAYS);
    let asking = Reply::text("First half").and_call("shell", json!({"command": "touch made"}));
    let gate = mid_reply(&machine, &mut tui, "make it", asking);
    tui.wait_for("First half");
    assert_eq!(tui.send("/detach").finish(), 0);
    assert_has(tui.everything(), "kit attach ");
    assert_has(machine.ls(), "working          detached");

    let mut tui = start(&machine, &["attach"]);
    tui.wait_for("working · ");
    tui.press(ENTER).wait_for("First half");
    tui.signal(Signal::SIGHUP);
    tui.finish();
    gate.open();
    machine.wait_until_listed("waiting for you  detached");

    let mut tui = Tui::spawn(&machine, KIT, &["attach", "1"]);
    assert_eq!(tui.wait_for_question("❯ y").press(&chord('d')).finish(), 0);
    assert_has(machine.ls(), "waiting for you  detached");

    machine.model.say([Reply::text("Second half")]);
    let mut tui = Tui::spawn(&machine, KIT, &["attach", "1"]);
    tui.wait_for_question("❯ y").press("y").wait_for_reply("Second half");
    assert!(machine.path("made").exists());
}

#[test]
fn queued_messages_go_on_without_the_window() {
    let machine = Machine::new();
    let mut tui = Tui::start(&machine, ALWAYS);
    let gate = mid_reply(&machine, &mut tui, "one", Reply::text("Busy"));
    tui.wait_for("Busy");
    assert_eq!(tui.send("and then this").press(&chord('d')).finish(), 0);
    machine.model.say([Reply::text("Done.")]);
    gate.open();
    machine.wait_until_listed("idle");
    assert!(machine.model.last_request().mentions("and then this"));
}

#[test]
fn chords_move_among_sessions_that_keep_working() {
    let machine = Machine::new();
    let mut tui = Tui::start(&machine, ALWAYS);
    let _gate = mid_reply(&machine, &mut tui, "one", Reply::text("Reply-one"));
    tui.wait_for("Reply-one");
    tui.press(&chord('n')).wait_for("no other session");
    tui.press(&chord('c')).wait_for("New session");
    machine.model.say([Reply::text("Reply-two")]);
    tui.send("two").wait_for_reply("Reply-two");

    let shown = |tui: &Tui, text: &str, times: usize| {
        eventually(text, || tui.everything().matches(text).count() == times);
        tui.wait_until_gone("starting…");
    };
    shown(tui.press(&chord('p')), "Reply-one", 2);
    shown(tui.press(&chord('n')), "Reply-two", 2);
    tui.press(&chord('s')).wait_for("Attach to a session");
    shown(tui.press(ENTER), "Reply-one", 3);
    assert_has(machine.ls(), "working          attached");
    machine.wait_until_listed("idle             detached");
}

#[test]
fn after_a_crash_the_ui_reconnects_with_nothing_lost_or_doubled() {
    let machine = Machine::new();
    let mut tui = Tui::start(&machine, &["--daemon-mode", "always", "--approval", "auto"]);
    tui.send("/approval ask");
    let _gate = mid_reply(&machine, &mut tui, "my question", Reply::text("So far so good"));
    tui.wait_for("So far so good");
    machine.crash();
    tui.wait_for("Reconnected");

    machine.model.say([
        Reply::call("write", json!({"path": "made", "content": ""})),
        Reply::text("The rest"),
    ]);
    tui.send("go on").wait_for_question("❯ y").press("n").wait_for_reply("The rest");
    for text in ["my question", "So far so good", "The rest"] {
        assert_eq!(tui.everything().matches(text).count(), 1, "{}", tui.everything());
    }
    assert!(machine.model.last_request().mentions("So far so good"));
    assert!(!machine.path("made").exists());
}

#[test]
fn a_daemon_that_was_stopped_is_waited_for_and_not_started_again() {
    let machine = Machine::new();
    let mut tui = Tui::start(&machine, ALWAYS);
    machine.run(&["daemon", "stop"]);
    tui.wait_for("no daemon is running");
    machine.model.say([Reply::text("Hello.")]);
    tui.send("typed meanwhile");
    assert_eq!(machine.run(&["daemon", "status"]).code, Some(1));
    machine.client(DAEMON);
    tui.wait_for_reply("Hello.");
}

#[test]
fn a_message_that_never_arrived_comes_back() {
    let machine = Machine::new();
    let mut tui = Tui::start(&machine, ALWAYS);
    machine.model.say([Reply::text("Hello."), Reply::text("Heard.")]);
    tui.send("hi").wait_for_reply("Hello.");
    let daemon = Pid::from_raw(machine.status("process").parse().unwrap());
    kill(daemon, Signal::SIGSTOP).unwrap();
    tui.send("into the void").wait_for("to cancel");
    kill(daemon, Signal::SIGKILL).unwrap();
    tui.wait_for("did not arrive");
    tui.press(ENTER).wait_for_reply("Heard.");
    assert_eq!(machine.model.last_request().texts("user").concat().matches("the void").count(), 1);
}

#[test]
fn a_steering_message_in_flight_at_a_loss_comes_back_and_is_not_sent_again() {
    let machine = Machine::new();
    let mut tui = Tui::start(&machine, ALWAYS);
    let _gate = mid_reply(&machine, &mut tui, "go", Reply::text("Busy"));
    tui.wait_for("Busy");
    let daemon = Pid::from_raw(machine.status("process").parse().unwrap());
    kill(daemon, Signal::SIGSTOP).unwrap();
    tui.press("turn left").wait_for("turn left");
    tui.press(CTRL_X).press("s").wait_until_gone("turn left");
    kill(daemon, Signal::SIGKILL).unwrap();
    tui.wait_for("may not have arrived").wait_for("Reconnected").wait_for("turn left");
    assert_eq!(machine.model.requests().len(), 1);
}

#[test]
#[cfg(feature = "remote")]
fn a_remote_client_picks_a_host_folder_sends_its_own_image_and_switches_hosts() {
    let (host, laptop) = (Machine::new(), Machine::new());
    remote::pair(&host, &laptop);
    host.write("~/theirs/notes.txt", "");
    let mut tui = start(&laptop, &["remote", "--host", "lab"]);
    tui.wait_for("theirs/");
    tui.press("theirs").press(ENTER).wait_until_gone("theirs/");
    tui.wait_for("Start here");
    tui.press(ENTER).wait_for("New session on lab");

    let picture = laptop.path("shot.png");
    image::RgbImage::new(4, 4).save(&picture).unwrap();
    tui.paste(picture.to_str().unwrap()).wait_for("1 image attached");
    host.model.say([Reply::text("On the host")]);
    tui.send("look").wait_for_reply("On the host");
    assert_has(host.model.last_request().body.to_string(), "data:image/");
    assert_has(host.ls(), "theirs)");

    tui.press(&chord('w')).wait_for("this machine · Start a new session");
    tui.press(ENTER).wait_for("Start here");
    laptop.model.say([Reply::text("On the laptop")]);
    tui.press(ENTER).wait_until_gone("Start here");
    laptop.wait_until_listed("attached");
    tui.send("hi").wait_for_reply("On the laptop");
    host.wait_until_listed("detached");
    tui.press(&chord('w')).wait_for("lab · 1");
    tui.press(DOWN).press(DOWN).press(ENTER).wait_for("Session on lab");
}
