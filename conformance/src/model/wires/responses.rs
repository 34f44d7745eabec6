//! OpenAI Responses, as it behaves when it has stored nothing.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Answer, Request, Said, Wire};
use super::{encoded_object, from_data_url, items, only, signature, text, typed};

const FIELDS: &str = "model input instructions stream store tools tool_choice parallel_tool_calls \
                      max_output_tokens temperature top_p reasoning include prompt_cache_key text";
const STOPS: [&str; 4] = ["", "", "max_output_tokens", "content_filter"];

pub struct Responses;

impl Wire for Responses {
    fn read(&self, request: &Request) -> Result<Vec<Said>> {
        let body = &request.body;
        only(body, FIELDS)?;
        ensure!(
            body["max_output_tokens"].as_u64().is_none_or(|limit| limit >= 16),
            "limit below 16"
        );
        ensure!(body["reasoning"].is_null() || body["temperature"].is_null(), "no temperature");
        let is_flat = |tool: &Value| tool["function"].is_null();
        ensure!(items(&body["tools"]).iter().all(is_flat), "a tool has no name");

        let system = body.get("instructions").map(|words| Said::saying("system", words));
        let mut conversation = Vec::from_iter(system);
        let input = request.messages();
        for (at, item) in input.iter().enumerate() {
            let role = role(item);
            let continues = |last: &Said| role == "assistant" && last.role == role;
            if !conversation.last().is_some_and(continues) {
                conversation.push(Said::by(role));
            }
            let Some(said) = conversation.last_mut() else { continue };
            match item["type"].as_str() {
                None | Some("message") => read_content(&item["content"], said)?,
                Some("reasoning") => {
                    let thought = text(&item["summary"][0]["text"]);
                    let expected = signature(&self.model(request), &thought);
                    ensure!(item["encrypted_content"] == expected, "invalid encrypted content");
                    let next = input.get(at + 1).map(self::role);
                    ensure!(next == Some("assistant"), "reasoning lacks its following item");
                    said.thoughts.push(thought);
                }
                Some("function_call") => {
                    encoded_object(&item["arguments"])?;
                    said.calls.push(text(&item["call_id"]));
                }
                Some("function_call_output") => {
                    said.answers = text(&item["call_id"]);
                    read_content(&item["output"], said)?;
                }
                Some(other) => bail!("unknown item type {other}"),
            }
            let has_reasoning =
                !text(&item["id"]).ends_with("_reasoned") || !said.thoughts.is_empty();
            ensure!(has_reasoning, "item {} lacks its reasoning item", item["id"]);
        }
        Ok(conversation)
    }

    fn events(&self, answer: &Answer) -> (Vec<String>, Vec<String>) {
        let response = self.whole(answer);
        let created = json!({"response": {"status": "in_progress", "output": []}});
        let mut content = vec![typed("response.created", created)];
        let mut calls = answer.reply.calls.iter();
        for (index, item) in items(&response["output"]).iter().enumerate() {
            let (kind, field, empty, deltas): (_, _, _, Vec<&str>) = match item["type"].as_str() {
                Some("reasoning") => {
                    ("reasoning_summary_text", "summary", json!([]), vec![&answer.reply.thought])
                }
                Some("message") => {
                    let chunks = answer.reply.chunks.iter().map(String::as_str).collect();
                    ("output_text", "content", json!([]), chunks)
                }
                _ => {
                    let halves = calls.next().into_iter().flat_map(|call| call.halves()).collect();
                    ("function_call_arguments", "arguments", json!(""), halves)
                }
            };
            let event = |kind: &str, key: &str, value: Value| {
                typed(
                    &format!("response.{kind}"),
                    json!({"output_index": index, "item_id": item["id"], key: value}),
                )
            };
            let mut start = item.clone();
            start[field] = empty;
            content.push(event("output_item.added", "item", start));
            content
                .extend(deltas.iter().map(|d| event(&format!("{kind}.delta"), "delta", json!(d))));
            content.push(event("output_item.done", "item", item.clone()));
        }
        let kind = format!("response.{}", text(&response["status"]));
        (content, vec![typed(&kind, json!({"response": response}))])
    }

    fn whole(&self, answer: &Answer) -> Value {
        let kind = answer.thought().map_or("plain", |_| "reasoned");
        let id = |prefix| format!("{prefix}_{}_{kind}", answer.serial);
        let thought = answer.thought().map(|thought| {
            json!({
                "type": "reasoning",
                "id": "rs_0",
                "summary": [{"type": "summary_text", "text": thought}],
                "encrypted_content": signature(&answer.model, thought),
            })
        });
        let text = answer.text().map(|text| {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            json!({"type": "message", "id": id("msg"), "role": "assistant", "content": content})
        });
        let calls = answer.reply.calls.iter().map(|call| {
            json!({
                "type": "function_call",
                "id": id("fc"),
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            })
        });
        let reason = Some(answer.stop(STOPS)).filter(|reason| !reason.is_empty());
        json!({
            "id": format!("resp_{}", answer.serial),
            "object": "response",
            "status": reason.map_or("completed", |_| "incomplete"),
            "incomplete_details": reason.map(|reason| json!({"reason": reason})),
            "error": null,
            "output": thought.into_iter().chain(text).chain(calls).collect::<Value>(),
            "usage": {
                "input_tokens": answer.input,
                "output_tokens": answer.output,
                "total_tokens": answer.input + answer.output,
                "input_tokens_details": {"cached_tokens": answer.reply.cached},
            },
        })
    }

    fn error(&self, message: &str) -> String {
        let error = json!({"code": "server_error", "message": message});
        typed("response.failed", json!({"response": {"status": "failed", "error": error}}))
    }
}

fn role(item: &Value) -> &'static str {
    match item["role"].as_str() {
        Some("user") => "user",
        Some("system" | "developer") => "system",
        _ if item["type"] == "function_call_output" => "tool",
        _ => "assistant",
    }
}

fn read_content(content: &Value, said: &mut Said) -> Result<()> {
    said.texts.extend(content.as_str().map(String::from));
    for part in items(content) {
        match (part["type"].as_str(), said.role == "assistant") {
            (Some("output_text"), true) | (Some("input_text"), false) => {
                said.texts.push(text(&part["text"]))
            }
            (Some("input_image"), false) => said.media.push(from_data_url(&part["image_url"])?),
            (Some("input_file"), false) => said.media.push(from_data_url(&part["file_data"])?),
            _ => bail!("a {} item cannot hold {}", said.role, part["type"]),
        }
    }
    Ok(())
}
