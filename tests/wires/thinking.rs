//! Turning thinking off, in each provider's words.

use crate::support::{Reply, Rig, Value, assert_has, json};

const FIELDS: [&str; 8] = [
    "/reasoning_effort",
    "/reasoning",
    "/thinking",
    "/enable_thinking",
    "/chat_template_kwargs",
    "/output_config",
    "/generationConfig/thinkingConfig",
    "/think",
];

fn flags<'a>(model: &'a str, url: &'a str, level: &'a str) -> [&'a str; 6] {
    ["--model", model, "--provider-url", url, "--thinking-level", level]
}

fn said_of_thinking(body: &Value) -> Value {
    let found =
        |field: &'static str| Some((field.rsplit('/').next()?, body.pointer(field)?.clone()));
    FIELDS.into_iter().filter_map(found).collect()
}

#[test]
fn off_is_sent_as_each_provider_documents() {
    let template = json!({"enable_thinking": false});
    let cases = [
        ("anthropic/claude-sonnet-5", json!({"thinking": {"type": "disabled"}})),
        ("openai/gpt-5.5", json!({"reasoning": {"effort": "none"}})),
        ("openai/gpt-4.1", json!({})),
        ("google/gemini-2.5-flash", json!({"thinkingConfig": {"thinkingBudget": 0}})),
        ("google/gemini-3.5-flash", json!({"thinkingConfig": {"thinkingLevel": "MINIMAL"}})),
        ("google/gemma-4-31b-it", json!({})),
        ("openrouter/openai/gpt-5.5", json!({"reasoning": {"effort": "none"}})),
        ("deepseek/deepseek-v4-pro", json!({"thinking": {"type": "disabled"}})),
        ("zai/glm-5", json!({"thinking": {"type": "disabled"}})),
        ("alibaba/qwen3.7-max", json!({"enable_thinking": false})),
        ("groq/openai/gpt-oss-120b", json!({"reasoning_effort": "low"})),
        ("llamacpp/any", json!({"chat_template_kwargs": template})),
        ("custom/any", json!({"reasoning_effort": "none", "chat_template_kwargs": template})),
        ("ollama/qwen3", json!({"think": false})),
        ("ollama/gpt-oss", json!({"think": "low"})),
    ];
    let rig = Rig::without_model();
    for (model, expected) in cases {
        rig.session(&flags(model, &rig.model.url(), "off")).converse("hi", [Reply::text("Hi.")]);
        assert_eq!(said_of_thinking(&rig.model.last_request().body), expected, "{model}");
    }
}

#[test]
fn default_leaves_thinking_to_the_model() {
    let rig = Rig::without_model().with_env("KIT_THINKING_LEVEL", "high");
    let mut session = rig.session(&flags("openai/gpt-5.5", &rig.model.url(), "default"));
    assert_eq!(session.converse("hi", [Reply::text("Hi.")]).text(), "Hi.");
    assert_eq!(said_of_thinking(&rig.model.last_request().body), json!({}));
}

#[test]
fn a_model_that_cannot_stop_thinking_gets_its_lowest_level_for_good() {
    let rig = Rig::without_model();
    let url = rig.model.url();
    let flags = flags("anthropic/claude-opus-5-6", &url, "none");
    let mut session = rig.session(&flags);
    let refusal = Reply::error(400, r#""thinking.type.disabled" is not supported for this model"#);
    let turn = session.converse("one", [refusal, Reply::text("1")]);
    assert_has(turn.text(), "as little thinking as it allows");
    session.client.hang_up();

    rig.load(&session.id, &flags).converse("two", [Reply::text("2")]);
    assert_eq!(rig.model.requests().len(), 3);
    assert_eq!(rig.model.last_request().body["output_config"], json!({"effort": "low"}));
}

#[test]
fn a_server_that_knows_no_such_option_still_answers() {
    for (complaint, requests) in [("Unknown parameter: reasoning_effort", 4), ("Bad request", 3)] {
        let rig = Rig::new();
        rig.model.otherwise(move |request| match request.body.get("reasoning_effort") {
            Some(_) => Reply::error(400, complaint),
            None => Reply::text("Fine."),
        });
        let mut session = rig.session(&["--thinking-level", "off"]);
        session.converse("one", []);
        session.converse("two", []);
        assert_eq!(rig.model.requests().len(), requests, "{complaint}");
    }
}
