//! The tasks can be failed and passed, and an eval counts what the model counted.

use clap::Parser;
use conformance::eval::{self, Options, Task};
use conformance::{Agent, Profile};

use crate::support::{KIT, Reply, Rig, Value, assert_has, json};

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

/// What an eval of kit prints, with results and scratch folders in the rig's project.
fn evaluate(rig: &Rig, wire: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let mut profile = Profile::kit();
    profile.env.insert("KIT_WIRE_API".into(), wire.into());
    let agent = Agent::new(vec![KIT.into(), "acp".into()], profile)?;
    let (url, results) = (rig.model.url(), rig.path("results.jsonl"));
    let (results, scratch) = (results.to_str().unwrap(), rig.cwd.to_str().unwrap());
    let usual =
        ["eval", "--label", "kit", "--url", &url, "--results", results, "--scratch", scratch];
    let Arguments { options } = Arguments::try_parse_from(usual.iter().chain(arguments))?;
    let mut out = Vec::new();
    eval::run(&agent, &options, &mut out)?;
    Ok(String::from_utf8(out)?)
}

#[test]
fn each_judge_fails_the_untouched_project_and_passes_the_solution() {
    let tasks = Task::all().unwrap();
    assert_eq!(tasks.len(), 20);
    for task in tasks {
        let project = tempfile::tempdir().unwrap();
        task.lay_out(project.path()).unwrap();
        assert!(!task.is_done(project.path()).unwrap(), "{} passes untouched", task.name);
        assert!(task.solve(project.path()).unwrap(), "{}'s solution fails to run", task.name);
        assert!(task.is_done(project.path()).unwrap(), "{} fails its solution", task.name);
    }
}

#[test]
fn an_eval_reports_passes_and_the_tokens_that_the_model_counted() {
    for wire in ["chat", "responses", "anthropic"] {
        let rig = Rig::new();
        let write = json!({"path": "VERSION", "content": "2.7.13\n"});
        rig.model.say([
            Reply::call("write", write).usage(1000, 30),
            Reply::text("Done.").usage(1100, 2).cached(900),
            Reply::text("Done.").usage(1000, 4).cached(800),
        ]);
        let out = evaluate(&rig, wire, &["--only", "copy-version,fix-crash"]).unwrap();
        assert_has(&out, "pass  copy-version");
        assert_has(&out, "FAIL  fix-crash");
        assert_has(&out, "| kit | 1/1 | 0/1 | 3 | 3100 | 1700 | 36 |");
    }
}

#[test]
fn an_eval_stops_at_a_refused_key_and_resumes_from_there() {
    let rig = Rig::new();
    let only = ["--only", "move-file,fix-crash"];
    rig.model.say([Reply::text("No.").usage(10, 1), Reply::error(401, "wrong key")]);
    assert_has(evaluate(&rig, "chat", &only).unwrap_err().to_string(), "wrong key");

    rig.model.say([Reply::text("No.").usage(20, 2)]);
    let out = evaluate(&rig, "chat", &only).unwrap();
    assert_has(&out, "| kit | 0/1 | 0/1 | 2 | 30 | 0 | 3 |");
    assert_eq!(rig.model.requests().len(), 3);
}

#[test]
fn steps_and_output_are_bounded_and_the_work_so_far_is_judged() {
    let rig = Rig::new();
    rig.model.otherwise(|_| Reply::call("write", json!({"path": "VERSION", "content": "2.7.13"})));
    let limits = ["--only", "copy-version", "--max-steps", "2", "--max-output", "77"];
    let out = evaluate(&rig, "chat", &limits).unwrap();
    assert_has(&out, "pass  copy-version");
    assert_has(&out, "step limit");
    let requests = rig.model.requests();
    let limits: Value = requests.iter().map(|request| request.body["max_tokens"].clone()).collect();
    assert_eq!(limits, json!([77, 77]));
}

#[test]
fn an_eval_deletes_no_folder_that_it_did_not_make() {
    let rig = Rig::new();
    rig.write("project/mine.txt", "mine");
    assert_has(evaluate(&rig, "chat", &[]).unwrap_err().to_string(), "cannot make");
    assert_eq!(rig.read("project/mine.txt"), "mine");
}

#[test]
fn a_reply_without_usage_is_counted_by_its_timings_or_reported_as_uncounted() {
    let rig = Rig::new();
    let choices = json!([{"index": 0, "delta": {"content": "No."}, "finish_reason": "stop"}]);
    let timings = json!({"cache_n": 70, "prompt_n": 30, "predicted_n": 2});
    let events = [json!({"choices": choices, "timings": timings}), json!({"choices": choices})];
    rig.model
        .say(events.map(|event| Reply::raw(200, format!("data: {event}\n\ndata: [DONE]\n\n"))));
    let arguments = ["--only", "move-file,fix-crash", "--fields", r#"{"timings_per_token": true}"#];
    let out = evaluate(&rig, "chat", &arguments).unwrap();
    assert_has(&out, "| 2 (1 without a token count) | 100 | 70 | 2 |");
    assert_eq!(rig.model.last_request().body["timings_per_token"], true);
}
