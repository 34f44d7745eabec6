use std::sync::Arc;

use kit::config::Config;
use kit::model::providers::Models;
use kit::protocol::Launch;
use proptest::prelude::*;

use super::web::{Answer, Web};
use super::{ask, fail, isolated, online, succeed};
use crate::support::{Rig, Value, assert_has, json, seeded_cases};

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

fn models_of(rig: &Rig) -> Models {
    let launch = Launch { env: rig.env.iter().cloned().collect(), ..Launch::default() };
    Models::new(Arc::new(Config::load(&launch, None).unwrap()))
}

#[test]
fn every_featured_provider_has_a_known_default_model() {
    let models = models_of(&Rig::without_model());
    for provider in models.providers().iter().filter(|provider| provider.featured) {
        let info = models.describe(&models.default_model(&provider.id).unwrap()).unwrap();
        assert!(info.max_output.is_some() && !info.prices.is_empty(), "{info:?}");
    }
}

#[test]
fn aliases_mean_the_highest_undated_version() {
    let models = models_of(&Rig::without_model());
    let name = |id| models.describe(id).unwrap().name;
    assert_eq!(name("anthropic/claude-opus-4-latest"), "claude-opus-4-8");
    assert_eq!(name("anthropic/claude-haiku-4-5-latest"), "claude-haiku-4-5");
    assert_eq!(name("google/gemini-flash-latest"), "gemini-flash-latest");
    assert_eq!(name("anthropic/claude-unheard-of-latest"), "claude-unheard-of-latest");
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

proptest! {
    #![proptest_config(seeded_cases(48))]

    #[test]
    fn a_model_reads_back_as_it_was_imported(
        name in "[!-~]{1,30}", label in "(?s).{0,80}", context in 1..1u64 << 40, cents in 0..100_000u32,
    ) {
        let rig = Rig::without_model();
        let dollars = f64::from(cents) / 100.0;
        let tier = json!({"input": 9, "output": 8, "tier": {"size": context}});
        let cost = json!({"input": dollars, "output": 1, "cache_read": 0.1, "tiers": [tier]});
        let mut source = acme("https://models.test");
        source["acme"]["models"][&name] = json!({"name": label, "limit": {"context": context}, "cost": cost});
        rig.write("api.json", source.to_string());
        succeed(&rig, &["update-models", "api.json"]);

        let info = models_of(&rig).describe(&format!("acme/{name}")).unwrap();
        prop_assert_eq!(info.context, context);
        prop_assert!(!info.label.contains(char::is_control));
        let prices: Vec<_> = info.prices.iter().map(|it| (it.above, it.input, it.cache_read, it.cache_write)).collect();
        prop_assert_eq!(prices, [(0, dollars, 0.1, dollars), (context, 9.0, 9.0, 9.0)]);
    }

    #[test]
    fn a_damaged_cache_leaves_the_built_in_models(
        index_bytes in 0..200usize, rest in "(groq|\t|\n|[0-9]{1,21}|é|x){0,60}",
    ) {
        let rig = Rig::without_model().with_env("GROQ_API_KEY", "key");
        rig.write(CACHE, format!("kit-catalogue 1 {index_bytes}\ngroq\tGroq\t\t\t\t{rest}"));
        let usable = models_of(&rig).usable();
        prop_assert!(usable.iter().any(|model| model.name == "openai/gpt-oss-120b"));
    }
}
