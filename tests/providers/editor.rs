//! Signing in and choosing models over ACP.

use std::os::unix::fs::PermissionsExt;

use super::sign_in::{come_back, query_in};
use super::web::{Answer, Web};
use super::{isolated, online, stored};
use crate::support::{Reply, Rig, Value, assert_has, eventually, json};

const AUTH_REQUIRED: i32 = -32000;
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn option<'a>(reply: &'a Value, id: &str) -> &'a Value {
    let options = reply["configOptions"].as_array().unwrap();
    options.iter().find(|option| option["id"] == id).unwrap_or(&Value::Null)
}

fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn a_terminal_login_reaches_a_session_that_is_already_open() {
    isolated(|| {
        let web = Web::start(Answer::hello);
        let rig = online(&web);
        let mut session = rig.session(&[]);
        assert_eq!(session.prompt("hi").reply.unwrap_err()["code"], AUTH_REQUIRED);
        let check = json!({"methodId": "configured"});
        assert!(session.client.request("authenticate", check.clone()).is_err());

        assert_eq!(rig.run_with_input(&["acp", "--login"], "groq\nthe-key\n").code, Some(0));
        session.client.request("authenticate", check).unwrap();
        assert_eq!(session.prompt("hi").text(), "Hello");
        assert_eq!(web.asked().key(), Some("the-key"));

        session.client.request("logout", json!({})).unwrap();
        assert_eq!(session.prompt("hi").reply.unwrap_err()["code"], AUTH_REQUIRED);
    });
}

#[test]
fn authenticate_opens_the_browser() {
    isolated(|| {
        let rig = online(&Web::start(|_| Answer::json(200, json!({"key": "granted"}))));
        let browser = rig.write("~/bin/xdg-open", "#!/bin/sh\necho \"$1\" > ~/opened\n");
        std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
        let rig = rig.with_env("PATH", browser.parent().unwrap().to_str().unwrap());
        let mut client = rig.client(&[]);
        let request = client.send("authenticate", json!({"methodId": "openrouter"}));
        let opened = || std::fs::read_to_string(rig.path("~/opened")).unwrap_or_default();
        eventually("the browser opens", || opened().ends_with('\n'));
        come_back(&query_in(&opened()).unwrap()["callback_url"], "code=c");
        client.reply_to(request).unwrap();
        assert_eq!(stored(&rig)["providers"]["openrouter"]["api_key"], "granted");
    });
}

#[test]
fn the_options_list_usable_models_and_each_ones_thinking_levels() {
    isolated(|| {
        let web = Web::start(Answer::hello);
        let rig = online(&web).with_env("OPENAI_API_KEY", "key").with_env("GROQ_API_KEY", "key");
        let rig = rig.with_env("GITHUB_TOKEN", "for-git");
        let mut session = rig.session(&[]);
        assert_eq!(each(&option(&session.opened, "model")["options"], "name"), ["openai", "groq"]);

        assert!(session.set_option("model", "anthropic/claude-opus-latest").is_err());
        let reply = session.set_option("model", "openai/gpt-4.1").unwrap();
        assert!(option(&reply, "thinking_level").is_null());
        let reply = session.set_option("model", "groq/openai/gpt-oss-20b").unwrap();
        let levels = each(&option(&reply, "thinking_level")["options"], "value");
        assert_eq!(levels, ["default", "low", "medium", "high", "off"]);
        assert_eq!(option(&reply, "thinking_level")["currentValue"], "default");
        let reply = session.set_option("thinking_level", "none").unwrap();
        assert_eq!(option(&reply, "thinking_level")["currentValue"], "off");
        let reply = session.set_option("thinking_level", "max").unwrap();
        assert_eq!(option(&reply, "thinking_level")["currentValue"], "high");
        session.prompt("hi");
        assert_eq!(web.asked().json()["reasoning_effort"], "high");

        session.client.hang_up();
        rig.write("~/.config/kit/preferences.yml", "");
        let resumed = rig.load(&session.id, &[]);
        assert_eq!(option(&resumed.opened, "model")["currentValue"], "groq/openai/gpt-oss-20b");
    });
}

/// The scripted model cannot see, and `custom/helper` answers "Hello" to everything.
fn with_helper(setting: &str) -> (Rig, Web) {
    let (rig, helper) = (Rig::new(), Web::start(Answer::hello));
    let models = json!({"custom": {"attachment": false}, "helper": {"baseUrl": helper.url()}});
    rig.write("~/.kit.json", json!({"customModels": models, setting: "custom/helper"}).to_string());
    (rig, helper)
}

#[test]
fn the_vision_model_describes_an_image_for_a_model_that_cannot_see() {
    let (rig, helper) = with_helper("vision-model");
    let mut session = rig.session(&[]);
    rig.model.say([Reply::text("A pixel.")]);
    let pending =
        session.begin_with(json!([{"type": "image", "mimeType": "image/png", "data": PIXEL}]));
    assert_eq!(session.finish(pending).stop_reason(), "end_turn");
    assert_has(helper.asked().body, "data:image/png");
    assert_eq!(helper.asked().key(), None);
    let request = rig.model.last_request();
    assert!(request.mentions("Hello") && !request.mentions("data:image"));
}

#[test]
fn the_utility_model_writes_the_title() {
    let (rig, helper) = with_helper("utility-model");
    let mut session = rig.session(&[]);
    session.converse("mend the parser", [Reply::text("Done.")]);
    session.wait_for_update(|update| update["title"] == "Hello");
    assert_has(helper.asked().body, "mend the parser");
    assert_eq!(rig.model.requests().len(), 1);
}
