//! Journals, and what lies beside them.

use super::*;

/// Each session's name in `observed/`, and its title.
const SESSIONS: [(&str, &str); 10] = [
    ("branches", "Pick a colour"),
    ("compacted", "Tell a story"),
    ("edits", "The greeting"),
    ("killed-in-command", "Run for long"),
    ("killed-in-reply", "Speak at length"),
    ("long-output", "Count far"),
    ("planning", "Plan a change"),
    ("planning-compacted", "Plan at length"),
    ("planning-ended", "Plan, then act"),
    ("tools", "Run a command"),
];

/// The messages, notices, cards and plans that a client has been shown.
fn conversation(session: &Session) -> Value {
    let is_shown = |update: &&Value| {
        let kind = update["sessionUpdate"].as_str().unwrap();
        kind.ends_with("_chunk") || kind.starts_with("tool_call") || kind == "plan"
    };
    let everything = session.everything();
    let updates = everything.sent("session/update").into_iter().map(|params| &params["update"]);
    updates.filter(is_shown).cloned().collect()
}

/// Sends the prompt that 0.1.0 was sent, and returns the messages after the system prompt.
fn go_on(rig: &Rig, session: &mut Session) -> Value {
    session.client.editor.answers.push_back("reject_once");
    session.converse("Go on", [Reply::text("Going on.")]);
    rig.model.last_request().messages()[1..].into()
}

#[test]
fn sessions_are_listed_with_their_titles_and_can_be_searched() {
    isolated(|| {
        let rig = restore();
        let printed = rig.run(&["sessions"]).stdout;
        let listed = rig.client(&[]).request("session/list", json!({"cwd": rig.cwd})).unwrap();
        let listed = listed["sessions"].as_array().unwrap();
        assert_eq!([printed.lines().count(), listed.len()], [SESSIONS.len(); 2]);
        for (name, title) in SESSIONS {
            let id = id_of(name);
            assert_has(printed.lines().find(|line| line.starts_with(&id)).unwrap(), title);
            assert_eq!(listed.iter().find(|it| it["sessionId"] == id).unwrap()["title"], title);
        }
        assert_has(rig.run(&["sessions", "search", "Maroon"]).stdout, &id_of("branches"));
    });
}

#[test]
fn every_session_replays_as_it_did_with_no_notice_of_damage() {
    isolated(|| {
        let rig = restore();
        for (name, _) in SESSIONS {
            assert_eq!(conversation(&load(&rig, name)), observed(name)["replay"], "{name}");
        }
    });
}

#[test]
fn every_session_goes_on_with_its_history_and_its_prefix_byte_for_byte() {
    isolated(|| {
        let rig = restore();
        let prefix = observed("prefix");
        // 0.1.0 lost plan mode in a compaction, so that session's request must differ.
        for (name, _) in SESSIONS.into_iter().filter(|(name, _)| *name != "planning-compacted") {
            let messages = go_on(&rig, &mut load(&rig, name));
            assert_eq!(messages, observed(name)["messages"], "{name}");
            let request = rig.model.last_request();
            assert_eq!(request.system(), prefix["system"], "{name}");
            assert_eq!(request.body["tools"].to_string(), prefix["tools"].to_string(), "{name}");
        }
    });
}

#[test]
fn going_on_only_adds_to_a_journal_which_then_loads_again() {
    isolated(|| {
        let rig = restore();
        for (name, _) in SESSIONS {
            let journal = rig.journal(&id_of(name));
            let before = rig.read(&journal);
            let mut session = load(&rig, name);
            let replayed = session.everything().text();
            go_on(&rig, &mut session);
            session.client.hang_up();
            assert!(rig.read(&journal).starts_with(&before), "{name}");
            assert_eq!(load(&rig, name).everything().text(), replayed + "Going on.", "{name}");
        }
    });
}

#[test]
fn a_session_that_was_planning_still_is_even_after_a_compaction() {
    isolated(|| {
        let rig = restore();
        for name in ["planning", "planning-compacted"] {
            let mut session = load(&rig, name);
            assert_eq!(session.opened["modes"]["currentModeId"], "plan", "{name}");
            assert_has(go_on(&rig, &mut session).to_string(), "Plan mode is on");
        }
        assert!(rig.model.last_request().mentions("A change was planned."));
    });
}

#[test]
fn a_session_that_had_left_plan_mode_stays_out_of_it() {
    isolated(|| {
        let session = load(&restore(), "planning-ended");
        assert_eq!(session.opened["modes"]["currentModeId"], "ask");
    });
}

#[test]
fn a_session_keeps_its_model_and_thinking_level_over_the_preferences() {
    isolated(|| {
        let rig = restore();
        go_on(&rig, &mut load(&rig, "long-output"));
        let body = rig.model.last_request().body;
        assert_eq!([&body["model"], &body["reasoning_effort"]], ["tack", "high"]);
    });
}

#[test]
fn redo_and_undo_restore_files_and_their_modes() {
    isolated(|| {
        let rig = restore();
        let mut session = load(&rig, "edits");
        assert_has(session.prompt("/diff").text(), "-hello\n+goodbye");

        session.prompt("/redo");
        assert_eq!(rig.read("run.sh"), "echo run\n");
        assert_eq!(rig.path("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
        session.prompt("/undo");
        assert!(!rig.path("run.sh").exists());

        // 0.1.0 had undone and redone this turn.
        session.prompt("/undo");
        assert_eq!(rig.read("greeting.txt"), "hello\n");
        assert!(!rig.path("notes.txt").exists());
        session.prompt("/redo");
        assert_eq!([rig.read("greeting.txt"), rig.read("notes.txt")], ["goodbye\n", "changed\n"]);
    });
}

#[test]
fn the_model_can_read_the_long_output_that_it_was_told_of() {
    isolated(|| {
        let rig = restore();
        let mut session = load(&rig, "long-output");
        go_on(&rig, &mut session);
        let result = rig.model.last_request().tool_results().remove(0);
        let path = result.split_whitespace().find(|word| word.starts_with(ROOT)).unwrap();
        let left_out = "line 120 of the long output";
        assert!(!result.contains(left_out));
        session.client.editor.answers.clear();
        assert_has(
            session.call("read", json!({"path": path, "offset": 120, "limit": 1})),
            left_out,
        );
        assert!(session.everything().questions().is_empty());
    });
}

#[test]
fn a_branch_that_was_left_can_be_taken_up_again() {
    isolated(|| {
        let rig = restore();
        let mut session = load(&rig, "branches");
        let nodes = session.request("_kit/tree", json!({})).unwrap()["nodes"].take();
        assert_eq!(nodes.as_array().unwrap().len(), 3);
        session.prompt(&format!("/tree {}", nodes[1]["id"]));
        go_on(&rig, &mut session);
        let request = rig.model.last_request();
        assert_eq!(request.texts("user"), ["Pick a colour", "Darker", "Go on"]);
        assert_eq!(request.texts("assistant"), ["Red.", "Maroon."]);
    });
}

#[test]
fn a_subagent_is_listed_and_can_be_continued() {
    isolated(|| {
        let rig = restore();
        let mut session = load(&rig, "tools");
        let listed = session.request("_kit/subagents", json!({})).unwrap()["subagents"].take();
        assert_eq!(listed[0]["task"], "Find the greeting");
        let id = &listed[0]["id"];
        let transcript = session.request("_kit/subagent_transcript", json!({"subagentId": id}));
        assert_has(transcript.unwrap().to_string(), "It is in greeting.txt.");

        let call = Reply::call("subagent", json!({"task": "Look again", "session_id": id}));
        session.converse("Ask it again", [call, Reply::text("Still there."), Reply::text("Done.")]);
        let request = &rig.model.requests()[1];
        assert_eq!(request.texts("user"), ["Find the greeting", "Look again"]);
        assert_has(&request.tool_results()[0], "notes.txt");
        assert!(request.mentions("It is in greeting.txt."));
        assert_has(request.system(), "Answer in few words.");
    });
}

#[test]
fn an_installed_extension_loads_and_reads_its_state() {
    isolated(|| {
        let rig = restore();
        let listed = rig.run(&["extensions", "list"]).stdout;
        assert_has(listed, &format!("from file://{ROOT}/tmp/counter at "));
        assert_eq!(load(&rig, "tools").prompt("/count").text(), "Counted to 3");
    });
}

#[test]
fn an_export_imports() {
    isolated(|| {
        let rig = restore();
        let answer = rig.session(&[]).prompt("/import export.jsonl").text();
        let mut imported = rig.load(answer.split('`').nth(1).unwrap(), &[]);
        assert_eq!(imported.everything().updates("tool_call").len(), 5);
        // An import gets a new prefix, and thinking from before a prefix is not sent.
        let mut expected = observed("edits")["messages"].take();
        expected[1].as_object_mut().unwrap().remove("reasoning_content");
        assert_eq!(go_on(&rig, &mut imported), expected);
    });
}
