//! Instructions, templates and named agents.

use std::os::unix::fs::symlink;

use crate::support::*;

fn last_prompt(rig: &Rig) -> String {
    rig.model.last_request().texts("user").pop().unwrap()
}

#[test]
fn instructions_run_from_the_users_down_to_the_sessions_folder() {
    let rig = Rig::new();
    rig.write("~/.config/kit/AGENTS.md", "rule-user");
    rig.write("../AGENTS.md", "rule-outside");
    rig.write(".git/HEAD", "");
    rig.write("AGENTS.md", "rule-root");
    rig.write("CLAUDE.md", "rule-shadowed");
    rig.write("app/CLAUDE.md", "rule-app");
    rig.write("app/web/AGENTS.md", "rule-web");
    rig.model.say([Reply::text("Hi.")]);
    rig.run(&["--workdir", "app", "hello there"]);
    let system = rig.model.last_request().system();
    let rules: Vec<_> = system.lines().filter(|line| line.starts_with("rule-")).collect();
    assert_eq!(rules, ["rule-user", "rule-root", "rule-app"]);
}

#[test]
fn a_subfolders_instructions_join_once_when_the_model_works_there() {
    let rig = Rig::new();
    rig.write("web/AGENTS.md", "rule-web");
    rig.write("web/src/a.js", "a");
    let mut session = rig.session(&[]);
    for _ in 0..2 {
        session.call("read", json!({"path": "web/src/a.js"}));
        assert_eq!(rig.model.last_request().body.to_string().matches("rule-web").count(), 1);
    }
}

#[test]
fn instructions_cannot_link_to_a_private_file() {
    let rig = Rig::new();
    symlink(rig.write("~/private", "hush"), rig.path("AGENTS.md")).unwrap();
    rig.model.say([Reply::text("Hi.")]);
    assert_has(rig.run(&["hello there"]).stderr, "which is not a Markdown file");
    assert!(!rig.model.last_request().mentions("hush"));
}

#[test]
fn templates_and_skills_are_advertised_and_run_in_order_of_precedence() {
    let rig = Rig::new();
    let header = "---\ndescription: Review it\nargument-hint: [file]\n---\n";
    rig.write("~/.kit/prompts/review.md", format!("{header}Review $1 for $2."));
    rig.write("~/.kit/prompts/help.md", "Shadowed by a built-in.");
    rig.write("~/.kit/prompts/fix.md", "Fix $+");
    for name in ["review", "deploy"] {
        rig.write(format!("~/.agents/skills/{name}.md"), "---\ndescription: A skill\n---\nBody");
    }
    let mut session = rig.session(&[]);
    let update = session.wait_for_update(|update| update.to_string().contains("Review it"));
    let named = |name: &str| {
        let all = update["availableCommands"].as_array().unwrap().iter();
        all.filter(|command| command["name"] == name).collect::<Vec<_>>()
    };
    assert_eq!(["review", "deploy", "help", "init"].map(|name| named(name).len()), [1; 4]);
    assert_eq!(named("review")[0]["input"]["hint"], "[file]");

    session.converse("/review a.rs 'off by one'", [Reply::text("Fine.")]);
    assert_eq!(last_prompt(&rig), "Review a.rs for off by one.");
    assert_has(session.everything().text(), "rename the skill");
    assert_has(session.prompt("/fix").error(), "/fix needs at least one argument");
    session.converse("/init", [Reply::text("Done.")]);
    assert_has(last_prompt(&rig), "Draft an AGENTS.md");
}

#[test]
fn flags_choose_which_templates_load() {
    let rig = Rig::new();
    rig.write("~/.kit/prompts/mine.md", "Mine.");
    rig.write(".kit/prompts/mine.md", "The project's.");
    rig.write("~/.kit/prompts/other.md", "Other.");
    let cases: [(&[&str], _); 3] = [
        (&[], "Mine."),
        (&["--trust-project"], "The project's."),
        (&["--prompt-template", ".kit/prompts/mine.md"], "The project's."),
    ];
    for (flags, expected) in cases {
        rig.model.say([Reply::text("Hi.")]);
        rig.run(&[flags, &["/mine"]].concat());
        assert_eq!(last_prompt(&rig), expected);
    }
    for flag in ["--prompt-template=other", "--no-prompt-templates"] {
        assert_has(rig.run(&[flag, "/mine"]).stderr, "there is no command /mine");
    }
    let run = rig.run(&["--prompt-template", "absent", "hello there"]);
    assert_has(run.stderr, "there is no prompt template absent");
}

#[test]
fn a_named_agent_sets_the_prompt_and_the_tools() {
    let rig = Rig::new();
    let header = "description: Reviews: code\ntools: Read, Glob\nmodel: inherit\ntimeout: 5m";
    rig.write("~/.config/kit/agents/critic.md", format!("---\n{header}\n---\nFind fault."));
    rig.write("~/.config/kit/agents/slow.md", "---\ndescription: x\ntimeout: soon\n---\n");
    rig.model.say([Reply::text("Hi.")]);
    assert_has(rig.run(&["--agent", "critic", "hello there"]).stderr, "slow.md: timeout: expected");
    assert_has(rig.model.last_request().system(), "Find fault.");
    assert_eq!(rig.model.last_request().tool_names(), ["read", "find"]);
}

#[test]
fn bare_loads_nothing() {
    let rig = Rig::new();
    rig.write("AGENTS.md", "custom-thing");
    rig.write("~/.kit/prompts/mine.md", "custom-thing");
    for file in ["~/.agents/skills/a.md", "~/.config/kit/agents/a.md"] {
        rig.write(file, "---\ndescription: custom-thing\n---\n");
    }
    let hooks = "hooks: {SessionStart: [{hooks: [{command: echo custom-thing}]}]}";
    rig.write("~/.config/kit/hooks.yml", hooks);
    let mut session = rig.session(&["--bare"]);
    assert_has(session.prompt("/mine").error(), "there is no command /mine");
    session.converse("hello", [Reply::text("Hi.")]);
    assert!(!rig.model.last_request().body.to_string().contains("custom-thing"));
}

#[test]
fn a_subfolders_instructions_are_read_again_once_edited_or_reloaded() {
    let rig = Rig::new();
    rig.write("web/a.js", "a");
    let mut session = rig.session(&["--approval", "auto_edit"]);
    session.call("ls", json!({"path": "web"}));
    session.call("write", json!({"path": "web/AGENTS.md", "content": "rule-one"}));
    assert_has(rig.model.last_request().texts("user").concat(), "rule-one\n</instructions>");
    rig.write("web/AGENTS.md", "rule-two");
    session.prompt("/reload");
    session.call("ls", json!({"path": "web"}));
    assert!(rig.model.last_request().mentions("rule-two"));
}

#[test]
fn files_whose_lines_end_in_carriage_returns_read_like_any_other() {
    let rig = Rig::new();
    rig.write("~/.kit/prompts/greet.md", "---\rdescription: Greets\r---\rGreet\r$1\r");
    rig.write(
        "~/.agents/skills/wave/SKILL.md",
        "---\rname: wave\rdescription: Waves\r---\rWave.\r",
    );
    rig.session(&[]).converse("/greet Ann", [Reply::text("Hi.")]);
    assert_eq!(last_prompt(&rig), "Greet\nAnn");
    assert_has(rig.model.last_request().system(), "<description>Waves</description>");
}

#[test]
fn an_agent_that_lists_forbidden_tools_is_not_given_them_all() {
    let rig = Rig::new();
    rig.write(
        "~/.config/kit/agents/safe.md",
        "---\ndescription: Safe\ndisallowedTools: Write\n---",
    );
    let run = rig.run(&["--agent", "safe", "hello there"]);
    assert_has(run.stderr, "kit has no `disallowedTools`");
    assert!(rig.model.requests().is_empty());
}
