use super::*;

#[track_caller]
fn verdict(rig: &Rig, flags: &[&str], code: i32) -> String {
    let run = rig.run(&[&["doctor"], flags].concat());
    assert_eq!(run.code, Some(code), "{run:?}");
    assert!(!run.stdout.contains(KEY));
    run.stdout.rsplit("\n\n").next().unwrap().into()
}

#[test]
fn a_model_that_answers_passes_and_a_refused_key_fails() {
    let rig = Rig::new();
    rig.model.say([Reply::text("OK"), Reply::error(401, &format!("bad key {KEY}"))]);
    assert_eq!(verdict(&rig, &[], 0), "Nothing to fix.\n");
    assert_has(verdict(&rig, &[], 1), "bad key");
}

#[test]
fn offline_nothing_is_asked_or_started() {
    let rig = Rig::new();
    rig.write("~/.kit.yml", "mcpServers:\n  notes: {command: touch, args: [started]}\n");
    verdict(&rig, &["--offline"], 0);
    assert!(rig.model.requests().is_empty() && !rig.path("started").exists());

    rig.model.say([Reply::text("OK")]);
    assert_has(verdict(&rig, &[], 0), "kit mcp remove notes");
}

#[test]
fn a_missing_gh_is_named_with_what_needs_it() {
    let run = Rig::new().with_env("PATH", "/nowhere").run(&["doctor", "--offline"]);
    assert_has(run.stdout, "gh is not on PATH; /share needs it");
}

#[test]
fn the_first_fix_is_named() {
    let rig = Rig::without_model();
    assert_has(verdict(&rig, &["--offline"], 1), "kit auth login");
    assert_has(verdict(&rig, &["--offline", "--model", "openai/a"], 1), "has no key");
    rig.write("~/.kit.yml", "permissions:\n  deny: [\"shell(\"]\n");
    assert_has(verdict(&rig, &["--offline"], 1), "permissions.deny");
    rig.write("~/.kit.yml", "model: [\n");
    assert_has(verdict(&rig, &["--offline"], 1), ".kit.yml");
}
