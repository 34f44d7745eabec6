//! Keys, sign-ins, preferences and the catalogue.

use conformance::Request;

use super::*;

/// A one-shot run. Returns the request that the model was sent.
#[track_caller]
fn ask(rig: &Rig, flags: &[&str]) -> Request {
    rig.model.say([Reply::text("Hello.")]);
    let run = rig.run(&[flags, &["-p", "hi"]].concat());
    assert_eq!((run.code, run.stdout.trim()), (Some(0), "Hello."), "{run:?}");
    rig.model.last_request()
}

#[test]
fn a_connected_provider_is_asked_with_its_key_and_the_saved_preferences() {
    isolated(|| {
        let request = ask(&restore(), &[]);
        assert_eq!(request.headers["authorization"], "Bearer made-up-lab-key-0123456789");
        assert_eq!([&request.body["model"], &request.body["reasoning_effort"]], ["qwen", "low"]);
    });
}

#[test]
fn a_provider_from_an_updated_catalogue_is_listed_and_asked_with_its_key() {
    isolated(|| {
        let rig = restore();
        let listed = rig.run(&["models", "acme"]).stdout;
        let row = listed.lines().find(|row| row.starts_with("acme/anvil")).unwrap();
        let row: Vec<_> = row.split_whitespace().collect();
        assert_eq!(row, ["acme/anvil", "64k", "0.5", "/", "1.5", "low,medium,high"]);
        let request = ask(&rig, &["--model", "acme/anvil"]);
        assert_eq!(request.headers["authorization"], "Bearer made-up-acme-key-0123456789");
    });
}

#[test]
fn a_chatgpt_sign_in_is_used() {
    isolated(|| {
        let rig = restore();
        assert_has(rig.run(&["auth", "status"]).stdout, "signed in");
        let url = rig.model.url();
        let request = ask(&rig, &["--model", "openai/gpt-sol-latest", "--provider-url", &url]);
        assert_eq!(request.headers["authorization"], "Bearer made-up-access-token");
    });
}
