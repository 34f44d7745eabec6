use std::sync::Arc;

use conformance::testing::seeded_cases;
use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use super::cache_path;
use super::import::import;
use crate::base::{Environment, files};
use crate::config::Config;
use crate::model::providers::Models;
use crate::protocol::Launch;

/// The models of a user who has a key for Groq, and whose copy of the catalogue is `cache`.
fn models_with(cache: Option<String>) -> (Models, TempDir) {
    let home = TempDir::new().unwrap();
    let env =
        Environment::from_iter([("HOME", home.path().to_str().unwrap()), ("GROQ_API_KEY", "key")]);
    if let Some(cache) = cache {
        files::write_private(&cache_path(&env), cache).unwrap();
    }
    let config = Config::load(&Launch { env, ..Launch::default() }).unwrap();
    (Models::new(Arc::new(config)), home)
}

#[test]
fn every_featured_provider_has_a_known_default_model() {
    let (models, _home) = models_with(None);
    for provider in models.accounts().providers().iter().filter(|provider| provider.featured) {
        let info = models.describe(&models.default_model(&provider.id).unwrap()).unwrap();
        assert!(info.max_output.is_some() && !info.prices.is_empty(), "{info:?}");
    }
}

#[test]
fn aliases_mean_the_highest_undated_version() {
    let (models, _home) = models_with(None);
    let name = |id| models.describe(id).unwrap().name;
    assert_eq!(name("anthropic/claude-opus-4-latest"), "claude-opus-4-8");
    assert_eq!(name("anthropic/claude-haiku-4-5-latest"), "claude-haiku-4-5");
    assert_eq!(name("google/gemini-flash-latest"), "gemini-flash-latest");
    assert_eq!(name("anthropic/claude-unheard-of-latest"), "claude-unheard-of-latest");
}

proptest! {
    #![proptest_config(seeded_cases(48))]

    #[test]
    fn a_model_reads_back_as_it_was_imported(
        name in "[!-~]{1,30}", label in "(?s).{0,80}", context in 1..1u64 << 40, cents in 0..100_000u32,
    ) {
        let dollars = f64::from(cents) / 100.0;
        let tier = json!({"input": 9, "output": 8, "tier": {"size": context}});
        let cost = json!({"input": dollars, "output": 1, "cache_read": 0.1, "tiers": [tier]});
        let model = json!({"name": label, "limit": {"context": context}, "cost": cost});
        let source = json!({"acme": {"api": "https://models.test", "models": {&name: model}}});
        let (models, _home) = models_with(Some(import(&source.to_string()).unwrap().text));

        let info = models.describe(&format!("acme/{name}")).unwrap();
        prop_assert_eq!(info.context, context);
        prop_assert!(!info.label.contains(char::is_control));
        let prices: Vec<_> = info.prices.iter().map(|it| (it.above, it.input, it.cache_read, it.cache_write)).collect();
        prop_assert_eq!(prices, [(0, dollars, 0.1, dollars), (context, 9.0, 9.0, 9.0)]);
    }

    #[test]
    fn a_damaged_cache_leaves_the_built_in_models(
        index_bytes in 0..200usize, rest in "(groq|\t|\n|[0-9]{1,21}|é|x){0,60}",
    ) {
        let cache = format!("kit-catalogue 1 {index_bytes}\ngroq\tGroq\t\t\t\t{rest}");
        let (models, _home) = models_with(Some(cache));
        let usable = models.usable();
        prop_assert!(usable.iter().any(|model| model.name == "openai/gpt-oss-120b"));
    }
}
