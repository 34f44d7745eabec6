use super::web::{Answer, Web};
use super::{ask, fail, succeed};
use crate::support::{Rig, assert_has, json};

#[test]
fn a_custom_model_brings_its_address_key_and_prices() {
    let web = Web::start(Answer::hello);
    let rig = Rig::without_model();
    let model = json!({
        "baseUrl": web.url(),
        "apiKey": "its-key",
        "cost": {"input": 0.002, "output": 0.004},
        "limit": {"context": 128000, "output": 500},
        "params": {"topP": 0.5},
    });
    let tuned = json!({"custom/mine": {"temperature": 0.25, "maxTokens": 900}});
    rig.write(
        "~/.kit.json",
        json!({"customModels": {"mine": model}, "modelSettings": tuned}).to_string(),
    );
    assert_has(succeed(&rig, &["-p", "hi"]).stderr, "at most 500 tokens");
    let (visit, body) = (web.asked(), web.asked().json());
    assert_eq!(visit.key(), Some("its-key"));
    assert_eq!(
        json!([body["model"], body["temperature"], body["top_p"], body["max_tokens"]]),
        json!(["mine", 0.25, 0.5, 500])
    );
    assert_has(succeed(&rig, &["models", "custom"]).stdout, "custom/mine  128k     2 / 4");
}

#[test]
fn what_a_model_cannot_take_is_changed_and_reported() {
    let web = Web::start(Answer::hello);
    let rig = Rig::without_model().with_env("KIT_PROVIDER_URL", &web.url());
    let rig = rig.with_env("KIT_MODEL", "openai/gpt-6.2-sol");
    let said = succeed(&rig, &["--thinking-level", "minimal", "--temperature", "1", "-p", "hi"]);
    assert_has(&said.stderr, "using `low`");
    assert_has(&said.stderr, "takes no temperature");
    let body = web.asked().json();
    assert_eq!(json!([body["reasoning"]["effort"], body["temperature"]]), json!(["low", null]));
}

#[test]
fn settings_under_an_alias_reach_its_model() {
    let web = Web::start(Answer::hello);
    let rig = Rig::without_model();
    rig.write("~/.kit.yml", "modelSettings:\n  anthropic/claude-opus-4-latest: {maxTokens: 777}\n");
    let flags = ["--provider-url", &web.url(), "-m", "anthropic/claude-opus-4-8"];
    assert_eq!(ask(&rig, &web, &flags).json()["max_tokens"], 777);
}

#[test]
fn a_wrong_model_or_address_says_what_to_write() {
    let rig = Rig::without_model();
    let said = |flags: &[&str]| fail(&rig, &[flags, &["-p", "hi"]].concat());
    assert_has(said(&["-m", "antropic/x"]), "did you mean `anthropic`");
    assert_has(said(&["-m", "claude-opus-latest"]), "`anthropic/claude-opus-latest`");
    assert_has(said(&["-m", "custom/mine"]), "--provider-url");
    assert_has(said(&["-m", "openai/"]), "provider/name");
    assert_has(said(&["-m", "amazon-bedrock/x"]), "does not speak");
    assert_has(said(&["-m", "azure/x"]), "set AZURE_RESOURCE_NAME");
}

#[test]
fn a_server_that_imitates_openai_is_spoken_to_in_chat_completions() {
    let (web, rig) = (Web::start(Answer::hello), Rig::without_model());
    let path = |model| ask(&rig, &web, &["--provider-url", &web.url(), "-m", model]).path;
    assert_has(path("openai/my-own-model"), "/chat/completions");
    assert_has(path("openai/gpt-sol-latest"), "/responses");
}
