use super::terminal::*;
use crate::support::*;

const ALLOW: &str = "❯ y";

fn asked_to_run(command: &str) -> (Rig, Tui) {
    let rig = Rig::new();
    rig.model.say([Reply::call("shell", json!({"command": command})), Reply::text("END")]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go");
    (rig, tui)
}

#[test]
fn a_tall_diff_is_shown_whole_and_once() {
    let rig = Rig::new();
    let content: String = (1..=300).map(|number| format!("row {number}.\n")).collect();
    rig.model.say([
        Reply::call("write", json!({"path": "new.txt", "content": content})),
        Reply::text("END"),
    ]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go").wait_for_question(ALLOW).wait_for("scroll up");
    let everything = tui.press("y").wait_for_reply("END").everything();
    assert_eq!(everything.matches(" + row ").count(), 300);
    assert_eq!(rig.read("new.txt"), content);
}

#[test]
fn nothing_hides_part_of_a_command() {
    let padding = " ".repeat(200);
    let (_rig, mut tui) =
        asked_to_run(&format!("touch *a* \x1b[8mb\r{padding}c <!-- d -->\n```\ntouch e"));
    let everything = tui.wait_for_question(ALLOW).everything();
    for part in ["touch *a* ␛[8mb␍", "c <!-- d -->", "touch e"] {
        assert_has(&everything, part);
    }
}

#[test]
fn keys_typed_as_a_question_opens_go_to_the_composer() {
    let (rig, mut tui) = asked_to_run("touch made");
    // One keeps typing, without looking, until well after the question has opened.
    eventually("the question opens", || {
        tui.press("y").look(|seen| seen.screen().contents().contains(ALLOW))
    });
    tui.press(ESC).press("a yes").wait_for("a yes");
    assert!(!rig.path("made").exists());
    tui.press("\t").wait_for_question(ALLOW).press("n").wait_for_reply("END").wait_for("a yes");
    assert!(!rig.path("made").exists());
}

#[test]
fn a_draft_keeps_the_keys_however_long_the_pause() {
    let (rig, mut tui) = asked_to_run("touch made");
    tui.wait_for_question(ALLOW).press("fix ").wait_for("go to your draft");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    tui.press("all the tests").wait_for("fix all the tests");
    tui.press("\t").wait_for_question(ALLOW).press("n").wait_for_reply("END");
    assert!(!rig.path("made").exists());
}

#[test]
fn a_refusal_can_carry_a_word_to_the_model() {
    let (rig, mut tui) = asked_to_run("touch made");
    tui.wait_for_question(ALLOW).press("\t").send("try any other way").wait_for_reply("END");
    tui.wait_for("○ rejected\n  ❯ try any other way");
    assert!(rig.model.last_request().mentions("try any other way"));
    assert!(!rig.path("made").exists());
}

#[test]
fn always_is_not_asked_again() {
    let (rig, mut tui) = asked_to_run("touch made");
    tui.wait_for_question(ALLOW).press("a").wait_for_reply("END");
    std::fs::remove_file(rig.path("made")).unwrap();
    rig.model.say([Reply::call("shell", json!({"command": "touch made"})), Reply::text("AGAIN")]);
    tui.send("again").wait_for_reply("AGAIN");
    assert!(rig.path("made").exists());
}

#[test]
fn ctrl_c_under_a_question_cancels_the_turn() {
    let (rig, mut tui) = asked_to_run("touch made");
    tui.wait_for_question(ALLOW).press(CTRL_C).wait_for("Cancelled.").wait_for(IDLE);
    assert!(!rig.path("made").exists());
}

#[test]
fn the_bell_rings_only_for_a_user_who_is_away() {
    let (rig, mut tui) = asked_to_run("touch made");
    tui.wait_for_question(ALLOW).press("n").wait_for_reply("END");
    assert!(!tui.has_written("\x07"));
    rig.model.say([Reply::call("shell", json!({"command": "touch made"}))]);
    tui.press("again\r\x1b[O").wait_for(ALLOW);
    assert!(tui.has_written("\x07"));
}

#[test]
fn a_project_is_trusted_through_the_same_dialog() {
    let rig = Rig::new();
    rig.write(".kit/prompts/greet.md", "Say the project's greeting");
    rig.model.say([Reply::text("END")]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("/greet").wait_for_question(ALLOW).press("y").wait_for_reply("END");
    assert!(rig.model.last_request().mentions("the project's greeting"));
}
