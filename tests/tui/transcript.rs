use conformance::model::Gate;

use super::terminal::*;
use crate::support::*;

fn shown(reply: Reply) -> String {
    let rig = Rig::new();
    rig.model.say([reply]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go").wait_for_reply("END").everything()
}

fn by_character(text: &str) -> Reply {
    Reply::chunks(text.chars().map(String::from))
}

#[test]
fn markdown_looks_the_same_however_it_is_split() {
    let text = "# Title\n\nSome **bold**, `code` and a [link](https://example.com).\n\n\
        | Name | Count |\n|---|--:|\n| 表 | 7 |\n\n- one\n  - two\n3. three\n> quoted\n\n\
        ```rust\nlet a = b * c * d; // **kept**\n```\n[note]: https://example.org\nEND";
    let expected = "  Title

  Some bold, code and a link (https://example.com).

  Name  Count
  ────  ─────
  表        7

  • one
    ◦ two
  3. three
  │ quoted

    let a = b * c * d; // **kept**

  [note]: https://example.org
  END
";
    assert_has(shown(Reply::text(text)), expected);
    assert_has(shown(by_character(text)), expected);
}

#[test]
fn every_line_is_printed_once_through_resizes() {
    let (rig, gate) = (Rig::new(), Gate::default());
    let lines = (0..500).map(|number| format!("line {number}.\n"));
    rig.model.say([Reply::chunks(lines.chain(["END".into()])).held_by(&gate)]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go").wait_for("END");
    for columns in [40, 120, 25, 160, 80] {
        tui.resize(columns, 30);
    }
    gate.open();
    let everything = tui.wait_for_reply("END").everything();
    let printed: Vec<_> =
        everything.lines().filter_map(|row| row.strip_prefix("  line ")).collect();
    assert_eq!(printed, (0..500).map(|number| format!("{number}.")).collect::<Vec<_>>());
    assert_eq!((everything.matches(IDLE).count(), everything.matches("END").count()), (1, 1));
}

#[test]
fn an_endless_paragraph_reaches_the_scrollback_while_it_streams() {
    let (rig, words) = (Rig::new(), (0..3000).map(|number| format!("w{number} ")));
    rig.model.say([Reply::chunks(words.clone()).stalling()]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send("go").wait_for("w2999");
    let everything = tui.press("still typing").wait_for("still typing").everything();
    let printed = everything.split_whitespace().filter(|word| word.starts_with('w'));
    assert_eq!(
        printed.map(|word| format!("{word} ")).collect::<String>(),
        words.collect::<String>()
    );
}

#[test]
fn long_runs_of_wide_characters_lose_none() {
    for letters in ["", "a", "abc"] {
        let everything = shown(Reply::text(format!("{letters}{}\nEND", "語".repeat(50_000))));
        assert_eq!(everything.matches('語').count(), 50_000);
    }
}

#[test]
fn escape_sequences_from_a_model_or_a_command_stay_text() {
    let rig = Rig::new();
    let command = r"printf '\033]0;taken\007\033[31mred\033[0m\n10%%\r99%%\n'";
    rig.model.say([Reply::text("a\x1b]52;c;aGk=\x07b\u{9b}2Jc\n```\n\x1b[2J\n```\nEND")]);
    let mut tui = Tui::start(&rig, &[]);
    tui.send(&format!("!{command}")).wait_for_reply("│ red\n  │ 99%");
    tui.send("go").wait_for_reply("END").wait_for("a␛]52;c;aGk=␇b");
    for sequence in ["\x1b]0;", "\x1b]52", "\u{9b}", "\x1b[2J", "\x1b[31m"] {
        assert!(!tui.has_written(sequence), "{sequence:?} reached the terminal");
    }
}

#[test]
fn tools_show_their_diff_and_their_output_as_it_comes() {
    let rig = Rig::new();
    rig.write("a.txt", "one\ntwo\n");
    let waits = "seq 100; until [ -e go ]; do sleep 0.01; done; exit 3";
    rig.model.say([
        Reply::call("read", json!({"path": "a.txt"})),
        Reply::call(
            "edit",
            json!({"path": "a.txt", "edits": [{"old_text": "two", "new_text": "2"}]}),
        ),
        Reply::call("shell", json!({"command": waits})),
        Reply::text("END"),
    ]);
    let mut tui = Tui::start(&rig, &["--approval", "auto", "--sandbox", "off"]);
    tui.send("go").wait_for("│ 100").wait_for("94 earlier lines").wait_for("Running");
    rig.write("go", "");
    let everything = tui.wait_for_reply("END").everything();
    assert_has(&everything, "+1 -1\n  1   one\n  2 - two\n  2 + 2\n");
    assert_has(&everything, "└ exit code 3");
    assert_has(&everything, "auto · no sandbox");
}

#[test]
fn a_thought_is_folded_and_can_be_read_and_copied() {
    let rig = Rig::new();
    let thought = format!("{}\nthe conclusion", "pondering ".repeat(20));
    rig.model.say([Reply::text("END").thinking(&thought)]);
    let mut tui = Tui::start(&rig, &[]);
    let everything = tui.send("go").wait_for_reply("END").everything();
    assert_has(&everything, "∴ pondering");
    assert!(!everything.contains("the conclusion"));
    tui.press(CTRL_X).press("m").wait_for("3 of 3");
    tui.press(UP).wait_for("the conclusion");
    tui.press(DOWN).press("y").wait_for("Copied 3 characters");
    assert!(tui.has_written("\x1b]52;c;RU5E"));
}

#[test]
fn the_plan_shows_without_the_call_that_set_it() {
    let rig = Rig::new();
    let steps = json!([{"content": "Dig", "status": "completed"}, {"content": "Plant", "status": "in_progress"}]);
    rig.model.say([
        Reply::call("update_plan", json!({"entries": steps})),
        Reply::text("so far").stalling(),
    ]);
    let mut tui = Tui::start(&rig, &[]);
    let everything = tui.send("go").wait_for("so far").everything();
    assert_has(&everything, "≡ Plan  1 of 2\n  ✓ Dig\n  ▸ Plant");
    assert!(!everything.contains("Update the plan"));
}

#[test]
fn a_name_keeps_its_underscores() {
    assert_has(
        shown(Reply::text("__init__.py is __not bold__ END")),
        "__init__.py is not bold END",
    );
}

#[test]
fn a_cancelled_command_keeps_its_output_and_has_not_failed() {
    let rig = Rig::new();
    rig.model.say([Reply::call("shell", json!({"command": "echo $((6 * 7)); sleep 600"}))]);
    let mut tui = Tui::start(&rig, &["--approval", "auto", "--sandbox", "off"]);
    tui.send("go").wait_for("│ 42");
    let everything = tui.press(CTRL_C).wait_for_reply("Cancelled.").everything();
    assert_has(&everything, "│ 42");
    assert_has(&everything, "└ cancelled");
}

#[test]
fn the_last_line_of_output_is_not_cut() {
    let rig = Rig::new();
    let command = "seq -s ' ' 100 150; exit 1";
    rig.model.say([Reply::call("shell", json!({"command": command})), Reply::text("END")]);
    let mut tui = Tui::start(&rig, &["--approval", "auto", "--sandbox", "off"]);
    tui.send("go").wait_for_reply("END").wait_for("149 150");
}
