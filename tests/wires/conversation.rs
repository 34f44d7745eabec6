use conformance::model::{Gate, Stop};

use super::{read, rig};
use crate::support::{KEY, Reply, Value, assert_has, json};

conformance::on_every_wire!(
    a_turn_has_thoughts_parallel_calls_and_an_answer,
    a_turn_works_without_streaming,
    the_first_words_come_before_the_reply_ends,
    a_burst_is_relayed_whole_in_few_updates,
    characters_survive_being_split_bytewise,
    tokens_are_counted_with_the_cached_ones,
    only_options_that_were_set_are_sent,
    the_output_limit_ends_the_turn,
    blank_replies_do_not_spoil_the_session,
    a_leading_think_block_is_a_thought,
    a_call_written_as_text_is_made,
    the_address_may_stop_before_the_version,
);

fn reads_two_files(wire: &str, flags: &[&str]) {
    let rig = rig(wire);
    let calls = read("a.txt").and_call("read", json!({"path": "b.txt"})).thinking("Look first.");
    let turn = rig.session(flags).converse("fruit?", [calls, Reply::chunks(["Two ", "fruits."])]);
    assert_eq!(turn.text(), "Two fruits.");
    assert_eq!(turn.chunks("agent_thought_chunk"), "Look first.");

    let request = rig.model.last_request();
    assert_has(&request.tool_results()[0], "apple");
    assert_has(&request.tool_results()[1], "banana");
    assert_eq!(request.thoughts(), ["Look first."]);
    assert!(request.tool_names().contains(&"read".into()) && !request.system().is_empty());
    let header = match wire {
        "anthropic" => "x-api-key",
        "gemini" => "x-goog-api-key",
        _ => "authorization",
    };
    assert!(request.headers[header].ends_with(KEY) && !request.path.contains(KEY));
    assert_eq!((rig.model.requests().len(), rig.model.connections()), (2, 1));
}

fn a_turn_has_thoughts_parallel_calls_and_an_answer(wire: &str) {
    reads_two_files(wire, &["--thinking-level", "high", "--temperature", "0.5"]);
}

fn a_turn_works_without_streaming(wire: &str) {
    reads_two_files(wire, &["--stream=false"]);
}

fn the_first_words_come_before_the_reply_ends(wire: &str) {
    let (rig, gate) = (rig(wire), Gate::default());
    rig.model.say([Reply::chunks(["One", " two"]).held_by(&gate)]);
    let mut session = rig.session(&[]);
    let pending = session.begin("count");
    session.wait_for_update(|update| update["content"]["text"].to_string().ends_with("two\""));
    gate.open();
    assert_eq!(session.finish(pending).text(), "One two");
}

fn a_burst_is_relayed_whole_in_few_updates(wire: &str) {
    let words: Vec<_> = (0..3000).map(|number| format!("w{number} ")).collect();
    let turn = rig(wire).session(&[]).converse("go", [Reply::chunks(&words)]);
    assert_eq!(turn.text(), words.concat());
    assert!(turn.updates("agent_message_chunk").len() < 100);
}

fn characters_survive_being_split_bytewise(wire: &str) {
    let turn = rig(wire).session(&[]).converse("go", [Reply::text("a語語🦀é").bytewise()]);
    assert_eq!(turn.text(), "a語語🦀é");
}

fn tokens_are_counted_with_the_cached_ones(wire: &str) {
    let rig = rig(wire);
    rig.model.say([Reply::text("Hi.").usage(900, 51).cached(600)]);
    let report: Value = serde_json::from_str(&rig.run(&["--json", "-p", "hi"]).stdout).unwrap();
    let counts = ["total_tokens", "output_tokens", "cache_read_tokens"];
    assert_eq!(counts.map(|count| report["usage"][count].clone()), [951, 51, 600]);
}

fn only_options_that_were_set_are_sent(wire: &str) {
    let rig = rig(wire);
    let sent = |flags: &[&str]| {
        rig.session(flags).converse("hi", [Reply::text("Hi.")]);
        let mut body = rig.model.last_request().body;
        body["tools"].take();
        body.to_string()
    };
    let plain = sent(&[]);
    for option in ["\"temperature\"", "\"top_p\"", "\"topP\"", "effort\"", "\"think\""] {
        assert!(!plain.contains(option), "{option} is in {plain}");
    }
    let tuned = sent(&["--temperature", "0.25", "--max-tokens", "777"]);
    assert_has(&tuned, "\"temperature\":0.25");
    assert_has(&tuned, ":777");
    let thinking = match wire {
        "gemini" => r#""thinkingLevel":"HIGH""#,
        "ollama" => r#""think":true"#,
        _ => r#"effort":"high""#,
    };
    assert_has(sent(&["--thinking-level", "high"]), thinking);
}

fn the_output_limit_ends_the_turn(wire: &str) {
    let rig = rig(wire);
    rig.model.otherwise(|_| Reply::text("One, two").stopped_by(Stop::Length));
    assert_eq!(rig.session(&[]).prompt("count").stop_reason(), "max_tokens");
}

fn blank_replies_do_not_spoil_the_session(wire: &str) {
    let rig = rig(wire);
    let mut session = rig.session(&[]);
    for blank in [Reply::text(""), Reply::text("\n"), Reply::default().thinking("Hm.")] {
        rig.model.otherwise(move |_| blank.clone());
        session.prompt("hello?");
    }
    assert_eq!(session.converse("again", [Reply::text("Here.")]).text(), "Here.");
    assert!(rig.model.requests().iter().all(|request| request.fault().is_none()));
}

fn a_leading_think_block_is_a_thought(wire: &str) {
    let rig = rig(wire);
    let mut session = rig.session(&[]);
    let turn = session.converse("a", [Reply::chunks(["<thi", "nk>h<m</th", "ink>\n\nHi"])]);
    assert_eq!((turn.chunks("agent_thought_chunk"), turn.text()), ("h<m".into(), "Hi".into()));

    let quoted = "```\n<think>hm</think>\n```";
    assert_eq!(session.converse("b", [Reply::text(quoted)]).text(), quoted);
}

fn a_call_written_as_text_is_made(wire: &str) {
    let rig = rig(wire);
    let written =
        Reply::chunks(["{\"na", "me\": \"read\", \"arguments\"", ": {\"path\": \"a.txt\"}}"]);
    let turn = rig.session(&[]).converse("go", [written, Reply::text("Done.")]);
    assert_eq!(turn.text(), "Done.");
    assert_has(&rig.model.last_request().tool_results()[0], "apple");
}

fn the_address_may_stop_before_the_version(wire: &str) {
    let rig = rig(wire);
    let origin = url::Url::parse(&rig.model.url()).unwrap().origin().ascii_serialization();
    let rig = rig.with_env("KIT_PROVIDER_URL", &origin);
    rig.session(&[]).converse("hi", [Reply::text("Hi.")]);
    let expected = match wire {
        "chat" => "/v1/chat/completions",
        "responses" => "/v1/responses",
        "anthropic" => "/v1/messages",
        "gemini" => "/v1beta/models/custom:streamGenerateContent?alt=sse",
        _ => "/api/chat",
    };
    assert_eq!(rig.model.last_request().path, expected);
}

#[test]
fn a_refusal_ends_the_turn_as_one() {
    for wire in ["chat", "responses", "anthropic", "gemini"] {
        let rig = rig(wire);
        rig.model.say([Reply::text("No.").stopped_by(Stop::Refusal)]);
        assert_eq!(rig.session(&[]).prompt("go").stop_reason(), "refusal", "{wire}");
    }
}

#[test]
fn ollama_is_told_the_window_and_not_to_cut() {
    let rig = rig("ollama").with_env("OLLAMA_CONTEXT_LENGTH", "20000");
    rig.session(&[]).converse("hi", [Reply::text("Hi.")]);
    let body = rig.model.last_request().body;
    assert_eq!(body["options"], json!({"num_ctx": 20000}));
    assert_eq!([&body["truncate"], &body["shift"]], [false, false]);
}

#[test]
fn anthropic_is_asked_to_cache_the_system_prompt_and_the_newest_turn() {
    let rig = rig("anthropic");
    let replies = [read("a.txt"), read("b.txt"), read("."), Reply::text("Done.")];
    rig.session(&[]).converse("go", replies);
    let request = rig.model.last_request();
    for block in [&request.body["system"][0], &request.messages()[6]["content"][0]] {
        assert_eq!(block["cache_control"], json!({"type": "ephemeral"}));
    }
}

#[test]
fn bodies_are_read_however_they_are_framed() {
    let event = r#"{"choices":[{"delta":{"content":"a\ud83eb"},"finish_reason":"stop"}]}"#;
    let bodies = [
        format!("\u{feff}data:{event}\r\n\r\ndata: [DONE]\r\n\r\n"),
        format!(": working\n\nevent: chunk\nid: 1\ndata: {event}"),
        format!("data: {}\n\n", event.replace(",\"finish", ",\ndata: \"finish")),
        format!("\n\n{}", event.replace("delta", "message").replace(',', ",\n")),
    ];
    let rig = rig("chat");
    let mut session = rig.session(&[]);
    for body in bodies {
        let turn = session.converse("go", [Reply::raw(200, &body).bytewise()]);
        assert_eq!(turn.text(), "a\u{fffd}b", "{body}");
    }
}

#[test]
fn openrouters_signed_reasoning_goes_back_merged() {
    let text = |text| json!({"type": "reasoning.text", "index": 0, "text": text});
    let signed = json!({"type": "reasoning.text", "index": 0, "signature": "s"});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "d"});
    let details = [text("Let "), text("me."), signed, sealed.clone(), sealed.clone()];
    let deltas = details.map(|it| json!({"reasoning": it["text"], "reasoning_details": [it]}));
    let deltas = deltas.into_iter().chain([json!({"content": "Hi"})]);
    let events = deltas.map(|it| format!("data: {}\n\n", json!({"choices": [{"delta": it}]})));
    let rig = rig("chat");
    let mut session = rig.session(&[]);
    session.converse("a", [Reply::raw(200, events.collect::<String>() + "data: [DONE]\n\n")]);
    session.converse("b", [Reply::text("Again.")]);

    let merged = json!({"type": "reasoning.text", "index": 0, "text": "Let me.", "signature": "s"});
    let request = rig.model.last_request();
    assert_eq!(request.messages()[2]["reasoning_details"], json!([merged, sealed, sealed]));
}
