//! The connection itself, and the life of a session.

use crate::support::*;

#[test]
fn a_turn_reads_edits_and_runs() {
    let rig = Rig::new();
    rig.write("a.txt", "one\n");
    let turn = rig.session(&[]).converse(
        "change it",
        [
            Reply::call("read", json!({"path": "a.txt"})).thinking("Look first."),
            Reply::call(
                "edit",
                json!({"path": "a.txt", "edits": [{"old_text": "one", "new_text": "two"}]}),
            ),
            Reply::call("shell", json!({"command": "cat a.txt"})),
            Reply::chunks(["All ", "done."]),
        ],
    );
    assert_eq!(rig.read("a.txt"), "two\n");
    assert_eq!(turn.text(), "All done.");
    assert_eq!(turn.chunks("agent_thought_chunk"), "Look first.");
    assert_eq!(turn.questions().len(), 2);
    assert_has(&rig.model.last_request().tool_results()[2], "two");
}

#[test]
fn one_shot_prints_the_answer() {
    let rig = Rig::new();
    rig.model.say([Reply::call("shell", json!({"command": "echo hi"})), Reply::text("Hello.")]);
    let run = rig.run(&["say hello"]);
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (Some(0), "Hello.\n", ""));
}
