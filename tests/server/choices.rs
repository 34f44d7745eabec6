//! What was chosen in a session holds when it is opened again.

use super::*;

fn mode(session: &Session) -> &str {
    session.opened["modes"]["currentModeId"].as_str().unwrap()
}

fn option<'a>(session: &'a Session, id: &str) -> &'a Value {
    let mut options = session.opened["configOptions"].as_array().unwrap().iter();
    &options.find(|option| option["id"] == id).unwrap()["currentValue"]
}

/// A stored session in which these options were chosen. Returns its id.
fn stored_with(rig: &Rig, choices: &[(&str, &str)]) -> String {
    let mut session = rig.session(&[]);
    for (option, value) in choices {
        session.set_option(option, value).unwrap();
    }
    session.client.editor.answers.push_back("plan");
    session.converse("hello", [Reply::text("Hello.")]);
    session.client.hang_up();
    session.id
}

#[test]
fn plan_mode_outlasts_compaction() {
    let rig = Rig::new();
    rig.model.say([Reply::text("A long plan. ".repeat(200)), Reply::text("Notes.")]);
    assert_eq!(rig.run(&["--approval", "plan", "-p", "plan it"]).code, Some(0));
    assert_has(rig.run(&["-c", "-p", "/compact"]).stderr, "Compacted");

    rig.model.say([write("made.txt", "x"), Reply::text("Refined.")]);
    rig.run(&["-c", "-p", "refine"]);
    assert!(!rig.path("made.txt").exists());
    assert!(rig.model.last_request().mentions("Plan mode is on"));
}

#[test]
fn chosen_modes_hold_over_the_config_and_in_a_fork() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "approval: auto\nsandbox: off");
    let id = stored_with(&rig, &[("approval", "ask"), ("sandbox", "online")]);
    let fork = json!({"sessionId": id});
    let fork = Session::open(&rig, rig.client(&[]), "session/fork", fork).unwrap();
    for session in [rig.load(&id, &[]), fork] {
        assert_eq!((mode(&session), option(&session, "sandbox")), ("ask", &json!("online")));
    }
}

#[test]
fn a_flag_overrides_a_chosen_mode_for_one_run() {
    let rig = Rig::new();
    let id = stored_with(&rig, &[("approval", "auto_edit")]);
    for flag in ["plan", "auto"] {
        let mut session = rig.load(&id, &["--approval", flag]);
        assert_eq!(mode(&session), flag);
        session.client.editor.answers.push_back("plan");
        session.converse("more", [Reply::text("More.")]);
        session.client.hang_up();
    }
    assert_eq!(mode(&rig.load(&id, &[])), "auto_edit");
}

#[test]
fn a_variable_ends_plan_mode_as_a_flag_does() {
    let rig = Rig::new();
    let id = stored_with(&rig, &[("approval", "plan")]);
    let mut rig = rig.with_env("KIT_APPROVAL", "auto");
    rig.model.say([write("made.txt", "x"), Reply::text("Done.")]);
    rig.run(&["-c", "-p", "carry it out"]);
    assert_eq!(rig.read("made.txt"), "x");
    rig.env.pop();
    assert_eq!(mode(&rig.load(&id, &[])), "ask");
}

#[test]
fn an_import_chooses_no_mode() {
    let rig = Rig::new();
    let id = stored_with(&rig, &[("approval", "auto"), ("sandbox", "off")]);
    let import = format!("/import {}", rig.journal(&id).display());
    let session = rig.load(quoted(&rig.session(&[]).prompt(&import).text()), &[]);
    assert_eq!((mode(&session), option(&session, "sandbox")), ("ask", &json!("offline")));
}

#[test]
fn the_model_and_its_thinking_are_saved_after_starting_on_a_custom_model() {
    let rig = Rig::without_model();
    let entry = json!({"baseUrl": rig.model.url(), "reasoning": true});
    rig.write("~/.kit.json", json!({"customModels": {"one": entry, "two": entry}}).to_string());
    rig.write("~/.config/kit/preferences.yml", "model: custom/one");
    let mut session = Session::open(&rig, rig.client(&[]), "session/new", json!({})).unwrap();
    session.prompt("/model custom/two");
    session.prompt("/thinking off");
    let saved = rig.read("~/.config/kit/preferences.yml");
    assert_has(&saved, "model: custom/two");
    assert_has(&saved, "thinking-level:");
}

#[test]
fn a_session_keeps_the_address_that_a_flag_gave_but_no_export_has_it() {
    let rig = Rig::without_model().with_env("KIT_PROVIDER_API_KEY", KEY);
    let url = rig.model.url();
    rig.model.say([Reply::text("One."), Reply::text("Two.")]);
    let flags = ["--provider-url", &url, "--model", "mine", "--wire-api", "anthropic"];
    assert_eq!(rig.run(&[&flags[..], &["-p", "first"]].concat()).code, Some(0));

    assert_has(rig.run(&["-c", "-p", "second"]).stdout, "Two.");
    let request = rig.model.last_request();
    assert_eq!((&request.body["model"], &*request.headers["x-api-key"]), (&json!("mine"), KEY));
    rig.run(&["-c", "-p", "/export out.jsonl"]);
    assert!(!rig.read("out.jsonl").contains(&url));
}

#[test]
fn a_stored_address_gets_no_key_but_the_one_that_it_had() {
    let rig = Rig::without_model();
    rig.model.say([Reply::text("One.")]);
    rig.run(&["--provider-url", &rig.model.url(), "--provider-api-key", KEY, "-p", "first"]);
    let run = rig.run(&["-c", "--provider-api-key", "sk-for-somewhere-else", "-p", "second"]);
    assert_has(run.stderr, "with another key");
    assert_eq!((run.code, rig.model.requests().len()), (Some(1), 1));
}

#[test]
fn an_address_that_holds_a_secret_is_not_stored() {
    let rig = Rig::without_model();
    rig.model.say([Reply::text("One.")]);
    let url = format!("{}?key=hunter2", rig.model.url());
    let report: Value =
        rig.run(&["--provider-url", &url, "--json", "-p", "hi"]).stdout.parse().unwrap();
    let journal = rig.read(rig.journal(report["session_id"].as_str().unwrap()));
    assert!(journal.contains("One.") && !journal.contains("hunter2"));
}

#[test]
fn a_close_straight_after_a_load_frees_the_session() {
    let rig = Rig::new();
    let id = stored_with(&rig, &[]);
    let mut client = rig.client(&[]);
    client.send("session/load", json!({"sessionId": id, "cwd": rig.cwd, "mcpServers": []}));
    client.request("session/close", json!({"sessionId": id})).unwrap();
    assert_eq!(rig.load(&id, &[]).everything().text(), "Hello.");
}
