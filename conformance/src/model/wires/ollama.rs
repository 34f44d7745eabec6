//! Ollama's own API.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Answer, Request, Said, Wire, items, only, text};

const FIELDS: &str = "model messages stream think tools options truncate shift format keep_alive";
const MESSAGE: &str = "role content thinking images tool_calls tool_name tool_call_id";

pub struct Ollama;

impl Wire for Ollama {
    fn read(&self, request: &Request) -> Result<Vec<Said>> {
        only(&request.body, FIELDS)?;
        request.messages().iter().map(read_message).collect()
    }

    fn events(&self, answer: &Answer) -> (Vec<String>, Vec<String>) {
        let mut messages = Vec::from_iter(answer.thought().map(|text| json!({"thinking": text})));
        messages.extend(answer.reply.chunks.iter().map(|text| json!({"content": text})));
        messages.extend(calls(answer).map(|call| json!({"content": "", "tool_calls": [call]})));
        let line = |message| format!("{}\n", json!({"message": message, "done": false}));
        let ending = format!("{}\n", last(answer, json!({"content": ""})));
        (messages.into_iter().map(line).collect(), vec![ending])
    }

    fn whole(&self, answer: &Answer) -> Value {
        let (thought, text) = (&answer.reply.thought, answer.reply.chunks.concat());
        let calls: Value = calls(answer).collect();
        last(answer, json!({"thinking": thought, "content": text, "tool_calls": calls}))
    }

    fn error(&self, message: &str) -> String {
        format!("{}\n", json!({"error": message}))
    }

    fn ping(&self) -> String {
        "\n".into()
    }

    fn content_type(&self) -> &'static str {
        "application/x-ndjson"
    }

    fn streams(&self, request: &Request) -> bool {
        request.body["stream"] != false
    }
}

fn calls(answer: &Answer) -> impl Iterator<Item = Value> {
    answer.reply.calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"index": index, "name": call.name, "arguments": call.object()});
        json!({"id": call.id, "function": function})
    })
}

fn last(answer: &Answer, message: Value) -> Value {
    json!({
        "message": message,
        "done": true,
        "done_reason": answer.stop(["stop", "stop", "length", "stop"]),
        "prompt_eval_count": answer.input,
        "prompt_eval_cached_count": answer.reply.cached,
        "eval_count": answer.output,
    })
}

fn read_message(message: &Value) -> Result<Said> {
    only(message, MESSAGE)?;
    ensure!(message["content"].is_string(), "content must be a string");
    let role = ["system", "user", "assistant", "tool"].into_iter().find(|r| message["role"] == *r);
    let calls = items(&message["tool_calls"]);
    let has_object = |call: &Value| call["function"]["arguments"].is_object();
    ensure!(calls.iter().all(has_object), "arguments must be an object");
    Ok(Said {
        thoughts: message.get("thinking").map(text).into_iter().collect(),
        media: items(&message["images"]).iter().map(text).collect(),
        calls: calls.iter().map(|call| text(&call["id"])).collect(),
        answers: text(&message["tool_call_id"]),
        ..Said::saying(role.context("unknown role")?, &message["content"])
    })
}
