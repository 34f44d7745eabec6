//! Ordinary surroundings that are known to trip coding agents up.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::process::{Footprint, start};
use super::scale::size;
use super::{UNCONFINED, WIRES};
use crate::support::*;

#[test]
fn thousands_of_sessions_are_listed_without_reading_them() {
    let rig = Rig::new();
    let mut first = rig.session(&[]);
    first.converse("hi", [Reply::text("Hello.")]);
    let copies = size(200, 5000);
    for copy in 0..copies {
        fs::copy(rig.journal(&first.id), rig.journal(&format!("{}-{copy}", first.id))).unwrap();
    }
    // Reading all of this one would take minutes, or all the memory.
    let newest = File::options().append(true).open(rig.journal(&first.id)).unwrap();
    newest.set_len(64 << 30).unwrap();

    let (mut client, began) = (rig.client(&[]), Instant::now());
    let page = client.request("session/list", json!({"cwd": rig.cwd})).unwrap();
    println!("the first page of {copies} sessions: {:.0?}", began.elapsed());
    assert!(page["sessions"].as_array().unwrap().len() == 50 && page["nextCursor"].is_string());
    assert!(Footprint::of(&client).heap < 20 << 10);
}

#[test]
fn stdout_holds_frames_alone_despite_debug_logs_and_a_hook_that_prints() {
    let rig = Rig::new();
    let noisy = json!([{"hooks": [{"command": "echo out; echo err >&2; cat; touch ran"}]}]);
    let hooks = json!({"hooks": {"SessionStart": noisy, "PreToolUse": noisy, "Stop": noisy}});
    rig.write("~/.config/kit/hooks.yml", hooks.to_string());
    let log = File::create(rig.path("~/log")).unwrap();
    // The client fails on any line that is not a frame.
    let mut session = start(&rig, rig.command(&["acp", "--debug"]).args(UNCONFINED).stderr(log));
    assert_eq!(session.call("shell", json!({"command": "cat; echo said"})), "said\n");
    assert!(session.client.hang_up().success() && rig.path("ran").exists());
    assert_has(rig.read("~/log"), "session/prompt");
}

#[test]
fn the_context_meter_counts_cached_tokens_once() {
    for wire in WIRES {
        let rig = rig_with_window(100_000).with_env("KIT_WIRE_API", wire);
        let reply = Reply::text("ok").usage(20_000, 50).cached(18_000);
        let turn = rig.session(&[]).converse("hi", [reply]);
        assert_eq!(turn.updates("usage_update")[0]["used"], 20_050, "{wire}");
    }
}

#[test]
fn a_command_works_in_an_editor_that_pastes_it_into_a_shell() {
    let rig = Rig::new().in_editor();
    let mut session = rig.session(UNCONFINED);
    session.client.editor.ignores = vec!["terminal/create", "terminal/wait_for_exit"];
    let command = r#"printf '%s' "a b" | wc -c; echo $(echo once) >> runs"#;
    rig.model.say([Reply::call("shell", json!({"command": command})), Reply::text("Done.")]);
    let pending = session.begin("go");
    let create = session.client.wait_for(|frame| frame["method"] == "terminal/create");
    session.client.answer(&create, json!({"terminalId": "mine"}));

    let params = &create["params"];
    let words = std::iter::once(&params["command"]).chain(params["args"].as_array().unwrap());
    let line = words.flat_map(Value::as_str).collect::<Vec<_>>().join(" ");
    let shown = Command::new("sh").args(["-c", &line]).current_dir(&rig.cwd).output().unwrap();
    assert_eq!(shown.stdout.trim_ascii(), b"3");
    assert_eq!(session.finish(pending).stop_reason(), "end_turn");
    assert_eq!(rig.read("runs"), "once\n");
}

#[test]
fn undo_copies_no_untouched_file_and_leaves_repositories_alone() {
    let rig = Rig::new();
    let data = rig.path("data");
    let rig = rig.with_env("XDG_DATA_HOME", data.to_str().unwrap());
    let listing = |folder: &str| {
        let mut find = Command::new("find");
        find.args([folder, "-type", "f", "-printf", "%s %T@ %p\n"]).current_dir(&rig.cwd);
        String::from_utf8(find.output().unwrap().stdout).unwrap()
    };
    for folder in [".", "nested"] {
        let git = Command::new("git").args(["init", "-q", folder]).current_dir(&rig.cwd).status();
        assert!(git.unwrap().success());
    }
    File::create(rig.path("large.bin")).unwrap().set_len(1 << 30).unwrap();
    rig.write("nested/a.txt", "old\n");
    let before = [".git", "nested/.git"].map(listing);

    let mut session = rig.session(UNCONFINED);
    session.call("edit", json!({"path": "nested/a.txt", "old_text": "old", "new_text": "new"}));
    assert_has(session.prompt("/undo").text(), "Restored `nested/a.txt`");
    assert_eq!([".git", "nested/.git"].map(listing), before);
    let kept = listing("data");
    let sizes = kept.lines().map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap());
    assert!((1..100_000).contains(&sizes.sum::<u64>()), "{kept}");
}

#[test]
fn long_text_in_wide_characters_is_cut_between_them_at_any_alignment() {
    for padding in 0..4 {
        let (rig, text) = (rig_with_window(1 << 20), "a".repeat(padding) + &"語".repeat(50_000));
        rig.write("wide.txt", &text);
        let calls = Reply::text(&text)
            .and_call("shell", json!({"command": format!("cat wide.txt # {}", "語".repeat(500))}))
            .and_call("read", json!({"path": "wide.txt"}))
            .and_call("grep", json!({"pattern": "語"}));
        let turn = rig.session(UNCONFINED).converse(&text, [calls, Reply::text("Done.")]);
        assert!(turn.text().starts_with(&text));
        assert_has(turn.updates("session_info_update")[0]["title"].as_str().unwrap(), "語…");
        for result in rig.model.last_request().tool_results() {
            assert!(result.contains("語語") && !result.contains('\u{fffd}'), "{result}");
        }
    }
}

#[test]
fn a_daemon_that_was_never_paired_opens_no_port() {
    isolated(|| {
        let rig = Rig::new();
        let sockets = || {
            ["tcp", "tcp6", "udp", "udp6"]
                .map(|kind| fs::read_to_string(format!("/proc/net/{kind}")).ok())
        };
        let before = sockets();
        let mut daemon = rig.command(&["daemon"]).stderr(Stdio::null()).spawn().unwrap();
        eventually("the daemon answers", || rig.run(&["daemon", "status"]).code == Some(0));
        let during = sockets();
        rig.run(&["daemon", "stop"]);
        daemon.wait().unwrap();
        assert_eq!(during, before);
    });
}
