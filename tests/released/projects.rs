//! Rules, trust, prompt history and a torn write.

use super::*;
use crate::mcp::mock::Mock;
use crate::tui::terminal::{Tui, UP};

#[test]
fn a_remembered_rule_spares_its_question_and_no_other() {
    isolated(|| {
        let rig = restore();
        let mut session = rig.session(&[]);
        assert_has(session.call("shell", json!({"command": "uname -s"})), "Linux");
        assert!(session.everything().questions().is_empty());
        session.call("shell", json!({"command": "uname -m"}));
        assert_eq!(session.everything().questions().len(), 1);
    });
}

#[test]
fn a_trusted_project_takes_effect_without_a_question() {
    isolated(|| {
        let mut rig = restore();
        move_to(&mut rig, "home", "trusted");
        let server = Mock::echo().remote("/mcp");
        forward(MCP_PORT, server["url"].as_str().unwrap());
        let mut session = rig.session(&[]);
        session.converse("hi", [Reply::text("Hello.")]);
        assert_has(rig.model.last_request().system(), "You work in a trusted project.");
        assert!(rig.path("hook-ran").exists());
        assert_eq!(session.prompt("/hello").text(), "Hello from the project");
        assert!(session.everything().questions().is_empty());
    });
}

#[test]
fn the_terminal_ui_recalls_an_earlier_prompt() {
    isolated(|| {
        let rig = restore();
        Tui::start(&rig, &[]).press(UP).wait_for("A draft of").wait_for("two lines");
    });
}

#[test]
fn a_file_that_was_half_written_is_put_back() {
    isolated(|| {
        let mut rig = restore();
        move_to(&mut rig, "crashed", "crashed/work");
        assert_eq!(rig.read("list.txt"), "two\nthree\nree\n");
        let mut session = rig.session(&[]);
        session.converse("hi", [Reply::text("Hello.")]);
        assert_has(session.everything().text(), "was killed while it wrote");
        assert_eq!(rig.read("list.txt"), "one\ntwo\nthree\n");
    });
}
