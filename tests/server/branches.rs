//! The tree: going back, forking and starting afresh.

use super::*;

/// Two turns that each write a file, and the ids of their prompts.
fn two_turns(rig: &Rig) -> (Session, [String; 2]) {
    let mut session = rig.session(&["--approval", "auto"]);
    for name in ["one", "two"] {
        session.converse(name, [write(name, name), Reply::text("ok")]);
    }
    rig.model.otherwise(|_| Reply::text("ok"));
    let nodes = session.request("_kit/tree", json!({})).unwrap()["nodes"].take();
    (session, [0, 1].map(|index| nodes[index]["id"].to_string()))
}

#[test]
fn going_back_starts_a_branch_and_can_take_the_files_along() {
    let rig = Rig::new();
    let (mut session, [one, two]) = two_turns(&rig);
    session.prompt(&format!("/tree before {two} files"));
    assert!(rig.path("one").exists() && !rig.path("two").exists());
    session.prompt("other");
    assert_eq!(rig.model.last_request().texts("user"), ["one", "other"]);
    assert_has(session.prompt("/tree").text(), &format!("(after {one}) other"));

    session.prompt(&format!("/tree {two} files"));
    session.prompt("three");
    assert_eq!(rig.model.last_request().texts("user"), ["one", "two", "three"]);
    session.prompt(&format!("/tree {one}"));
    assert_eq!(rig.read("two"), "two");
    assert_has(session.prompt("/tree 9999").error(), "no prompt 9999");
}

#[test]
fn a_fork_goes_its_own_way() {
    let rig = Rig::new();
    let (mut session, [_, two]) = two_turns(&rig);
    let by_command = quoted(&session.prompt(&format!("/fork {two}")).text()).to_owned();
    rig.load(&by_command, &[]).prompt("left");
    assert_eq!(rig.model.last_request().texts("user"), ["one", "left"]);

    let original = session.id.clone();
    let mut fork =
        Session::open(&rig, session.client, "session/fork", json!({"sessionId": original}))
            .unwrap();
    fork.prompt("right");
    assert_eq!(rig.model.last_request().texts("user"), ["one", "two", "right"]);
    fork.id = original;
    fork.prompt("three");
    assert_eq!(rig.model.last_request().texts("user"), ["one", "two", "three"]);
}

#[test]
fn clear_and_new_start_afresh() {
    let rig = Rig::new();
    let (mut session, _) = two_turns(&rig);
    rig.load(quoted(&session.prompt("/new").text()), &[]).prompt("fresh");
    assert_eq!(rig.model.last_request().texts("user"), ["fresh"]);
    session.prompt("/clear");
    session.prompt("again");
    assert_eq!(rig.model.last_request().texts("user"), ["again"]);
}

#[test]
fn undo_says_what_it_took_back_and_takes_the_plan_too() {
    let rig = Rig::new();
    let mut session = rig.session(&["--approval", "auto"]);
    let plan = Reply::call("update_plan", json!({"plan": [{"content": "Write it"}]}));
    let turn = session.converse("add a file", [plan, write("new", "1"), Reply::text("ok")]);
    assert_eq!(turn.updates("plan").len(), 1);
    let undo = session.prompt("/undo");
    assert_has(undo.text(), "the turn `add a file`");
    assert_has(undo.text(), "Removed `new`.");
    assert_eq!(undo.updates("plan")[0]["entries"], json!([]));
    let redo = session.prompt("/redo");
    assert_has(redo.text(), "Restored `new`.");
    assert_eq!(redo.updates("plan")[0]["entries"][0]["content"], "Write it");
}
