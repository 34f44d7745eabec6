//! Slash commands.

use super::*;

#[test]
fn commands_are_advertised_after_the_reply_and_again_at_the_first_prompt() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    assert!(session.everything().updates("available_commands_update").is_empty());
    session.wait_for_update(|update| update["availableCommands"][0]["name"] == "help");
    assert_eq!(
        session.converse("hi", [Reply::text("ok")]).updates("available_commands_update").len(),
        1
    );
}

#[test]
fn reports_need_no_model_request() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    session.converse("first words", [Reply::text("An answer.").usage(900, 7)]);
    let id = session.id.clone();
    let expected = [
        ("/help", "`/compact focus`"),
        ("/tools", "`grep`"),
        ("/servers", "MCP"),
        ("/model", "custom/custom"),
        ("/thinking", "`default`"),
        ("/usage", "Output: 7 tokens"),
        ("/reset-usage", "zero"),
        ("/USAGE", "Output: 0 tokens"),
        ("/context", "Tool definitions"),
        ("/session", &id),
        ("/name", "first words"),
        ("/name Better title", "Better title"),
        ("/history", "An answer."),
        ("/jobs", "No background jobs"),
    ];
    for (command, part) in expected {
        assert_has(session.prompt(command).text(), part);
    }
    assert_eq!(rig.model.requests().len(), 1);
    assert_has(rig.run(&["sessions"]).stdout, "Better title");
}

#[test]
fn a_path_is_not_a_command_but_a_slip_is_caught() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    for prompt in ["/usr/bin/env is missing", "/tmp is full", "/ is the root"] {
        session.converse(prompt, [Reply::text("ok")]);
        assert!(rig.model.last_request().mentions(prompt));
    }
    assert_has(session.prompt("/comapct").error(), "did you mean /compact?");
    assert_has(session.prompt("/nonsense").error(), "/help lists them");
}

#[test]
fn reload_picks_up_new_instructions() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    session.converse("one", [Reply::text("ok")]);
    rig.write("AGENTS.md", "A new rule.");
    session.converse("two", [Reply::text("ok")]);
    assert!(!rig.model.last_request().mentions("A new rule."));
    session.prompt("/reload");
    session.converse("three", [Reply::text("ok")]);
    assert_has(rig.model.last_request().system(), "A new rule.");
}
