//! The ways in which servers and weak models stray from the documentation.

use std::cell::RefCell;

use conformance::Reply;
use conformance::testing::seeded_cases;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::Direct;
use crate::model::FailureKind;

fn stream(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let choices = deltas.into_iter().map(|delta| json!({"delta": delta}));
    let choices = choices.chain([json!({"finish_reason": "stop"})]);
    Reply::raw(
        200,
        choices.map(|it| format!("data: {}\n\n", json!({"choices": [it]}))).collect::<String>(),
    )
}

fn piece(
    index: Option<u64>,
    id: Option<&str>,
    name: Option<&str>,
    arguments: impl Into<Value>,
) -> Value {
    let function = json!({"name": name, "arguments": arguments.into()});
    json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
}

#[test]
fn calls_are_told_apart_however_they_are_numbered() {
    let (zero, one, x, y) = (Some(0), Some(1), Some("x"), Some("y"));
    let (a, b) = (Some("a"), Some("b"));
    let (whole, start, end, other) = (r#"{"n":1}"#, r#"{"n""#, ":1}", r#"{"n":2}"#);
    let cases = [
        ("no index", vec![(None, x, a, start), (None, None, None, end), (None, y, b, other)]),
        ("no id", vec![(zero, None, a, start), (one, None, b, other), (zero, None, None, end)]),
        ("neither", vec![(None, None, a, whole), (None, None, b, other)]),
        ("one index", vec![(zero, x, a, whole), (zero, y, b, ""), (zero, None, None, other)]),
        ("one id", vec![(zero, x, a, whole), (one, x, b, other)]),
        ("late name", vec![(zero, x, None, start), (zero, None, a, end), (one, y, b, other)]),
        ("repeated name", vec![(zero, x, a, start), (zero, x, a, end), (one, y, b, other)]),
        ("new ids", vec![(zero, x, a, start), (zero, y, Some(""), end), (one, None, b, other)]),
        ("sent twice", vec![(zero, x, a, whole), (zero, x, a, whole), (one, y, b, other)]),
    ];
    let mut direct = Direct::new("chat");
    for (case, pieces) in cases {
        let deltas = pieces.into_iter().map(|(index, id, name, text)| piece(index, id, name, text));
        let message = direct.receive(stream(deltas)).unwrap().message;
        let calls: Vec<_> = message.calls().map(|c| format!("{}{}", c.name, c.arguments)).collect();
        assert_eq!(calls, [r#"a{"n":1}"#, r#"b{"n":2}"#], "{case}");
        assert!(message.calls().all(|call| !call.id.is_empty()), "{case}");
    }
}

#[test]
fn arguments_end_up_an_object_or_a_fault() {
    let cases = [
        (json!({"n": 1}), Some(json!({"n": 1}))),
        (json!(""), Some(json!({}))),
        (json!(r#""{\"n\":1}""#), Some(json!({"n": 1}))),
        (json!(r#"{"n":"\ud83e"}"#), Some(json!({"n": "\u{fffd}"}))),
        (json!("[1]"), None),
        (json!("{n: 1}"), None),
        (json!("[".repeat(10_000)), None),
    ];
    let mut direct = Direct::new("chat");
    for (sent, expected) in cases {
        let reply = direct.receive(stream([piece(None, None, Some("a"), sent)])).unwrap();
        let call = reply.message.calls().next().unwrap();
        assert_eq!(call.fault.is_some(), expected.is_none());
        assert_eq!(call.arguments, expected.unwrap_or(json!({})));
    }
}

#[test]
fn only_a_reply_that_is_nothing_but_a_known_call_is_taken_for_one() {
    let call = r#"{"name": "read", "arguments": {"path": "it's True", "all": true}}"#;
    let python = r#"{'type': 'function', 'function': {'name': 'read', 'parameters': {'path': "it's True", 'all': True}}}"#;
    let mut direct = Direct::new("chat");
    let letters = |text: &str| Reply::chunks(text.chars());
    let calls = [
        python.into(),
        format!("<tool_call>\n{call}\n</tool_call>"),
        format!("\n```json\n{call}\n```\n"),
        format!("<think>So.</think>\n{call}"),
    ];
    for text in calls {
        let message = direct.receive(letters(&text)).unwrap().message;
        let arguments: Vec<_> = message.calls().map(|call| &call.arguments).collect();
        assert_eq!(arguments, [&json!({"path": "it's True", "all": true})], "{text}");
        assert_eq!(message.text() + &direct.heard.text, "");
    }
    let answers = [
        format!("Try {call}"),
        format!("{call} would do it."),
        call.replace("read", "launch"),
        r#"{"name": "read", "description": "Reads.", "parameters": {}}"#.into(),
        r#"{"name": "read"}"#.into(),
    ];
    for text in answers {
        assert_eq!(direct.receive(letters(&text)).unwrap().message.calls().count(), 0, "{text}");
        assert_eq!(direct.heard.text, text);
    }
}

#[test]
fn an_answer_does_not_depend_on_how_it_is_split() {
    let bits = ["<think>", "</think>", "<", "{\"name\"", "```", " ", "\n", "語", "a", "}"];
    let texts = prop::collection::vec(prop::sample::select(bits.to_vec()), 0..8);
    let direct = RefCell::new(Direct::new("chat"));
    let check = |bits: Vec<&str>| {
        let (direct, text) = (&mut direct.borrow_mut(), bits.concat());
        let whole = direct.receive(Reply::text(&text)).unwrap().message;
        let split = direct.receive(Reply::chunks(text.chars())).unwrap().message;
        prop_assert_eq!(json!(whole), json!(split));
        prop_assert_eq!(&direct.heard.text, &split.text());
        prop_assert!(text.trim_start().starts_with("<think>") || split.text() == text);
        Ok(())
    };
    TestRunner::new(seeded_cases(150)).run(&texts, check).unwrap();
}

#[test]
fn an_overflow_is_known_in_each_providers_words() {
    let cases = [
        ("prompt is too long: 213462 tokens > 200000 maximum", Some(200_000)),
        (
            "This model's maximum context length is 8192 tokens. However, you requested 9000",
            Some(8192),
        ),
        ("request (1163 tokens) exceeds the available context size (1024 tokens)", Some(1024)),
        ("The input token count (9) exceeds the maximum number of tokens allowed (8)", Some(8)),
        ("Your input exceeds the context window of this model", None),
        ("the input length exceeds the context length", None),
    ];
    let mut direct = Direct::new("chat");
    for (words, context) in cases {
        for reply in [Reply::error(400, words), Reply::default().failing(words)] {
            let kind = direct.receive(reply).unwrap_err().kind;
            assert_eq!(kind, FailureKind::Overflow { context }, "{words}");
        }
    }
    let limited = Reply::error(429, "Rate limit: the request exceeds the limit of 6000 a minute");
    assert_eq!(direct.receive(limited).unwrap_err().kind, FailureKind::Unavailable);
}

#[test]
fn a_whole_call_survives_prose_that_the_server_cannot_parse() {
    for wire in ["chat", "responses", "anthropic"] {
        let mut direct = Direct::new(wire);
        let mut rambling = |arguments| {
            let call = Reply::default().and_raw_call("read", arguments);
            direct.receive(call.failing("Failed to parse input at pos 70: The file says"))
        };
        let message = rambling(r#"{"path":"a"}"#).unwrap().message;
        let calls: Vec<_> = message.calls().map(|call| &call.arguments).collect();
        assert_eq!(calls, [&json!({"path": "a"})], "{wire}");
        assert!(rambling(r#"{"path":"#).is_err(), "{wire}");
    }
}
