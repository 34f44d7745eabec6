use conformance::testing::assert_has;
use conformance::testing::fuzz::{Grammar, YAML_WORDS, fuzz};

use super::{EventName, Matcher, read};

#[test]
fn groups_and_a_servers_name_are_sound_matchers() {
    let matches = |matcher, tool| {
        Matcher::new(matcher, EventName::PreToolUse).unwrap().matching_name(tool).is_some()
    };
    assert!(matches("Bash(Output)?", "shell") && matches("Todo(Write|Read)", "update_plan"));
    assert!(matches("mcp__git__(add|rm)", "mcp__git__rm") && matches("ask", "ask"));
    assert!(matches("mcp__git", "mcp__git__rm") && !matches("mcp__git", "mcp__github__rm"));
}

#[test]
fn fuzz_each_problem_in_a_hooks_file_names_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hooks.yml");
    let samples = [
        "hooks:\n  PreToolUse:\n    - matcher: Bash|Edit.*\n      hooks:\n        - {type: command, command: check, timeout: 5}\n",
        r#"{"hooks":{"Stop":[{"matcher":"*","hooks":[{"command":"check","timeout":1.5}]}]}}"#,
    ];
    fuzz("hooks", Grammar::new(samples, YAML_WORDS), 3000, |input| {
        let mut problems = Vec::new();
        std::fs::write(&path, input).unwrap();
        read(&path, &mut problems);
        problems.iter().take(1).for_each(|problem| assert_has(problem, "hooks.yml"));
    });
}
