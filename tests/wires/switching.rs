use super::{WIRES, read, rig};
use crate::support::{KEY, Reply, Rig, ScriptedModel, assert_has, json};

/// Adds `custom/WIRE` for each wire, all on `server`.
fn add_models(rig: &Rig, server: &ScriptedModel) {
    let model = |wire| {
        let cost = json!({"input": 0.001, "output": 0.01});
        (wire, json!({"baseUrl": server.url(), "apiKey": "key-two", "wireApi": wire, "cost": cost}))
    };
    let models: serde_json::Value = WIRES.into_iter().map(model).collect();
    rig.write("~/.kit.json", json!({"customModels": models}).to_string());
}

#[test]
fn a_session_moves_through_every_wire_and_each_model_gets_only_its_own_reasoning() {
    let rig = rig("chat");
    add_models(&rig, &rig.model);
    let mut session = rig.session(&[]);
    for (step, wire) in WIRES.iter().chain(WIRES.iter().rev()).enumerate() {
        session.set_option("model", &format!("custom/{wire}")).unwrap();
        session.converse("go", [read("a.txt").thinking(wire), Reply::text("Done.")]);
        let request = rig.model.last_request();
        assert_eq!(request.tool_results().len(), step + 1);
        let thoughts = request.thoughts();
        assert!(!thoughts.is_empty() && thoughts.iter().all(|it| it == wire), "{thoughts:?}");
    }
    assert_eq!(rig.model.requests().len(), 20);
}

#[test]
fn a_fallback_takes_over_visibly_in_mid_turn_with_its_own_key() {
    let (rig, spare) = (rig("anthropic"), ScriptedModel::start().unwrap());
    add_models(&rig, &spare);
    rig.model.say([read("a.txt").thinking("Signed.")]);
    rig.model.otherwise(|_| Reply::error(503, "Down"));
    spare.say([Reply::text("Apple.")]);
    let run = rig.run(&["--fallback-models", "custom/gemini", "--max-retries", "1", "-p", "go"]);
    assert_eq!((run.code, run.stdout.trim()), (Some(0), "Apple."), "{run:?}");
    assert_has(&run.stderr, "Switching to custom/gemini");

    let request = spare.last_request();
    assert_has(&request.tool_results()[0], "apple");
    assert!(request.thoughts().is_empty() && !format!("{request:?}").contains(KEY));
}

#[test]
fn a_refused_key_is_no_ground_for_a_fallback() {
    let (rig, spare) = (rig("chat"), ScriptedModel::start().unwrap());
    add_models(&rig, &spare);
    rig.model.say([Reply::error(401, "Bad key")]);
    assert_eq!(rig.run(&["--fallback-models", "custom/chat", "-p", "go"]).code, Some(1));
    assert!(spare.requests().is_empty());
}

#[test]
fn cost_follows_the_models_prices() {
    let rig = rig("chat");
    add_models(&rig, &rig.model);
    let mut session = rig.session(&[]);
    session.set_option("model", "custom/responses").unwrap();
    let turn = session.converse("go", [Reply::text("Hi.").usage(2000, 100)]);
    let cost = turn.updates("usage_update").last().unwrap()["cost"]["amount"].as_f64().unwrap();
    assert!((cost - 0.003).abs() < 1e-9, "{cost}");
}

conformance::on_every_wire!(refused_reasoning_is_left_out_for_good);

fn refused_reasoning_is_left_out_for_good(wire: &str) {
    let rig = rig(wire);
    let mut session = rig.session(&[]);
    session.converse("one", [read("a.txt").thinking("Old."), Reply::text("1")]);
    let refusal = Reply::error(400, "Invalid `signature` in `thinking` block");
    session.converse("two", [refusal, Reply::text("2").thinking("New.")]);
    session.client.hang_up();

    rig.load(&session.id, &[]).converse("three", [Reply::text("3")]);
    assert_eq!(rig.model.last_request().thoughts(), ["New."]);
}

#[test]
fn a_server_that_demands_reasoning_on_every_reply_gets_it() {
    let rig = rig("chat");
    rig.model.otherwise(|request| {
        match request.thoughts().len() < request.texts("assistant").len() {
            true => Reply::error(400, "Missing `reasoning_content` field in the assistant message"),
            false => Reply::text("Fine."),
        }
    });
    let mut session = rig.session(&[]);
    for text in ["one", "two", "three"] {
        session.converse(text, []);
    }
    assert_eq!(rig.model.requests().len(), 4);
}
