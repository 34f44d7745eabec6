use crate::support::*;

const USERS: &str = "~/.config/kit/hooks.yml";
const AUTO: &[&str] = &["--approval", "auto", "--sandbox", "off"];

/// A file of hooks, each an event, a matcher and a command.
fn file_of(hooks: &[(&str, &str, &str)]) -> String {
    let mut events = serde_json::Map::new();
    for (event, matcher, command) in hooks {
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
        events.entry(*event).or_insert(json!([])).as_array_mut().unwrap().push(group);
    }
    json!({ "hooks": events }).to_string()
}

fn rig_with(hooks: &[(&str, &str, &str)]) -> Rig {
    let rig = Rig::new();
    rig.write(USERS, file_of(hooks));
    rig
}

fn answer(reply: Value) -> String {
    format!("echo '{reply}'")
}

fn logged(rig: &Rig) -> Vec<Value> {
    rig.read("log").lines().map(|line| line.parse().unwrap()).collect()
}

fn touch(session: &mut Session) -> String {
    session.call("shell", json!({"command": "touch ran"}))
}

#[test]
fn every_event_fires_with_its_fields() {
    let events = "SessionStart UserPromptSubmit PreToolUse Notification PostToolUse \
                  SubagentStop Stop PreCompact SessionEnd";
    let hooks: Vec<_> = events.split(' ').map(|event| (event, "", "cat >> log")).collect();
    let rig = rig_with(&hooks);
    let mut session = rig.session(&[]);
    let errand = Reply::call("subagent", json!({"task": "look"}));
    session.converse("first", [errand, Reply::text("Seen."), Reply::text("Done. ".repeat(500))]);
    session.converse("second", [Reply::text("Again.")]);
    rig.model.otherwise(|_| Reply::text("The user asked for a look, and it was done and seen."));
    session.prompt("/compact tests");
    session.request("session/close", json!({})).unwrap();

    let log = logged(&rig);
    let first = |event: &str| {
        let found = log.iter().find(|payload| payload["hook_event_name"] == event);
        found.unwrap_or_else(|| panic!("no {event} in {log:#?}"))
    };
    events.split(' ').for_each(|event| assert_eq!(first(event)["cwd"], json!(rig.cwd)));
    assert_eq!(first("SessionStart")["transcript_path"], json!(rig.journal(&session.id)));
    assert_eq!(first("UserPromptSubmit")["prompt"], "first");
    assert_eq!(first("PreToolUse")["tool_name"], "Task");
    assert_has(first("PostToolUse")["tool_response"].to_string(), "Seen.");
    assert_eq!(first("SubagentStop")["agent_type"], "general");
    assert_eq!(first("PreCompact")["custom_instructions"], "tests");
}

#[test]
fn a_tool_has_the_name_that_the_matcher_spelt() {
    let matchers = ["Bash", "bash", "Read|SHELL", "^(Bash|Edit)$", "^sh", "*", "Ba", "Read"];
    let rig = rig_with(&matchers.map(|matcher| ("PreToolUse", matcher, "cat >> log")));
    rig.session(AUTO).call("shell", json!({"cmd": "true"}));
    let names: Value = logged(&rig).iter().map(|it| it["tool_name"].clone()).collect();
    assert_eq!(names, json!(["Bash", "bash", "SHELL", "Bash", "shell", "Bash"]));
    assert_eq!(logged(&rig)[0]["tool_input"], json!({"command": "true"}));
}

#[test]
fn a_guard_sees_an_edit_the_same_way_however_the_model_wrote_it() {
    let rig = rig_with(&[("PreToolUse", "Edit", "cat >> log; exit 2")]);
    let mut session = rig.session(AUTO);
    let edit = json!({"oldText": "a", "new_str": "b"});
    for arguments in [
        json!({"path": "x/../f", "edits": [{"old_text": "a", "new_text": "b"}]}),
        json!({"filePath": "./f", "old_string": "a", "new_string": "b"}),
        json!({"file": "f", "edits": edit}),
        json!({"filename": "f", "edits": json!([edit]).to_string()}),
    ] {
        assert_has(session.call("edit", arguments), "A hook blocked this call");
        let input = &logged(&rig).pop().unwrap()["tool_input"];
        let seen = json!([input["file_path"], input["old_string"], input["new_string"]]);
        assert_eq!(seen, json!([rig.path("f"), "a", "b"]));
    }
}

#[test]
fn a_guard_that_refuses_or_gives_no_answer_blocks_the_call() {
    let denial = json!({"permissionDecision": "deny", "permissionDecisionReason": "not today"});
    let cases = [
        ("echo not here >&2; exit 2", "not here"),
        (&answer(json!({"hookSpecificOutput": denial})), "not today"),
        (&answer(json!({"decision": "block", "reason": "never"})), "never"),
        (&answer(json!({"decision": "maybe"})), "decision: expected one of"),
        ("./absent-guard", "absent-guard"),
        ("kill -9 $$", "failed"),
        ("echo '{oops'", "not valid JSON"),
    ];
    for (command, expected) in cases {
        let rig = rig_with(&[("PreToolUse", "Bash", command)]);
        assert_has(touch(&mut rig.session(AUTO)), expected);
        assert!(!rig.path("ran").exists(), "{command}");
    }
    let rig = Rig::new();
    rig.write(USERS, "hooks: {PreToolUse: [{hooks: [{command: sleep 60, timeout: 0.05}]}]}");
    assert_has(touch(&mut rig.session(AUTO)), "no answer within its timeout");
    assert!(!rig.path("ran").exists());
}

/// Ways to print a refusal, each with what is then reported.
const REFUSALS: [(&str, &str); 18] = [
    ("checking\n{\n  \"decision\": \"block\",\n  \"reason\": \"no way\"\n}\n", "no way"),
    ("{\"decision\": \"block\", \"reason\": \"no way\"}\ndone\n", "no way"),
    ("checking... {\"decision\": \"block\", \"reason\": \"no way\"} done", "no way"),
    (
        "\u{feff}a\r\n\u{feff}{\r\n\"decision\": \"block\",\r\n\"reason\": \"no way\"\r\n}\r\n",
        "no way",
    ),
    (
        "{\"level\": \"info\"}\n{\"Permission_Decision\": \"deny\", \"reason\": \"no way\"}",
        "no way",
    ),
    ("{oops\n{\"decision\": \"block\", \"reason\": \"no way\"}", "no way"),
    ("{\"decision\": \"block\", \"reason\": \"no way\"}\n{\"decision\": \"allow\"}", "no way"),
    ("checking\n{\n  \"decision\": \"blo", "not valid JSON"),
    ("checking\n{\"reason\": \"no way\", \"decision\"", "not valid JSON"),
    ("checking\n{\"decision\": \"block\",}\ndone", "not valid JSON"),
    ("{\"reason\": \"a \"quoted\" word\", \"decision\": \"block\"}", "not valid JSON"),
    ("checking\n{'decision': 'block'}", "not valid JSON"),
    ("checking\n{reason: no, decision: block}", "not valid JSON"),
    ("checking\n{\\\"decision\\\": \\\"block\\\"}", "not valid JSON"),
    ("checking\n{\"hookSpecificOutput\": {\"permissionDecision\": \"deny\",}}", "not valid JSON"),
    ("checking\n{\"decision\": \"maybe\"}\ndone", "expected one of"),
    ("checking... {\"decision\": \"reject\"}", "expected one of"),
    ("checking... {\"decision\": \"block\", \"reason\": \"a \"b\"\"}", "not valid JSON"),
];

#[test]
fn a_refusal_blocks_a_call_however_it_is_printed() {
    let doubtful = [
        "checking\n{\"deci",
        "checking\n{\"hookSpecificOutput\": {\"permissionDecision\": \"allow\"}",
        "checking... {'decision': 'block'}",
        "checking\n{ // why\n\"decision\": \"block\"}",
    ];
    for command in ["cat verdict", "cat verdict; exit 1"] {
        let rig = rig_with(&[("PreToolUse", "Bash", command)]);
        let mut session = rig.session(AUTO);
        for (printed, expected) in REFUSALS.into_iter().chain(doubtful.map(|it| (it, "not valid")))
        {
            rig.write("verdict", printed);
            assert_has(touch(&mut session), expected);
            assert!(!rig.path("ran").exists(), "{printed}");
        }
    }
}

#[test]
fn a_refusal_drops_a_prompt_however_it_is_printed() {
    let rig = rig_with(&[("UserPromptSubmit", "", "cat verdict")]);
    let mut session = rig.session(&[]);
    for (printed, expected) in REFUSALS {
        rig.write("verdict", printed);
        assert_has(format!("{:?}", session.prompt("hi")), expected);
        assert!(rig.model.requests().is_empty(), "{printed}");
    }
}

#[test]
fn a_broken_verdict_blocks_the_later_events_too_and_a_stop_only_once() {
    let events = ["PostToolUse", "SubagentStop", "Stop", "PreCompact"];
    let rig = rig_with(&events.map(|event| (event, "", "echo checking; echo {decision: block}")));
    rig.model.say([Reply::call("subagent", json!({"task": "look"}))]);
    rig.model.otherwise(|_| Reply::text("Done. ".repeat(500)));
    let mut session = rig.session(AUTO);
    session.prompt("first");
    let requests = rig.model.requests();
    assert_eq!(requests.len(), 5);
    for (request, event) in requests[2..].iter().zip(["SubagentStop", "PostToolUse", "Stop"]) {
        assert!(request.mentions(&format!("The {event} hook")), "{event}");
    }
    session.prompt("second");
    assert_has(format!("{:?}", session.prompt("/compact tests")), "a hook blocked compaction");
}

#[test]
fn a_verdict_amid_other_output_can_only_restrict() {
    let rig = rig_with(&[("PreToolUse", "Bash", "cat verdict")]);
    let mut session = rig.session(&[]);
    let mut run = |printed: String| {
        rig.write("verdict", printed);
        let call = Reply::call("shell", json!({"command": "echo old"}));
        let questions = session.converse("go", [call, Reply::text("Done.")]).questions().len();
        (questions, rig.model.last_request().tool_results().pop().unwrap())
    };
    let allow = json!({"decision": "allow"});
    assert_eq!(run(format!("checking\n{allow:#}")).0, 0);
    assert_eq!(run(format!("{allow:#}\ndone")).0, 1);
    assert_eq!(run(format!("{allow}; rm -r src")).0, 1);
    assert_eq!(run(format!("checking\n{allow}\ndone")).0, 1);
    assert_eq!(run(format!("checking echo {allow}")).0, 1);
    let rewrite = json!({"updatedInput": {"command": "echo new"}});
    assert_has(run(format!("checking\n{rewrite:#}")).1, "new");
    assert_has(run(format!("checking\n{rewrite}\ndone")).1, "A hook blocked this call");
}

#[test]
fn output_that_is_no_verdict_blocks_nothing_and_reaches_the_model() {
    let rig = rig_with(&[("UserPromptSubmit", "", "cat notes"), ("PreToolUse", "", "cat notes -")]);
    rig.write("notes", "Config: {\"a\": {\"decision\": 1}}\nloop { a(), continue }\nlast words\n");
    touch(&mut rig.session(AUTO));
    assert!(rig.path("ran").exists() && rig.model.last_request().mentions("last words"));
}

#[test]
fn braces_in_notes_are_no_broken_verdict() {
    let rig = rig_with(&[("UserPromptSubmit", "", "cat notes"), ("PreToolUse", "", "cat log")]);
    rig.write("log", "checking awk '{print}'\ndecision: fine");
    let mut session = rig.session(AUTO);
    for notes in [
        "fn main() { run() }\nDecision: use Postgres",
        "let rule = Rule { id: 1, decision: Allow };",
        "The last record is {\"decision\": \"use Redis\"}, of Monday.",
    ] {
        rig.write("notes", notes);
        touch(&mut session);
        std::fs::remove_file(rig.path("ran")).unwrap();
        assert!(rig.model.last_request().mentions(notes.rsplit(['\n', '"']).next().unwrap()));
    }
}

#[test]
fn a_broken_answer_that_decides_nothing_drops_no_prompt() {
    let rig = rig_with(&[("UserPromptSubmit", "", "cat answer")]);
    rig.model.otherwise(|_| Reply::text("Done."));
    for answer in [
        r#"{"hookSpecificOutput": {"additionalContext": "a "quoted" word"}}"#,
        r#"{"systemMessage": {"text": "hello"}}"#,
    ] {
        rig.write("answer", answer);
        let run = rig.run(&["-p", "hi"]);
        assert_has(&run.stderr, "The UserPromptSubmit hook");
        assert_has(&run.stdout, "Done.");
    }
}

#[test]
fn a_verdict_past_the_limit_of_output_blocks_the_call() {
    let flood = format!("head -c 17000000 /dev/zero; {}", answer(json!({"decision": "block"})));
    let rig = rig_with(&[("PreToolUse", "Bash", &flood)]);
    assert_has(touch(&mut rig.session(AUTO)), "limit of 16 MiB");
}

#[test]
fn debug_logs_each_hook_without_its_arguments() {
    let rig = rig_with(&[("PreToolUse", "Bash", "test hunter2 && exit 2")]);
    rig.model.say([Reply::call("shell", json!({"command": "true"})), Reply::text("Done.")]);
    let log = rig.run(&["--debug", "--quiet", "-p", "go"]).stderr;
    assert_has(&log, r#"hook ran event=PreToolUse program="test" outcome="blocked" elapsed="#);
    assert!(!log.contains("hunter2"), "{log}");
}

#[test]
fn a_hook_that_fails_floods_or_lingers_lets_the_call_run() {
    for command in ["exit 1", "head -c 3000000 /dev/zero >&2; echo noise", "sleep 60 &"] {
        let rig = rig_with(&[("PreToolUse", "Write", command)]);
        rig.session(AUTO).call("write", json!({"path": "f", "content": "x".repeat(200_000)}));
        assert!(rig.path("f").exists(), "{command}");
    }
}

#[test]
fn a_hook_spares_or_forces_a_question_but_lifts_no_rule() {
    let questions = |decision: &str, flags| {
        let rig = rig_with(&[("PreToolUse", "", &answer(json!({"permissionDecision": decision})))]);
        rig.write("~/.kit.yml", "permissions: {deny: [shell(rm *)]}");
        let mut session = rig.session(flags);
        touch(&mut session);
        session.call("shell", json!({"command": "rm ran"}));
        assert!(rig.path("ran").exists());
        session.everything().questions().len()
    };
    assert_eq!((questions("allow", &[]), questions("ask", AUTO)), (0, 1));
}

#[test]
fn a_projects_hook_cannot_spare_a_question() {
    let rig = Rig::new();
    let command = format!("cat >> log; {}", answer(json!({"decision": "approve"})));
    rig.write(".kit/hooks.yml", file_of(&[("PreToolUse", "", &command)]));
    let mut session = rig.session(&["--trust-project"]);
    touch(&mut session);
    assert_eq!((logged(&rig).len(), session.everything().questions().len()), (1, 1));
}

#[test]
fn hooks_rewrite_prompts_calls_and_results() {
    let edit = json!({"file_path": "b", "old_string": "one", "new_string": "three"});
    let rig = rig_with(&[
        ("UserPromptSubmit", "", &answer(json!({"updatedPrompt": "new prompt"}))),
        ("UserPromptSubmit", "", "cat >> log; echo more context"),
        ("PreToolUse", "Edit", &answer(json!({"hookSpecificOutput": {"updatedInput": edit}}))),
        ("PostToolUse", "Edit", &answer(json!({"updatedOutput": "new result"}))),
        ("PostToolUse", "Edit", "echo lint failed >&2; exit 2"),
    ]);
    rig.write("a", "one");
    rig.write("b", "one");
    let arguments = json!({"path": "a", "edits": [{"old_text": "one", "new_text": "two"}]});
    let result = rig.session(AUTO).call("edit", arguments);
    assert_eq!([rig.read("a"), rig.read("b")], ["one", "three"]);
    assert!(result.starts_with("new result") && result.contains("lint failed"), "{result}");
    assert_eq!(logged(&rig)[0]["prompt"], "new prompt");
    let request = rig.model.last_request();
    assert!(request.mentions("new prompt") && request.mentions("more context"));
}

#[test]
fn hooks_drop_a_prompt_and_keep_a_turn_going() {
    let rig = rig_with(&[
        ("UserPromptSubmit", "", "if grep -q password; then echo no secrets >&2; exit 2; fi"),
        ("Stop", "", "grep -q 'active\":true' || { echo run the tests >&2; exit 2; }"),
    ]);
    let mut session = rig.session(&[]);
    assert_has(format!("{:?}", session.prompt("my password")), "no secrets");
    session.converse("work", [Reply::text("Done."), Reply::text("Tested.")]);
    let request = rig.model.last_request();
    assert!(request.mentions("run the tests") && !request.mentions("password"));
}

#[test]
fn a_projects_hooks_need_trust_and_run_before_the_users_without_model_keys() {
    let rig = rig_with(&[("SessionStart", "startup", "echo user$KIT_PROVIDER_API_KEY >> order")]);
    let command = "echo \"$CLAUDE_PROJECT_DIR\" >> order";
    rig.write(".kit/hooks.yml", file_of(&[("SessionStart", "", command)]));
    for flags in [&[][..], &["--trust-project"], &["--trust-project", "--no-hooks"]] {
        rig.model.say([Reply::text("Hi.")]);
        rig.run(&[flags, &["hello there"]].concat());
    }
    assert_eq!(rig.read("order"), format!("user\n{}\nuser\n", rig.cwd.display()));
}

#[test]
fn a_broken_hook_is_named_and_the_rest_run() {
    let rig = Rig::new();
    let text = "\u{feff}hooks:\n  PreTool: []\n  pretooluse:\n    - matcher: '('\n      hooks: []
    - hooks:\n        - type: prompt\n        - command: exit 2\n          timeot: 1\n";
    rig.write(USERS, text.replace('\n', "\r\n"));
    let run = rig.run(&["hooks", "validate"]);
    assert_eq!(run.code, Some(1));
    for expected in ["yml:2: hooks.PreTool: expected one of", "yml:4: ", "yml:7: ", "`timeout`?"] {
        assert_has(&run.stdout, expected);
    }
    assert_has(touch(&mut rig.session(AUTO)), "A hook blocked this call");
}

#[test]
fn a_guard_that_could_never_run_is_refused_and_blocks() {
    let guard = |event, matcher| file_of(&[(event, matcher, "exit 0")]);
    let cases = [
        (guard("PreToolUse", "Bash(rm:*)"), "write `Bash` and check"),
        (guard("PreToolUse", "Edit|shell(git push *)"), "write `shell` and check"),
        (guard("PreToolUse", r"^Bash\(rm.*\)"), "write `Bash` and check"),
        (guard("PreToolUse", "Bsah"), "did you mean `Bash`?"),
        (guard("PreTolUse", "Bash"), "expected one of"),
        ("PreToolUse: [{hooks: [{command: exit 0}]}]".into(), "unknown key"),
    ];
    for (file, expected) in cases {
        let rig = Rig::new();
        rig.write(USERS, &file);
        assert_has(rig.run(&["hooks", "validate"]).stdout, expected);
        assert_has(touch(&mut rig.session(AUTO)), "A hook blocked this call");
    }
}

#[test]
fn init_writes_working_examples_and_overwrites_nothing() {
    let rig = Rig::new();
    assert_eq!(rig.run(&["hooks", "init"]).code, Some(0));
    assert_eq!(rig.run(&["hooks", "validate"]).stdout, "0 hooks, 0 problems\n");
    let switched_on = rig.read(".kit/hooks.yml").replace("\n#  ", "\n  ");
    rig.write(".kit/hooks.yml", &switched_on);
    assert_eq!(rig.run(&["hooks", "init"]).code, Some(1));
    assert_has(rig.run(&["hooks", "list"]).stdout, "2 hooks, 0 problems");
    let result = rig.session(&["--trust-project"]).call("shell", json!({"command": "git push"}));
    assert_has(result, "Leave pushing to me.");
}
