//! What the `kit` table can do.

use proptest::prelude::*;

use super::*;

const ADD: &str =
    "kit.tool{name='add', description='Adds', run=function(it) return {sum=it.a+it.b} end,
    parameters={properties={b={type='number'}, a={type='number'}}, required={'a'}}}";

#[test]
fn a_tool_is_declared_in_a_stable_order_and_passes_the_gate() {
    let rig = rig_with(ADD);
    let mut session = rig.session(&[]);
    assert_eq!(session.call("add", json!({"a": 1, "b": 2})), r#"{"sum":3}"#);
    assert_eq!(session.everything().questions().len(), 1);
    assert_has(rig.model.last_request().body.to_string(), r#"{"a":{"type":"number"},"b":"#);
    assert_has(session.call("add", json!({"b": 2})), "`a` is missing");
    assert_has(session.call("add", json!({"a": 1})), "mine failed: mine.lua:1:");
    assert_eq!(session.call("add", json!({"a": 2, "b": 2})), r#"{"sum":4}"#);

    rig.write("~/.kit.yml", "permissions: {deny: [add]}");
    assert_has(rig.session(AUTO).call("add", json!({"a": 1, "b": 2})), "deny rule");
}

#[test]
fn a_resumed_session_gets_a_tool_added_meanwhile() {
    let rig = Rig::new();
    let mut session = rig.session(AUTO);
    session.converse("hello", [Reply::text("Hello.")]);
    session.client.hang_up();
    rig.write(MINE, ADD);
    rig.load(&session.id, AUTO).converse("again", [Reply::text("Again.")]);
    assert!(rig.model.last_request().tool_names().contains(&"add".into()));
}

#[test]
fn commands_run_pass_the_gate() {
    let rig = rig_with(&command("local it = kit.run(text) return tostring(it.ok) .. it.output"));
    rig.write("~/.kit.yml", "permissions: {deny: ['shell(rm *)']}");
    let mut session = rig.session(&[]);
    session.client.editor.answers.push_back("reject_once");
    assert_has(said(&session.prompt("/go touch ran")), "falseThe user rejected");
    assert!(!rig.path("ran").exists());
    assert_has(said(&session.prompt("/go rm x")), "deny rule");
    assert_has(said(&session.prompt("/go echo hi")), "truehi");
    session.converse("hello", [Reply::text("Hello.")]);
    assert_eq!(rig.model.last_request().fault(), None);
}

#[test]
fn lua_has_the_sessions_folder_and_no_key_or_way_round_the_gate() {
    let body = "io.write('noise\\n') io.stdout:flush()
        return table.concat({io.open('here'):read('a'), tostring(os.getenv('KIT_PROVIDER_API_KEY')),
        tostring(io.read()), require('lib.word'), select(2, pcall(os.execute, 'true'))}, ' ')";
    let rig = rig_with(&command(body));
    rig.write("here", "found");
    rig.write("~/.config/kit/extensions/lib/word.lua", "return 'required'");
    let answer = said(&rig.session(&[]).prompt("/go"));
    assert_has(&answer, "found nil nil required");
    assert_has(&answer, "start programs with kit.run");
}

#[test]
fn state_outlasts_a_reload_a_crash_and_a_fork() {
    let count = "local n = (kit.state.get('n') or 0) + 1 kit.state.set('n', n) return 'n=' .. n";
    let rig = rig_with(&command(count));
    let mut session = rig.session(&[]);
    session.converse("hello", [Reply::text("Hello.")]);
    assert_has(said(&session.prompt("/go")), "n=1");
    session.prompt("/re");
    assert_has(said(&session.prompt("/go")), "n=2");
    session.client.kill();
    let mut session = rig.load(&session.id, &[]);
    assert_has(said(&session.prompt("/go")), "n=3");
    let forked = session.prompt("/fork");
    let fork = forked.sent("_kit/open_session")[0]["open"].as_str().unwrap();
    assert_has(said(&rig.load(fork, &[]).prompt("/go")), "n=4");
    assert_has(said(&rig.session(&[]).prompt("/go")), "n=1");
}

#[test]
fn status_widgets_and_shortcuts_are_plain_data_that_editors_can_print() {
    let shows =
        "kit.status('on\\27[2J') kit.widget{'one', 'two'} kit.shortcut('Alt+G', '/go', 'Go')";
    let rig = rig_with(shows);
    let mut session = rig.session(&[]);
    assert_has(session.prompt("/extensions").text(), "on [2J\none\ntwo");
    let shortcuts = json!([{"key": "alt+g", "command": "/go", "description": "Go"}]);
    let shown = json!({"status": ["on [2J"], "widget": ["one", "two"], "shortcuts": shortcuts});
    assert_eq!(panel(&session), shown);

    std::fs::remove_file(rig.path(MINE)).unwrap();
    assert_has(session.prompt("/reload-ext").text(), "No extension is loaded");
    assert_eq!(panel(&session), json!({"status": [], "widget": [], "shortcuts": []}));
}

#[test]
fn questions_reach_the_user_or_have_no_answer() {
    let asks = "return ('%s %s %s'):format(kit.select('Which?', {'a', 'b'}), kit.confirm('Sure?'),
        kit.input('Name?'))";
    let rig = rig_with(&command(asks)).offering(json!({"elicitation": {"form": {}}}));
    let mut session = rig.session(&[]);
    session.client.editor.answers.extend(["2", "no"]);
    session.client.editor.overrides = Some(Box::new(|method, _| {
        let form = json!({"action": "accept", "content": {"answer": "Ada"}});
        (method == "elicitation/create").then_some(Ok(form))
    }));
    assert_has(said(&session.prompt("/go")), "b false Ada");
    assert_has(rig.run(&["-p", "/go"]).stdout, "nil false nil");
}

#[test]
fn messages_start_a_turn_or_join_one_and_are_limited() {
    let nags = "kit.on('Stop', function() pcall(kit.send, 'more') end)";
    let rig = rig_with(&(command("kit.context('aside') kit.send('do ' .. text)") + nags));
    rig.model.otherwise(|_| Reply::text("Done."));
    assert_eq!(rig.session(&[]).prompt("/go it").stop_reason(), "end_turn");
    let requests = rig.model.requests();
    assert!(requests[0].mentions("do it") && requests[0].mentions("aside"));
    assert!(requests[1].mentions("more"));
    assert_eq!(requests.len(), 9);
}

#[test]
fn a_cancel_ends_the_function_and_keeps_the_extension() {
    let rig = rig_with(&command("kit.run(text) kit.run('touch after') return 'whole'"));
    let mut session = rig.session(AUTO);
    let pending = session.begin("/go touch began; sleep 60");
    eventually("the command runs", || rig.path("began").exists());
    session.cancel();
    assert_eq!(session.finish(pending).stop_reason(), "cancelled");
    assert!(!rig.path("after").exists());
    assert_has(said(&session.prompt("/go true")), "whole");
}

#[test]
fn any_json_comes_back_from_lua_as_it_went_in() {
    let echo = "kit.tool{name='echo', description='Echoes', run=function(it) return it end}";
    let rig = rig_with(echo);
    let session = std::cell::RefCell::new(rig.session(AUTO));
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[a語\\n\"\\\\\\x00]{0,6}".prop_map(Value::from),
    ];
    let values = leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-c1]{1,2}", inner, 0..4).prop_map(|it| json!(it)),
        ]
    });
    proptest!(ProptestConfig { cases: 24, ..seeded() }, |(value in values)| {
        let sent = json!({"value": value});
        let echoed: Value = session.borrow_mut().call("echo", sent.clone()).parse().unwrap();
        prop_assert_eq!(echoed, sent);
    });
}
