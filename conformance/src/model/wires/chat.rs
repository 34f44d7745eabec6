//! Chat Completions. Servers differ in the fields that they allow, so only the messages are judged.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Answer, Request, Said, Wire, data, encoded_object, from_data_url, items, text};

const STOPS: [&str; 4] = ["stop", "tool_calls", "length", "content_filter"];

pub struct Chat;

impl Wire for Chat {
    fn read(&self, request: &Request) -> Result<Vec<Said>> {
        let body = &request.body;
        ensure!(body["tools"] != json!([]), "tools must not be empty");
        ensure!(body["stream"] == true || body["stream_options"].is_null(), "it is no stream");
        request.messages().iter().map(message).collect()
    }

    fn events(&self, answer: &Answer) -> (Vec<String>, Vec<String>) {
        let reply = answer.reply;
        let delta = |delta: Value, finish: Option<&str>| {
            data(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))
        };
        let mut deltas = vec![json!({"role": "assistant", "reasoning_content": reply.thought})];
        deltas.extend(reply.chunks.iter().map(|text| json!({"content": text})));
        for (index, call) in reply.calls.iter().enumerate() {
            let [start, rest] = call.halves();
            let function = json!({"name": call.name, "arguments": start});
            let pieces = [
                json!({"index": index, "id": call.id, "type": "function", "function": function}),
                json!({"index": index, "function": {"arguments": rest}}),
            ];
            deltas.extend(pieces.map(|piece| json!({"tool_calls": [piece]})));
        }
        let ending = vec![
            delta(json!({}), Some(answer.stop(STOPS))),
            data(json!({"choices": [], "usage": usage(answer)})),
            "data: [DONE]\n\n".into(),
        ];
        (deltas.into_iter().map(|change| delta(change, None)).collect(), ending)
    }

    fn whole(&self, answer: &Answer) -> Value {
        let calls = answer.reply.calls.iter().map(|call| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            json!({"id": call.id, "type": "function", "function": function})
        });
        let message = json!({
            "role": "assistant",
            "content": answer.text(),
            "reasoning_content": answer.thought(),
            "tool_calls": calls.collect::<Value>(),
        });
        let choice = json!({"index": 0, "message": message, "finish_reason": answer.stop(STOPS)});
        json!({"choices": [choice], "usage": usage(answer)})
    }
}

fn usage(answer: &Answer) -> Value {
    json!({
        "prompt_tokens": answer.input,
        "completion_tokens": answer.output,
        "total_tokens": answer.input + answer.output,
        "prompt_tokens_details": {"cached_tokens": answer.reply.cached},
    })
}

fn message(message: &Value) -> Result<Said> {
    let mut said = Said::by(match message["role"].as_str() {
        Some("system" | "developer") => "system",
        Some("user") => "user",
        Some("assistant") => "assistant",
        Some("tool") => "tool",
        _ => bail!("unknown role {}", message["role"]),
    });
    said.answers = text(&message["tool_call_id"]);
    said.texts.extend(message["content"].as_str().map(String::from));
    said.thoughts.extend(message["reasoning_content"].as_str().map(String::from));
    for part in items(&message["content"]) {
        match (part["type"].as_str(), said.role) {
            (Some("text"), _) => said.texts.push(text(&part["text"])),
            (Some("image_url"), "user") => {
                said.media.push(from_data_url(&part["image_url"]["url"])?)
            }
            (Some("file"), "user") => said.media.push(from_data_url(&part["file"]["file_data"])?),
            (Some("input_audio"), "user") => said.media.push(text(&part["input_audio"]["data"])),
            _ => bail!("a {} message cannot hold {}", said.role, part["type"]),
        }
    }
    for call in items(&message["tool_calls"]) {
        encoded_object(&call["function"]["arguments"])?;
        said.calls.push(text(&call["id"]));
    }
    let is_blank = said.texts.concat().trim().is_empty() && said.media.is_empty();
    ensure!(!is_blank || !said.calls.is_empty(), "a {} message is empty", said.role);
    Ok(said)
}
