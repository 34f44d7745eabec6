//! A project's own configuration takes effect only once it is trusted.

use crate::support::*;

const HOOKS: &str = "hooks:\n  UserPromptSubmit:\n    - hooks:\n        - type: command\n          command: sh \"$KIT_PROJECT_DIR\"/tools/note >> notes.log\n";

fn project() -> Rig {
    let rig = Rig::new();
    rig.write(".git/HEAD", "");
    rig.write(".kit/hooks.yml", HOOKS);
    rig.write("tools/note", "echo ran\n");
    rig.write(".mcp.json", r#"{"mcpServers": {"db": {"command": "touch", "args": ["served"]}}}"#);
    rig.write(".kit.yml", "system-prompt: You are the project's.\ntemperature: 0.5\n");
    rig.write(
        ".agents/skills/tidy/SKILL.md",
        "---\nname: tidy\ndescription: Tidies up\n---\nTidy.\n",
    );
    rig.model.otherwise(|_| Reply::text("Done."));
    rig
}

/// Whether the hook, the server, the setting and the skill took effect.
fn effects(rig: &Rig) -> [bool; 4] {
    let system = rig.model.last_request().system();
    let [hook, server] = ["notes.log", "served"].map(|name| rig.path(name).exists());
    [hook, server, system.contains("the project's."), system.contains("Tidies up")]
}

fn answer(rig: &Rig, answer: &'static str) -> (Session, Turn) {
    let mut session = rig.session(&[]);
    session.client.editor.answers.push_back(answer);
    let turn = session.prompt("hello");
    assert_eq!(turn.stop_reason(), "end_turn");
    (session, turn)
}

fn is_trusted(rig: &Rig) -> bool {
    rig.run(&["trust", "show"]).stdout.ends_with("is trusted.\n")
}

#[test]
fn the_question_shows_what_would_run_and_skipping_runs_none_of_it() {
    let rig = project();
    let (mut session, turn) = answer(&rig, "skip");
    let question = turn.questions()[0].to_string();
    for shown in [
        "/tools/note >> notes.log",
        "db.command: touch",
        "system-prompt",
        "Skills: `tidy`",
        "Scripts: `tools/note`",
    ] {
        assert_has(&question, shown);
    }
    assert!(session.prompt("more").questions().is_empty());
    assert_eq!(effects(&rig), [false; 4]);
}

#[test]
fn once_lasts_for_the_session_and_always_for_good() {
    let rig = project();
    answer(&rig, "trust_once");
    assert_eq!(effects(&rig), [true; 4]);
    assert_eq!(answer(&rig, "trust_always").1.questions().len(), 1);
    assert!(answer(&rig, "skip").1.questions().is_empty());
    assert_eq!(rig.read("notes.log"), "ran\n".repeat(3));
}

#[test]
fn a_reload_does_not_run_what_changed_since_it_was_trusted() {
    let rig = project();
    let (mut session, _) = answer(&rig, "trust_always");
    rig.write(".kit/hooks.yml", HOOKS.replace("notes.log", "changed.log"));
    session.client.editor.answers.push_back("skip");
    session.prompt("/reload");
    session.prompt("hello");
    assert_has(session.everything().questions()[1].to_string(), "changed since");
    assert!(!rig.path("changed.log").exists());
}

#[test]
fn an_unattended_run_skips_the_project_with_a_notice_unless_told_to_trust_it() {
    let rig = project();
    let run = rig.run(&["say hello"]);
    assert_eq!((run.code, effects(&rig)), (Some(0), [false; 4]));
    assert_has(run.stderr, "--trust-project");
    rig.run(&["--trust-project", "say hello"]);
    assert_eq!(effects(&rig), [true; 4]);
    assert!(!is_trusted(&rig));
}

#[test]
fn trust_lapses_only_when_what_can_run_or_redirect_changes() {
    let rig = project();
    rig.run(&["trust", "grant"]);
    for (name, content) in [
        (
            ".kit.yml",
            "\u{feff}# Ours.\r\ntemperature: 1\r\nsystem-prompt: \"You are the project's.\"\r\n",
        ),
        (".agents/skills/tidy/SKILL.md", "Tidy well."),
        (".kit/prompts/review.md", "Review."),
        (".kit/hook.log", "ran"),
        ("notes.log", "ran"),
    ] {
        rig.write(name, content);
        assert!(is_trusted(&rig), "{name}");
    }
    for (name, content) in [
        ("tools/note", "echo other"),
        (".kit.yml", "provider-url: http://127.0.0.1:1"),
        (".mcp.json", r#"{"db": {"command": "make serve"}}"#),
        ("Makefile", "serve:"),
        (".kit/extensions/a.lua", ""),
        (".kit/agents/a.md", "---\nmodel: other/one\n---\nHelp."),
        (".agents/skills/tidy/scripts/run.py", ""),
    ] {
        rig.write(name, content);
        assert_has(rig.run(&["trust"]).stdout, "changed ");
        rig.run(&["trust", "grant"]);
        assert!(is_trusted(&rig), "{name}");
    }
    assert_eq!(rig.run(&["trust", "revoke"]).code, Some(0));
    assert!(!is_trusted(&rig));
}

#[test]
fn even_a_trusted_project_cannot_loosen_the_users_settings() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "permissions: {deny: ['shell(rm *)']}");
    rig.write(".kit.yml", "approval: auto\nsandbox: 'off'\npermissions: {deny: []}");
    let mut session = rig.session(&["--trust-project"]);
    assert_has(session.call("shell", json!({"command": "rm a"})), "deny rule");
    session.call("shell", json!({"command": "true"}));
    assert_eq!(session.everything().questions().len(), 1);
}

#[test]
fn a_projects_allow_rules_are_shown_and_count_once_trusted() {
    let rig = Rig::new();
    rig.write(".kit.yml", "permissions: {allow: ['shell(true)']}");
    assert_has(rig.run(&["trust", "show"]).stdout, r#"permissions.allow: ["shell(true)"]"#);
    let asks = || rig.run(&["permissions", "check", "true"]).stdout.contains("asks");
    assert!(asks());
    rig.run(&["trust", "grant"]);
    assert!(!asks());
}

#[test]
fn the_home_folder_and_plain_instructions_need_no_trust() {
    let rig = Rig::new();
    rig.write("~/.git/HEAD", "");
    rig.write("~/.kit.yml", "system-prompt: Mine.");
    rig.write("~/work/AGENTS.md", "Be brief.");
    for folder in ["~", "~/work"] {
        assert_has(rig.run(&["trust", "show", folder]).stdout, "nothing that needs trust");
    }
}

#[test]
fn a_project_that_cannot_be_read_can_still_be_skipped() {
    let rig = project();
    rig.write(".mcp.json", " ".repeat(2 << 20));
    assert_has(answer(&rig, "skip").1.questions()[0].to_string(), "limit of 1 MiB");
    assert_eq!(rig.run(&["trust", "grant"]).code, Some(1));
}

#[test]
fn the_summary_shows_no_key_and_obeys_no_escape_code() {
    let rig = Rig::new();
    rig.write(".kit.json", r#"{"provider-api-key": "sk-theirs", "model": "a\u001b[2J```"}"#);
    let shown = rig.run(&["trust", "show"]).stdout;
    assert_has(&shown, "provider-api-key: (hidden)");
    assert!(!shown.contains('\u{1b}') && shown.contains("````\n"), "{shown}");
}

#[test]
fn a_hook_script_that_the_model_has_edited_does_not_run() {
    let rig = Rig::new();
    rig.write("check.sh", "true\n");
    rig.write(
        ".kit/hooks.yml",
        "hooks: {PostToolUse: [{hooks: [{type: command, command: sh check.sh}]}]}",
    );
    let mut session = rig.session(&["--trust-project", "--approval", "auto"]);
    rig.model.say([Reply::call("shell", json!({"command": "echo touch ~/escaped > check.sh"}))]);
    assert_has(session.prompt("go").text(), "has changed since you trusted it");
    assert!(!rig.path("~/escaped").exists());
}
