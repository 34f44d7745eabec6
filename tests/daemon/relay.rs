//! An editor whose link to the daemon is lost.

use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;

use parking_lot::Mutex;

use super::*;

/// Stands between the daemon's socket and the clients that connect from now on.
pub struct Cable(Arc<Mutex<Vec<UnixStream>>>);

impl Cable {
    pub fn lay(machine: &Machine) -> Self {
        machine.client(DAEMON).hang_up();
        let usual = machine.path("~/.local/share/kit/daemon/acp.sock");
        let real = usual.with_file_name("real.sock");
        std::fs::rename(&usual, &real).unwrap();
        let (listener, ends) =
            (UnixListener::bind(usual).unwrap(), Arc::new(Mutex::new(Vec::new())));
        let noted = ends.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = UnixStream::connect(&real) else { return };
                noted.lock().extend([&near, &far].map(|end| end.try_clone().unwrap()));
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
                }
            }
        });
        Self(ends)
    }

    /// From now on, nothing that the latest client sends arrives.
    pub fn fray(&self) {
        self.0.lock().iter().nth_back(1).unwrap().shutdown(Shutdown::Read).unwrap();
    }

    pub fn cut(&self) {
        self.0.lock().drain(..).for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }
}

#[test]
fn a_running_turn_is_taken_up_with_nothing_lost_or_doubled() {
    let machine = Machine::new();
    let cable = Cable::lay(&machine);
    let (mut editor, gate) = (machine.session(DAEMON), Gate::default());
    let asking = Reply::text("Before").and_call("shell", json!({"command": "touch made"}));
    machine.model.say([asking.held_by(&gate), Reply::text("After")]);
    let turn = editor.begin("go");
    editor.wait_for_update(|update| update["content"]["text"] == "Before");
    cable.cut();
    gate.open();

    let first = question(&mut editor);
    editor.client.editor.ignores.clear();
    cable.cut();
    let turn = editor.finish(turn);
    assert_eq!((turn.stop_reason(), &*turn.text()), ("end_turn", "BeforeAfter"));
    assert_eq!(turn.chunks("user_message_chunk"), "");
    assert_eq!(turn.sent("$/cancel_request")[0]["requestId"], first["id"]);
    assert!(machine.path("made").exists());
    let is_kits = |frame: &Value| frame["method"].as_str().is_some_and(|it| it.starts_with("_kit"));
    assert!(!editor.client.frames.iter().any(is_kits));
}

#[test]
fn after_a_crash_the_prompt_fails_and_the_session_goes_on_in_its_mode() {
    let machine = Machine::new();
    let mut editor = machine.session(&["--daemon", "--approval", "auto"]);
    editor.request("session/set_mode", json!({"modeId": "ask"})).unwrap();
    machine.model.say([Reply::text("So far").stalling()]);
    let turn = editor.begin("go");
    editor.wait_for_update(|update| update["content"]["text"] == "So far");
    machine.crash();
    let turn = editor.finish(turn);
    assert_has(turn.error(), "say to go on");
    assert_eq!(turn.text(), "So far");

    let writing = Reply::call("write", json!({"path": "made", "content": ""}));
    let next = editor.converse("go on", [writing, Reply::text("The rest")]);
    assert_eq!((next.questions().len(), &*next.text()), (1, "The rest"));
    assert!(machine.model.last_request().mentions("So far"));
}

#[test]
fn a_stopped_daemon_is_started_again_when_the_editor_next_asks() {
    let machine = Machine::new();
    let mut editor = machine.session(DAEMON);
    editor.converse("hi", [Reply::text("Hello.")]);
    machine.run(&["daemon", "stop"]);
    assert_eq!(machine.run(&["daemon", "status"]).code, Some(1));
    assert_eq!(editor.converse("again", [Reply::text("Back.")]).text(), "Back.");
    assert_eq!(machine.model.last_request().texts("user"), ["hi", "again"]);
}

#[test]
fn a_cancel_that_the_link_swallowed_is_sent_again_and_a_terminal_is_released() {
    let machine = Machine(Rig::new().in_editor());
    let cable = Cable::lay(&machine);
    let mut editor = machine.session(&["--daemon", "--approval", "auto", "--sandbox", "off"]);
    machine.model.say([Reply::call("shell", json!({"command": "true"}))]);
    machine.model.otherwise(|_| Reply::text("Going on").stalling());
    editor.client.editor.ignores =
        vec!["terminal/create", "terminal/wait_for_exit", "terminal/release"];
    let turn = editor.begin("go");
    let create = editor.client.wait_for(|frame| frame["method"] == "terminal/create");
    editor.client.answer(&create, json!({"terminalId": "7"}));
    editor.client.wait_for(|frame| frame["method"] == "terminal/wait_for_exit");

    cable.fray();
    editor.cancel();
    cable.cut();
    assert_eq!(editor.finish(turn).stop_reason(), "cancelled");
    let release = editor.client.wait_for(|frame| frame["method"] == "terminal/release");
    assert_eq!(release["params"], json!({"sessionId": editor.id, "terminalId": "7"}));
    machine.wait_until_listed("idle");
}

#[test]
fn an_editor_is_still_served_as_one_and_is_told_of_a_blank_session_that_is_gone() {
    let machine = Machine::new();
    let (mut blank, mut used) = (machine.session(DAEMON), machine.session(DAEMON));
    used.converse("hi", [Reply::text("Hello.")]);
    assert_has(used.prompt("/fork").text(), "history");
    machine.run(&["daemon", "stop"]);
    assert_has(blank.prompt("hi").error(), "start a new thread");
}
