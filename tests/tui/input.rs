//! Keys that arrive fast or together.

use super::terminal::*;
use crate::support::*;

#[test]
fn a_long_burst_of_keys_arrives_whole() {
    let rig = Rig::new();
    rig.model.say([Reply::text("END")]);
    let mut tui = Tui::start(&rig, &[]);
    let words = "word ".repeat(600) + "last";
    tui.send(&words).wait_for_reply("END");
    assert!(rig.model.last_request().mentions(&words));
}

#[test]
fn two_escapes_that_arrive_together_cancel() {
    let rig = Rig::new();
    rig.model.say([Reply::text("so far").stalling()]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go").wait_for("so far");
    tui.press("\x1b\x1b").wait_for("Cancelled.");
}

#[test]
fn a_key_redraws_only_its_row_in_a_long_session_too() {
    let rig = Rig::new();
    let mut tui = Tui::start(&rig, &[]);
    let bytes_for_a_key = |tui: &mut Tui| {
        // The least of a few, as something else may change in the same frame.
        let sizes = ["ж", "жж", "жжж"].map(|text| {
            let before = tui.look(|seen| seen.bytes.len());
            tui.press("ж").wait_for(text).look(|seen| seen.bytes.len()) - before
        });
        tui.press(CTRL_C).wait_for(IDLE);
        sizes.into_iter().min().unwrap()
    };
    let at_first = bytes_for_a_key(&mut tui);
    tui.press(&"/jobs\r".repeat(250)).send("!echo $((6 * 7))").wait_for_reply("│ 42");
    assert!(bytes_for_a_key(&mut tui) < 2 * at_first);
}
