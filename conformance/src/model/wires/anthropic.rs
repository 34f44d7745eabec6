//! Anthropic Messages.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Answer, Request, Said, Wire, items, only, signature, text, typed, words};

const FIELDS: &str = "model messages max_tokens stream system tools tool_choice thinking metadata \
                      output_config temperature top_p top_k stop_sequences cache_control";
const STOPS: [&str; 4] = ["end_turn", "tool_use", "max_tokens", "refusal"];

pub struct Anthropic;

impl Wire for Anthropic {
    fn read(&self, request: &Request) -> Result<Vec<Said>> {
        let body = &request.body;
        only(body, FIELDS)?;
        ensure!(request.headers.contains_key("anthropic-version"), "anthropic-version is required");
        let (limit, budget) =
            (body["max_tokens"].as_u64(), body["thinking"]["budget_tokens"].as_u64());
        ensure!(limit > budget, "max_tokens is required, and must exceed budget_tokens");
        ensure!(budget.is_none_or(|budget| budget >= 1024), "budget_tokens is below 1024");
        let settings = ["thinking", "temperature", "top_p"].map(|key| body.get(key));
        ensure!(settings.iter().flatten().count() < 2, "those sampling options conflict");
        let marks = body.to_string().matches(r#""cache_control":"#).count();
        ensure!(marks <= 4, "at most 4 blocks may have cache_control");
        ensure!(body["messages"][0]["role"] == "user", "the first message must be the user's");

        let mut conversation = Vec::new();
        if let Some(system) = body.get("system") {
            read_content("system", system, request, &mut conversation)?;
        }
        for message in request.messages() {
            only(message, "role content")?;
            let role = if message["role"] == "user" { "user" } else { "assistant" };
            read_content(role, &message["content"], request, &mut conversation)?;
        }
        Ok(conversation)
    }

    fn events(&self, answer: &Answer) -> (Vec<String>, Vec<String>) {
        let reply = answer.reply;
        let mut blocks = Vec::new();
        if let Some(thought) = answer.thought() {
            let deltas = vec![
                json!({"type": "thinking_delta", "thinking": thought}),
                json!({"type": "signature_delta", "signature": signature(&answer.model, thought)}),
            ];
            blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
        }
        if !reply.chunks.is_empty() {
            let deltas =
                reply.chunks.iter().map(|text| json!({"type": "text_delta", "text": text}));
            blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
        }
        for call in &reply.calls {
            let start = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
            let deltas =
                call.halves().map(|half| json!({"type": "input_json_delta", "partial_json": half}));
            blocks.push((start, deltas.into()));
        }
        let message = message(answer, json!([]), None, 1);
        let mut content = vec![typed("message_start", json!({"message": message}))];
        for (index, (start, deltas)) in blocks.into_iter().enumerate() {
            let delta =
                |delta| typed("content_block_delta", json!({"index": index, "delta": delta}));
            content.push(typed(
                "content_block_start",
                json!({"index": index, "content_block": start}),
            ));
            content.extend(deltas.into_iter().map(delta));
            content.push(typed("content_block_stop", json!({"index": index})));
        }
        let usage = json!({"input_tokens": null, "output_tokens": answer.output});
        let last = json!({"delta": {"stop_reason": answer.stop(STOPS)}, "usage": usage});
        (content, vec![typed("message_delta", last), typed("message_stop", json!({}))])
    }

    fn whole(&self, answer: &Answer) -> Value {
        let thought = answer.thought().map(|thought| {
            json!({"type": "thinking", "thinking": thought, "signature": signature(&answer.model, thought)})
        });
        let text = answer.text().map(|text| json!({"type": "text", "text": text}));
        let calls = answer.reply.calls.iter().map(|call| {
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.object()})
        });
        let content = thought.into_iter().chain(text).chain(calls).collect();
        message(answer, content, Some(answer.stop(STOPS)), answer.output)
    }

    fn error(&self, message: &str) -> String {
        typed("error", json!({"error": {"type": "overloaded_error", "message": message}}))
    }

    fn ping(&self) -> String {
        typed("ping", json!({}))
    }
}

fn message(answer: &Answer, content: Value, stop: Option<&str>, output: u64) -> Value {
    let cached = answer.reply.cached;
    json!({
        "id": format!("msg_{}", answer.serial),
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": content,
        "stop_reason": stop,
        "usage": {
            "input_tokens": answer.input - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": output,
        },
    })
}

/// Results become messages of their own, in their place among the other blocks.
fn read_content(
    role: &'static str,
    content: &Value,
    request: &Request,
    conversation: &mut Vec<Said>,
) -> Result<()> {
    let mut said = Said::by(role);
    let blocks = items(content);
    if blocks.is_empty() {
        said.texts.push(words(content)?);
    }
    ensure!(blocks.last().is_none_or(|last| last["type"] != "thinking"), "thinking cannot be last");
    let results = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
    for result in &blocks[..results] {
        read_content("tool", &result["content"], request, conversation)?;
        if let Some(said) = conversation.last_mut() {
            ensure!(
                result["is_error"] != true || said.media.is_empty(),
                "an error holds only text"
            );
            said.answers = text(&result["tool_use_id"]);
        }
    }
    for block in &blocks[results..] {
        match (block["type"].as_str(), role) {
            (Some("text"), _) => said.texts.push(words(&block["text"])?),
            (Some("image" | "document"), "user" | "tool") => {
                only(&block["source"], "type media_type data")?;
                said.media.push(text(&block["source"]["data"]));
            }
            (Some("thinking"), "assistant") => {
                let thought = text(&block["thinking"]);
                let expected = signature(&Anthropic.model(request), &thought);
                ensure!(block["signature"] == expected, "invalid signature in thinking block");
                said.thoughts.push(thought);
            }
            (Some("redacted_thinking"), "assistant") => said.thoughts.push(text(&block["data"])),
            (Some("tool_use"), "assistant") if block["input"].is_object() => {
                said.calls.push(text(&block["id"]))
            }
            _ => bail!("a block of type {} is invalid here", block["type"]),
        }
    }
    if results == 0 || results < blocks.len() {
        conversation.push(said);
    }
    Ok(())
}
