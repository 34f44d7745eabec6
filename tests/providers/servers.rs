use super::web::{Answer, Web};
use super::{ask, fail, isolated, succeed};
use crate::support::{Rig, Value, assert_has, json};

fn serving(port: u16, path: &'static str, models: Value) -> Web {
    Web::at_port(port, move |visit| match visit.path == path {
        true => Answer::json(200, json!({"data": models})),
        false => Answer::hello(visit),
    })
}

fn ollama(port: u16) -> Web {
    Web::at_port(port, |visit| match visit.path.as_str() {
        "/api/tags" => Answer::json(200, json!({"models": [{"name": "embed"}, {"name": "coder"}]})),
        "/api/show" => {
            let can = if visit.json()["model"] == "coder" { "tools" } else { "embedding" };
            let facts = json!({"qwen3.context_length": 40960});
            Answer::json(200, json!({"capabilities": [can], "model_info": facts}))
        }
        _ => Answer::hello(visit),
    })
}

#[test]
fn a_running_llama_server_is_found() {
    isolated(|| {
        let model = json!({"id": "tiny", "owned_by": "llamacpp", "meta": {"n_ctx": 4096}});
        let server = serving(8080, "/v1/models", json!([model]));
        let run =
            succeed(&Rig::without_model().with_env("LLAMA_API_KEY", "its-key"), &["-p", "hi"]);
        assert_eq!((server.visits()[0].key(), server.asked().key()), (None, Some("its-key")));
        assert_has(&run.stderr, "llamacpp/tiny");
        assert_has(&run.stderr, "only 4096 tokens");
        assert_eq!(server.asked().json()["model"], "tiny");
    });
}

#[test]
fn ollama_is_asked_for_a_real_context_and_a_model_with_tools() {
    isolated(|| {
        let not_llama = serving(8080, "/v1/models", json!([{"id": "a-dev-server"}]));
        let (server, rig) = (ollama(11434), Rig::without_model());
        let body = ask(&rig, &server, &[]).json();
        assert_eq!(json!([body["model"], body["options"]["num_ctx"]]), json!(["coder", 40960]));
        assert_eq!(not_llama.visits().len(), 1);
        assert_has(fail(&rig, &["-m", "ollama/embed", "-p", "hi"]), "cannot call tools");
    });
}

#[test]
fn ollama_follows_its_own_variables() {
    let server = ollama(0);
    for host in [server.url(), format!("localhost:{}", server.port), format!(":{}", server.port)] {
        let rig = Rig::without_model().with_env("OLLAMA_HOST", &host);
        let rig = rig.with_env("OLLAMA_CONTEXT_LENGTH", "16384");
        let body = ask(&rig, &server, &["-m", "ollama/coder"]).json();
        assert_eq!(body["options"]["num_ctx"], 16384);
    }
}

#[test]
fn lm_studios_loaded_model_comes_first() {
    isolated(|| {
        let models = json!([
            {"id": "embed", "type": "embeddings", "state": "loaded"},
            {"id": "idle", "state": "not-loaded", "max_context_length": 128000},
            {"id": "ready", "state": "loaded", "max_context_length": 128000, "loaded_context_length": 32000},
        ]);
        let (server, rig) = (serving(1234, "/api/v0/models", models), Rig::without_model());
        assert_eq!(ask(&rig, &server, &[]).json()["model"], "ready");
        let listed = succeed(&rig, &["models"]).stdout;
        assert_has(&listed, "lmstudio/ready  32k");
        assert!(!listed.contains("embed"));
        assert_has(fail(&rig, &["models", "ollama"]), "Ollama does not answer");
    });
}

#[test]
fn a_given_address_keeps_kit_from_the_default_ones() {
    isolated(|| {
        let (server, rig) = (ollama(11434), Rig::new());
        assert_has(succeed(&rig, &["models"]).stdout, "custom/custom");
        assert!(rig.session(&[]).set_option("model", "ollama/coder").is_err());
        assert!(server.visits().is_empty());
    });
}

#[test]
fn a_window_smaller_than_configured_is_reported_and_obeyed() {
    let server = serving(0, "/v1/models", json!([{"id": "mine", "max_model_len": 16384}]));
    let rig = Rig::new();
    let model = json!({"baseUrl": server.url(), "limit": {"context": 128000}});
    rig.write("~/.kit.json", json!({"customModels": {"mine": model}}).to_string());
    let mut session = rig.session(&[]);
    session.set_option("model", "custom/mine").unwrap();
    assert_eq!(session.prompt("hi").updates("usage_update").last().unwrap()["size"], 16384);
    assert_has(session.everything().text(), "only 16384 tokens");
    session.prompt("again");
    assert_eq!(server.visits().iter().filter(|visit| visit.path == "/v1/models").count(), 1);
}
