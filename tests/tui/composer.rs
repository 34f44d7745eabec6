use conformance::model::Gate;

use super::terminal::*;
use crate::support::*;

fn answering() -> Rig {
    let rig = Rig::new();
    rig.model.otherwise(|request| {
        Reply::text(format!("reply {}", request.texts("assistant").len() + 1))
    });
    rig
}

fn last_prompt(rig: &Rig) -> String {
    rig.model.last_request().texts("user").pop().unwrap()
}

#[test]
fn readline_keys_edit_several_lines() {
    let rig = answering();
    let mut tui = Tui::start(&rig, &[]);
    // Ctrl+W, Ctrl+A, Ctrl+Y, Ctrl+E; then Shift+Enter, Ctrl+J and a backslash end lines.
    tui.press("one two\x17\x01\x19 \x05!\x1b[13;2ub\nc\\\rd").press(UP).press("C");
    // Ctrl+_ undoes Ctrl+C.
    tui.press(CTRL_C).press("\x1f").press(ENTER).wait_for_reply("reply 1");
    assert_has(last_prompt(&rig), "two one !\nb\ncC\nd");
}

#[test]
fn a_large_paste_is_one_clean_block_and_sends_nothing() {
    let rig = answering();
    let mut tui = Tui::start(&rig, &[]);
    tui.paste(&"\x1b[31mred\x1b[0m\tcell\r\n".repeat(3000)).wait_for("[paste 1: 3000 lines]");
    assert!(rig.model.requests().is_empty());
    tui.send("why?").wait_for_reply("reply 1");
    assert_has(last_prompt(&rig), &("red\tcell\n".repeat(3000) + "why?"));
}

#[test]
fn a_word_cut_takes_the_whole_of_a_pastes_label() {
    let rig = answering();
    let mut tui = Tui::start(&rig, &[]);
    tui.press("see ").paste(&"row\n".repeat(50)).wait_for("[paste 1");
    tui.press("\x17").send("this").wait_for_reply("reply 1");
    assert_has(last_prompt(&rig), "see this");
}

#[test]
fn history_keeps_a_long_prompt_and_never_a_key() {
    let rig = answering();
    for draft in ["row\n".repeat(20_000), "/connect openai sk-secret".into()] {
        let mut tui = Tui::start(&rig, &[]);
        tui.paste(&draft).press(" unsent").wait_for("unsent").signal(nix::sys::signal::SIGHUP);
        tui.finish();
    }
    let stored = rig.read("~/.local/share/kit/history.jsonl");
    assert!(stored.len() > 80_000 && !stored.contains("sk-secret"));
}

#[test]
fn the_cursor_counts_cells_and_survives_one_column() {
    let rig = answering();
    let mut tui = Tui::start(&rig, &[]);
    tui.press("表👩‍🔬e\u{301}").wait("the cursor", |seen| seen.screen().cursor_position().1 == 2 + 5);
    tui.press("\x7f\x7f").wait("the cursor", |seen| seen.screen().cursor_position().1 == 2 + 2);
    tui.press("\x15narrow").wait_for("narrow");
    for (columns, rows) in [(1, 30), (3, 2), (80, 30)] {
        tui.resize(columns, rows);
    }
    tui.send("表").wait_for_reply("reply 1");
    assert_has(last_prompt(&rig), "narrow表");
}

#[test]
fn history_outlasts_the_run_and_can_be_searched() {
    let rig = answering();
    let mut tui = Tui::start(&rig, &[]);
    tui.send("first apple").wait_for_reply("reply 1");
    eventually("the prompt is stored", || rig.path("~/.local/share/kit/history.jsonl").exists());
    tui.press("never sent").wait_for("never sent").signal(nix::sys::signal::SIGHUP);
    tui.finish();

    let mut tui = Tui::start(&rig, &[]);
    tui.press("draft").press(UP).wait_for("never sent");
    tui.press(DOWN).wait_for("draft");
    tui.press(CTRL_C).press("\x12").wait_for("Earlier prompts");
    tui.send("aple").wait_until_gone("Earlier prompts").wait_for("▎ first apple");
}

#[test]
fn commands_and_mentions_complete() {
    let rig = answering();
    rig.write("~/.kit/prompts/review.md", "---\ndescription: Look it over\n---\nReview $1");
    rig.write("src/my parser.rs", "the parser's text");
    let mut tui = Tui::start(&rig, &[]);
    tui.press("/rvw").wait_for("Look it over [prompt]");
    tui.press("\t@pars").wait_for("❯ src/my parser.rs");
    tui.press("\t").wait_for("/review @\"src/my parser.rs\"");
    tui.press(ENTER).wait_for_reply("reply 1");
    assert!(rig.model.last_request().mentions("the parser's text"));
}

#[test]
fn typing_during_a_turn_queues_and_steering_joins_it() {
    let (rig, gate) = (answering(), Gate::default());
    rig.model.say([Reply::call("ls", json!({})).held_by(&gate)]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go");
    rig.model.wait_for_requests(1);
    tui.send("later").wait_for("queued: later");
    tui.press("now").press(CTRL_X).press("s").wait_for("❯ now");
    gate.open();
    tui.wait_for("❯ later").wait_for_reply("reply 3");
    let steered = &rig.model.requests()[1];
    assert!(steered.mentions("now") && !steered.mentions("later"));
}

#[test]
fn cancelling_hands_back_what_was_queued() {
    let rig = Rig::new();
    rig.model.say([Reply::text("so far").stalling()]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go").wait_for("so far");
    tui.send("next thing").wait_for("queued: next thing");
    tui.press(ESC).press(ESC).wait_for("Cancelled.").wait_for("▎ next thing");
    assert_eq!(rig.model.requests().len(), 1);
}

#[test]
fn the_external_editor_replaces_the_input_unless_it_fails() {
    let rig = answering().with_env("EDITOR", "sh edit.sh");
    rig.write(
        "edit.sh",
        r#"grep -q fail "$1" && exit 1; printf 'edited %s\r\n' "$(cat "$1")" > "$1""#,
    );
    let mut tui = Tui::start(&rig, &[]);
    tui.press("text").press(CTRL_X).press("e").wait_for("▎ edited text");
    tui.press(", let it fail").press(CTRL_X).press("e").wait_for("is unchanged");
    tui.press("!").wait_for("▎ edited text, let it fail!");
}

#[test]
fn the_external_editor_gets_its_keys_and_kit_the_ones_after() {
    let rig = answering().with_env("EDITOR", "sh edit.sh");
    rig.write("edit.sh", r#"echo "editor on $(cat "$1")."; read -r line; echo "$line" > "$1""#);
    let mut tui = Tui::start(&rig, &[]);
    tui.press("0 after");
    for round in 1..=10 {
        tui.press(CTRL_X).press("e").wait_for(&format!("editor on {} after.", round - 1));
        // The editor reads one line, so the rest is already waiting when it ends.
        tui.press(&format!("{round}\n after")).wait_for(&format!("▎ {round} after"));
    }
}

#[test]
fn moving_through_the_history_loses_nothing_that_was_typed() {
    let rig = answering();
    let mut tui = Tui::start(&rig, &[]);
    tui.send("one").wait_for_reply("reply 1");
    tui.send("two").wait_for_reply("reply 2");
    tui.press("draft").press(UP).press(" edited").press(UP).wait_for("▎ one");
    tui.press(DOWN).wait_for("▎ two edited");
    tui.press(DOWN).wait_for("▎ draft");
    tui.press(UP).press(UP).press(ENTER).wait_for_reply("reply 3");
    for text in ["one", "draft", "two edited", "two\n", "one"] {
        tui.press(UP).wait_for(&format!("▎ {text}"));
    }
}

#[test]
fn a_tab_that_outruns_the_search_still_completes() {
    let rig = answering();
    rig.write("src/parser.rs", "");
    rig.write("src/printer.rs", "");
    let mut tui = Tui::spawn(&rig, KIT, &[]);
    tui.wait_for(IDLE);
    tui.press("see @prin\t").wait_for("▎ see @src/printer.rs");
}

#[test]
fn a_dropped_image_is_attached_with_a_thumbnail() {
    for (protocol, drawn) in [("halfblock", "▀"), ("kitty", "\x1b_Ga=T,U=1")] {
        let rig = answering().with_env("KIT_IMAGE_PROTOCOL", protocol);
        let path = rig.path("my picture.png");
        image::RgbImage::from_pixel(40, 20, image::Rgb([200, 0, 0])).save(&path).unwrap();
        let broken = rig.write("broken.png", "no image");
        let mut tui = Tui::start(&rig, &[]);
        tui.paste(broken.to_str().unwrap()).wait_for("cannot attach");
        tui.paste(&format!("'{}' ", path.display())).wait_for("1 image attached");
        assert!(tui.has_written(drawn));
        tui.send("see").wait_for_reply("reply 1").wait_for("❯ see [image]");
    }
}

#[test]
fn keys_can_be_rebound_and_mistakes_are_named() {
    let rig = answering();
    rig.write("~/.kit.yml", "keys:\n  Submit: [Ctrl+S]\n  newline: enter\n  cancel: hyper+q\n");
    let mut tui = Tui::start(&rig, &[]);
    tui.wait_for("cannot use `keys.cancel`");
    tui.press("a\rb\x13").wait_for_reply("reply 1");
    assert_has(last_prompt(&rig), "a\nb");
    assert_has(tui.press("/shortcuts\x13").wait_for("Undo").everything(), "ctrl+s");
}
