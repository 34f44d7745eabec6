//! Anthropic Messages.

mod request;

use serde_json::{Value, json};
use url::Url;

use super::{
    Codec, Prompt, ProviderError, ReplyBuilder, address, bearer, parse_event, update_count,
};
use crate::base::json::{items, text};
use crate::model::Finish;

/// Later versions reject the sampling options, and gateways may not know them.
const VERSION: &str = "2023-06-01";

#[derive(Default)]
pub struct Anthropic {
    /// Unlike the other wires, this one leaves cached tokens out of its count of input.
    uncached: u64,
}

impl Codec for Anthropic {
    fn url(&self, prompt: &Prompt) -> Url {
        address(&prompt.model.endpoint.url, "/v1", "/messages")
    }

    fn headers(&self, prompt: &Prompt, token: Option<&str>) -> Vec<(&'static str, String)> {
        let key = |token: &str| ("x-api-key", token.into());
        let key = token.map(if prompt.is_for_copilot() { bearer } else { key });
        key.into_iter().chain([("anthropic-version", VERSION.into())]).collect()
    }

    fn body(&self, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        request::body(prompt)
    }

    fn decode(&mut self, event: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError> {
        let event = parse_event(event)?;
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        match text(&event["type"]) {
            "message_start" => self.count_tokens(&event["message"]["usage"], reply),
            "content_block_start" => start_block(index, &event["content_block"], reply),
            "content_block_delta" => {
                reply.push_text(text(&delta["text"]));
                add_thinking(delta, reply);
                reply.push_arguments_by_index(index, text(&delta["partial_json"]));
            }
            "message_delta" => {
                self.count_tokens(&event["usage"], reply);
                reply.finish = delta["stop_reason"].as_str().map(finish).transpose()?;
            }
            "message_stop" => reply.end(),
            "message" => {
                for block in items(&event["content"]) {
                    start_block(None, block, reply);
                }
                self.count_tokens(&event["usage"], reply);
                reply.finish = event["stop_reason"].as_str().map(finish).transpose()?;
                reply.end();
            }
            _ => {}
        }
        Ok(())
    }
}

impl Anthropic {
    fn count_tokens(&mut self, counts: &Value, reply: &mut ReplyBuilder) {
        let usage = &mut reply.usage;
        update_count(&mut self.uncached, &counts["input_tokens"]);
        update_count(&mut usage.output, &counts["output_tokens"]);
        update_count(&mut usage.cache_read, &counts["cache_read_input_tokens"]);
        update_count(&mut usage.cache_write, &counts["cache_creation_input_tokens"]);
        usage.input =
            self.uncached.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
    }
}

fn start_block(index: Option<u64>, block: &Value, reply: &mut ReplyBuilder) {
    match text(&block["type"]) {
        "text" => reply.push_text(text(&block["text"])),
        "thinking" => add_thinking(block, reply),
        "redacted_thinking" => reply.end_thought(json!({ "redacted": block["data"] })),
        "tool_use" => {
            // In a stream, the input here is an empty stand-in.
            let input = if block["input"] == json!({}) { &Value::Null } else { &block["input"] };
            reply.start_call(index, text(&block["id"]), text(&block["name"]), input);
        }
        _ => {}
    }
}

fn add_thinking(block: &Value, reply: &mut ReplyBuilder) {
    reply.push_thought(text(&block["thinking"]));
    let signature = text(&block["signature"]);
    if !signature.is_empty() {
        reply.end_thought(json!({ "signature": signature }));
    }
}

fn finish(reason: &str) -> Result<Finish, ProviderError> {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Ok(Finish::Length),
        "refusal" => Ok(Finish::Refusal),
        "schema_enforcement_failed" => Err(ProviderError::stopped(reason)),
        _ => Ok(Finish::Complete),
    }
}
