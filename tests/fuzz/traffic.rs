//! What clients, models and web servers send.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use conformance::testing::WIRES;
use parking_lot::Mutex;

use super::live::Live;
use super::{Grammar, fuzz, fuzz_text, ink};
use crate::endurance::site;
use crate::support::*;

const JSON_WORDS: &str = r#"{·}·[·]·"·\·:·,·\ud83e·\u0000·null·1e999·{"a":"#;

#[test]
fn any_line_leaves_the_connection_working() {
    isolated(|| {
        let live = Live::new(Rig::new(), &["--no-session"]);
        let blocks = json!([
            {"type": "text", "text": "Look at @a.txt"},
            {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="},
            {"type": "resource_link", "name": "a", "uri": "a.txt#L1:2"},
            {"type": "resource", "resource": {"uri": "note:b", "text": "b", "mimeType": "text/plain"}},
        ]);
        let requests = [
            ("session/prompt", json!({"prompt": blocks})),
            ("_session/steering", json!({"prompt": [{"type": "text", "text": "/tree before 0"}]})),
            (
                "session/prompt",
                json!({"prompt": [{"type": "text", "text": "/tree before 0 files"}]}),
            ),
            ("session/set_config_option", json!({"configId": "thinking_level", "value": "low"})),
            ("session/list", json!({"cursor": "2027-01-01T00:00:00Z id"})),
            ("session/cancel", json!({})),
            ("_kit/mentions", json!({"query": "a.t"})),
            ("_kit/subagent_transcript", json!({"id": "1"})),
            (
                "initialize",
                json!({"protocolVersion": 1, "clientCapabilities": {"_meta": {"kit": {}}}}),
            ),
        ];
        let lines = requests.map(|(method, mut params)| {
            params["sessionId"] = json!("SESSION");
            json!({"jsonrpc": "2.0", "id": "fuzzed", "method": method, "params": params})
                .to_string()
        });
        fuzz("frames", Grammar::new(lines, JSON_WORDS), 3000, |input| {
            live.case(|session| {
                let placeholder = regex::bytes::Regex::new("SESSION").unwrap();
                session.client.write_raw(&placeholder.replace_all(input, session.id.as_bytes()));
                session.client.write_raw(b"\n");
                let frame: Value = serde_json::from_slice(input).unwrap_or_default();
                if frame["jsonrpc"] == "2.0"
                    && frame["id"] == "fuzzed"
                    && frame["method"].is_string()
                {
                    session.client.wait_for(|frame| frame.get("method").is_none());
                }
                assert!(session.prompt("still there?").reply.is_ok());
            });
        });
    });
}

/// The body with which the scripted model gives `reply` on the rig's wire.
fn body_of(live: &Live, reply: Reply) -> String {
    let mut request = None;
    live.case(|session| {
        session.prompt("hi");
        request = Some(live.rig.model.last_request());
    });
    let (request, url) = (request.unwrap(), url::Url::parse(&live.rig.model.url()).unwrap());
    let mut stream = TcpStream::connect(url.authority()).unwrap();
    let headers = request.headers.iter().filter(|(name, _)| *name != "content-length");
    let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let (path, body) = (request.path, request.body.to_string());
    live.rig.model.say([reply]);
    write!(stream, "POST {path} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    assert_has(&response, "HTTP/1.1 200");
    // Sizes and chunks take turns.
    response.split_once("\r\n\r\n").unwrap().1.split("\r\n").skip(1).step_by(2).collect()
}

#[test]
fn no_stream_on_any_wire_spoils_the_session() {
    isolated(|| {
        for wire in WIRES {
            let rig = Rig::new().with_env("KIT_WIRE_API", wire).with_env("KIT_MAX_RETRIES", "0");
            let live = Live::new(rig, &["--no-session"]);
            let talk = Reply::chunks(["One ", "two."]).thinking("Hm.");
            let calls =
                talk.clone().and_call("read", json!({"path": "a.txt"})).and_call("ls", json!({}));
            let samples =
                [calls, talk.clone(), talk.failing("overloaded")].map(|it| body_of(&live, it));
            let words =
                format!("{JSON_WORDS}·data: ·event: ·[DONE]·\n\n·index·id·type·error·<think>");
            fuzz(&format!("the {wire} wire"), Grammar::new(samples, &words), 600, |input| {
                live.case(|session| {
                    live.rig.model.say([Reply::raw(200, String::from_utf8_lossy(input))]);
                    session.prompt("hi");
                    assert_eq!(session.prompt("and now?").stop_reason(), "end_turn");
                });
            });
        }
    });
}

#[test]
fn think_tags_and_written_calls_lose_no_word() {
    isolated(|| {
        let live = Live::new(Rig::new(), &["--no-session"]);
        let samples = [
            r#"<tool_call>{"name": "read", "arguments": {"path": "a.txt"}}</tool_call>"#,
            "<think>Hm.</think>\n```json\n{'name': 'ls', 'parameters': {'path': None}}\n```",
            r#"{"type":"function","function":{"name":"read","arguments":"{\"path\":\"a\"}"}}"#,
            "<think>One < two</think>An answer, with `<think>` in it.",
        ];
        let words = format!("{JSON_WORDS}·<think>·</think>·<·<tool_call>·```·'·True");
        fuzz_text("think tags and written calls", Grammar::new(samples, &words), 2000, |text| {
            live.case(|session| {
                let characters: Vec<_> = text.chars().collect();
                let pieces = characters.chunks(1 + text.len() % 7).map(String::from_iter);
                let turn = session.converse("hi", [Reply::chunks(pieces).usage(10, 10)]);
                let shown = turn.chunks("agent_thought_chunk") + &turn.text();
                // Taking one tag out can form another, so their characters do not count.
                let untagged = |text: &str| ink(text).replace(|c| "</think>".contains(c), "");
                let is_call = !turn.updates("tool_call").is_empty();
                assert!(is_call || untagged(&shown).contains(&untagged(text)), "{shown:?}");
            });
        });
    });
}

#[test]
fn any_arguments_get_a_result() {
    isolated(|| {
        let live = Live::new(Rig::new(), &["--approval", "auto_edit", "--no-session"]);
        // With no slash in any word, no path leads far from the project.
        let samples = [
            r#"edit {"path":"a","edits":[{"old_text":"one","new_text":"1","replace_all":true}]}"#,
            r#"read {"file_path":"a","offset":"2","limit":1}"#,
            r#"write {"path":"b","content":"text"}"#,
            r#"grep {"pattern":"o(n|w)+","path":"a","glob":"*.{a,b}"}"#,
            r#"find {"pattern":"**[a-c]"}"#,
            r#"update_plan {"steps":[{"content":"Look","status":"in_progress"}]}"#,
            r#"job {"id":1,"stop":true}"#,
        ];
        let words = format!("{JSON_WORDS}·*·(·path·edits·old_text·offset·limit");
        fuzz_text("tool arguments", Grammar::new(samples, &words), 2000, |text| {
            live.case(|session| {
                live.rig.write("a", "one\ntwo\n");
                let (tool, arguments) = text.split_once(' ').unwrap_or(("read", text));
                let call = Reply::default().and_raw_call(tool, arguments).usage(10, 10);
                let turn = session.converse("hi", [call]);
                let ended = |it: &&&Value| it["status"] == "completed" || it["status"] == "failed";
                let endings = turn.updates("tool_call_update").iter().filter(ended).count();
                assert_eq!(endings, turn.updates("tool_call").len());
            });
        });
    });
}

#[test]
fn any_page_gives_text_or_a_reason() {
    isolated(|| {
        let live =
            Live::new(Rig::new(), &["--approval", "auto", "--sandbox", "online", "--no-session"]);
        let page = Arc::new(Mutex::new(Vec::new()));
        let served = page.clone();
        let url = site(move |stream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/html\r\n\r\n")?;
            stream.write_all(&served.lock())
        });
        let samples = [
            "<main><h1>Guide</h1><p>Read <b>the</b> <a href='../more'>rest</a>.<img alt='a map'></p></main>",
            "<meta charset='shift_jis'><ol start=3><li>a<ul><li>b</ul></ol><pre><code>a\n  b</code></pre>",
            "<table><tr><th colspan=2>a<tr><td>b<td><blockquote>c &amp; d</table><script>x()</script>",
        ];
        let words = "<·>·</·<div>·<div/>·<b>·<a href=x>·<li>·<ul><li>·<td>·<table>·<p>·<dd>·<blockquote>·\
            <pre>·<svg>·<!--·&#x110000;·<b></i>·'·4294967295·utf-16";
        fuzz("HTML", Grammar::new(samples, words), 1500, |input| {
            *page.lock() = input.into();
            live.case(|session| {
                for format in ["markdown", "text"] {
                    let result = session.call("fetch", json!({"url": url, "format": format}));
                    assert!(!result.trim().is_empty() && result.len() <= 50_000);
                }
            });
        });
    });
}
