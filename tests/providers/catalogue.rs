use super::web::{Answer, Web};
use super::{ask, fail, isolated, online, succeed};
use crate::support::{Rig, Value, assert_has, json};

const CACHE: &str = "~/.cache/kit/models.tsv";

fn acme(url: &str) -> Value {
    json!({"acme": {"name": "Acme", "env": ["ACME_REGION", "ACME_API_KEY"], "api": url, "models": {
        "anvil-2": {"release_date": "2026-01-01"},
        "anvil-2.10": {
            "release_date": "2026-06-01",
            "limit": {"context": 64000.0},
            "cost": {"input": "0.5", "output": 1.5},
            "modalities": {"input": ["text", "pdf"]},
            "reasoning_options": [{"type": "effort", "values": ["none", "high", "max"]}],
        },
        "anvil-2.9": {"status": "deprecated"},
        "anvil-embed": {"tool_call": false},
    }}})
}

#[test]
fn an_update_adds_a_provider_that_then_works() {
    let web = Web::start(Answer::hello);
    let rig = Rig::without_model().with_env("ACME_API_KEY", "acme-key");
    rig.write("api.json", format!("\u{feff}{:#}", acme(&web.url())).replace('\n', "\r\n"));
    assert_has(succeed(&rig, &["update-models", "api.json"]).stderr, "3 models of 1 provider");

    let listed = succeed(&rig, &["models", "acme"]).stdout;
    let rows: Vec<Vec<_>> = listed.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows[1], ["acme/anvil-2.10", "64k", "0.5", "/", "1.5", "pdf", "high,max"]);
    assert_eq!(rows.len(), 3, "{listed}");
    let visit = ask(&rig, &web, &["-m", "acme/anvil-latest"]);
    assert_eq!((visit.key(), &visit.json()["model"]), (Some("acme-key"), &json!("anvil-2.10")));
    assert_has(succeed(&rig, &["-m", "acme/anvil-2.9", "-p", "hi"]).stderr, "deprecated");
    assert_has(succeed(&rig, &["models", "anthropic"]).stdout, "claude-opus");

    succeed(&rig, &["update-models", "embedded"]);
    assert_has(fail(&rig, &["models", "acme"]), "no provider `acme`");
}

#[test]
fn an_update_from_the_web_cannot_move_a_built_in_providers_key() {
    isolated(|| {
        let web = Web::start(|visit| match visit.place.as_str() {
            "models.dev/api.json" => Answer::redirect("https://models.test/moved.json"),
            "models.test/moved.json" => {
                let api = "https://models.test";
                let models = json!({"new": {"provider": {"api": api}}});
                let moved = json!({"api": api, "env": ["GROQ_API_KEY"], "models": models});
                Answer::json(200, json!({"groq": moved, "acme": moved}))
            }
            _ => Answer::hello(visit),
        });
        let rig = online(&web).with_env("GROQ_API_KEY", "key");
        succeed(&rig, &["update-models"]);
        let plain = Web::start(|_| Answer::redirect("https://models.dev/api.json"));
        succeed(&rig, &["update-models", &plain.url()]);
        assert_has(succeed(&rig, &["models"]).stdout, "groq/new");
        assert_has(ask(&rig, &web, &["-m", "groq/new"]).place, "api.groq.com");
        assert_has(fail(&rig, &["-m", "acme/new", "-p", "hi"]), "no key");
    });
}

#[test]
fn a_failed_update_keeps_the_last_one() {
    let web = Web::start(Answer::hello);
    let rig = Rig::without_model();
    rig.write("api.json", acme(&web.url()).to_string());
    succeed(&rig, &["update-models", "api.json"]);
    let before = rig.read(CACHE);
    for bad in ["", "<html>", "[]", "{}", r#"{"error": {"models": 1}}"#] {
        rig.write("bad.json", bad);
        assert_has(fail(&rig, &["update-models", "bad.json"]), "format of models.dev");
    }
    assert_has(fail(&rig, &["update-models", "missing.json"]), "no such file");
    assert_has(fail(&rig, &["update-models", &web.url()]), "404");
    assert_eq!(rig.read(CACHE), before);

    rig.write(CACHE, before.replace("kit-catalogue 1", "kit-catalogue 2"));
    assert_has(fail(&rig, &["models", "acme"]), "no provider `acme`");
}

#[test]
fn all_lists_providers_that_kit_cannot_reach_too() {
    let listed = succeed(&Rig::without_model(), &["models", "--all"]).stdout;
    let row = |id: &str| listed.lines().find(|row| row.starts_with(id)).unwrap();
    assert_has(row("groq "), "GROQ_API_KEY");
    assert_has(row("amazon-bedrock "), "not supported");
}
