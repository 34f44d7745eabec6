//! Whatever a history or a tool's schema holds, the request is valid.

use std::cell::RefCell;
use std::sync::Arc;

use conformance::Reply;
use conformance::testing::{assert_has, seeded_cases};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::json;

use super::{Direct, tool, user};
use crate::model::{Assistant, Block, BlockContent, Media, Message, Part, ToolCall, ToolResult};

conformance::on_every_wire!(
    any_history_is_valid_and_only_grows,
    any_text_arrives_as_it_was_written,
    foreign_schemas_are_reshaped_and_a_hopeless_one_is_left_out,
    a_schema_that_the_provider_refuses_costs_only_its_tool,
);

fn parts() -> impl Strategy<Value = Vec<Part>> {
    let media =
        |mime: &str| Part::Media(Media { mime: mime.into(), data: "AAAA".into(), name: None });
    let texts = ["", " \n", "words"].map(|text| Part::Text(text.into()));
    let media = ["image/png", "image/gif", "application/pdf", "audio/wav"].map(media);
    prop::collection::vec(select([texts.as_slice(), &media].concat()), 1..4)
}

/// A user's message, or another model's reply with the results of its calls.
fn step() -> impl Strategy<Value = Vec<Message>> {
    let reply = (prop::collection::vec(0..4u8, 0..5), parts(), any::<bool>());
    let reply = reply.prop_map(|(kinds, parts, failed)| {
        let native =
            json!({"signature": "foreign", "thoughtSignature": "foreign", "id": "x_reasoned"});
        let content = |kind| match kind {
            0 => BlockContent::Text("\n".into()),
            1 => BlockContent::Text("words".into()),
            2 => BlockContent::Thought("foreign".into()),
            _ => BlockContent::Call(ToolCall {
                id: crate::model::new_call_id(),
                name: "read".into(),
                arguments: json!({}),
                fault: None,
            }),
        };
        let block = |kind| Block { content: content(kind), native: Some(native.clone()) };
        let blocks = kinds.into_iter().map(block).collect();
        let reply = Arc::new(Assistant { model: "other/model".into(), blocks });
        let results = reply.calls().map(|call| {
            let parts = [parts.as_slice(), &[Part::Text("result".into())]].concat();
            let result =
                ToolResult { call_id: call.id.clone(), tool: "read".into(), parts, failed };
            Message::Result(result.into())
        });
        [Message::Assistant(reply.clone())].into_iter().chain(results).collect()
    });
    prop_oneof![parts().prop_map(|parts| vec![Message::User(parts.into())]), reply]
}

fn any_history_is_valid_and_only_grows(wire: &str) {
    let direct = RefCell::new(Direct::new(wire));
    direct.borrow().server.otherwise(|_| Reply::text("Fine.").thinking("Hm."));
    let check = |(steps, takes_all): (Vec<Vec<Message>>, bool)| {
        let direct = &mut *direct.borrow_mut();
        let info = &mut direct.model.info;
        (info.takes_images, info.takes_pdf, info.takes_audio) = (takes_all, takes_all, takes_all);
        let mut messages = steps.concat();
        let mut before = String::new();
        for _ in 0..2 {
            let count = direct.server.requests().len();
            let reply = direct.send(&messages).unwrap();
            let request = direct.server.last_request();
            prop_assert_eq!(direct.server.requests().len(), count + 1);
            prop_assert!(takes_all || request.media().is_empty());

            let sent: String = request.messages().iter().map(ToString::to_string).collect();
            let sent = sent.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
            prop_assert!(sent.starts_with(&before) && !sent.contains("foreign"), "{sent}");
            before = sent;
            messages.extend([Message::Assistant(reply.message.into()), user("more")]);
        }
        Ok(())
    };
    let histories = (prop::collection::vec(step(), 0..6), any::<bool>());
    TestRunner::new(seeded_cases(32)).run(&histories, check).unwrap();
}

fn any_text_arrives_as_it_was_written(wire: &str) {
    let direct = RefCell::new(Direct::new(wire));
    direct.borrow().server.otherwise(|_| Reply::text("Fine."));
    let check = |text: String| {
        let arguments = json!({&text: [text, null, {}, [], -1.5, true]});
        let call = ToolCall { id: "a".into(), name: "read".into(), arguments, fault: None };
        let parts = vec![Part::Text(text.clone())];
        let result = ToolResult { call_id: "a".into(), tool: "read".into(), parts, failed: false };
        let blocks = vec![Block { content: BlockContent::Call(call.clone()), native: None }];
        let reply = Assistant { model: "other/model".into(), blocks };
        let direct = &mut *direct.borrow_mut();
        let messages =
            [user(&text), Message::Assistant(reply.into()), Message::Result(result.into())];
        direct.send(&messages).unwrap();

        let request = direct.server.last_request();
        prop_assert_eq!([request.texts("user"), request.tool_results()], [[&*text], [&*text]]);
        let place = match wire {
            "responses" => "/input/1/arguments",
            "anthropic" => "/messages/1/content/0/input",
            "gemini" => "/contents/1/parts/0/functionCall/args",
            _ => "/messages/2/tool_calls/0/function/arguments",
        };
        let sent = request.body.pointer(place).unwrap();
        let sent = sent.as_str().map_or(sent.clone(), |encoded| encoded.parse().unwrap());
        prop_assert_eq!(sent, call.arguments);
        Ok(())
    };
    let texts = r#"x([\x00-\x23\\\[\]\x7f-\xa2語🦀]|[a-z]{1,20}){0,24}"#;
    TestRunner::new(seeded_cases(48)).run(&texts, check).unwrap();
}

fn foreign_schemas_are_reshaped_and_a_hopeless_one_is_left_out(wire: &str) {
    let kind =
        |name: &str| json!({"properties": {"kind": {"const": name}, name: {"type": "array"}}});
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}});
    let mut direct = Direct::new(wire);
    direct.tools = vec![
        tool("bare", json!({})),
        tool("union", json!({"anyOf": [kind("a"), kind("b")]})),
        tool("circular", json!({"$ref": "#/$defs/node", "$defs": {"node": node}})),
        tool("endless", json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}]})),
        tool("hopeless", json!({"type": "string"})),
    ];
    direct.receive(Reply::text("Fine.")).unwrap();
    assert_has(&direct.heard.notices, "endless is left out: its schema refers to itself");
    assert_has(&direct.heard.notices, "hopeless is left out: its input is not an object");

    let request = direct.server.last_request();
    assert_eq!(request.tool_names(), ["bare", "union", "circular"]);
    let properties = |at: usize| request.tools()[at].1["properties"].clone();
    assert_eq!(properties(1)["b"], json!({"type": "array", "items": {}}));
    assert_eq!(properties(1)["kind"]["anyOf"].as_array().unwrap().len(), 2);
    assert_eq!(properties(2)["next"]["$ref"].is_null(), wire == "ollama");
}

fn a_schema_that_the_provider_refuses_costs_only_its_tool(wire: &str) {
    let complaint = match wire {
        "anthropic" => "tools.1.custom.input_schema: JSON schema is invalid",
        "gemini" => "tools[0].function_declarations[1].parameters: bad",
        _ => "Invalid schema for function 'odd'",
    };
    let mut direct = Direct::new(wire);
    direct.tools.push(tool("odd", json!({})));
    direct.server.say([Reply::error(400, complaint), Reply::text("1"), Reply::text("2")]);
    let reply = direct.send(&[user("a")]).unwrap();
    assert_has(&direct.heard.notices, "without the tool odd");

    direct.send(&[user("a"), Message::Assistant(reply.message.into()), user("b")]).unwrap();
    assert_eq!(direct.server.last_request().tool_names(), ["read"]);
}
