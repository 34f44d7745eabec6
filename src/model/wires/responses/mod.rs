//! OpenAI Responses, with nothing stored on the server.

mod request;

use serde_json::{Value, json};
use url::Url;

use super::{Codec, Prompt, ProviderError, ReplyBuilder, openai_address, update_count};
use crate::base::json::{items, text};
use crate::model::{Finish, Model};

const MIN_OUTPUT_LIMIT: u64 = 16;

#[derive(Default)]
pub struct Responses {
    output_limit: Option<u64>,
    /// Deltas have delivered the open item's text, so the copy that comes at its end is ignored.
    has_streamed_text: bool,
    has_streamed_thought: bool,
}

impl Codec for Responses {
    fn url(&self, prompt: &Prompt) -> Url {
        openai_address(prompt, "/responses")
    }

    fn body(&self, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        request::body(prompt, self.output_limit)
    }

    fn decode(&mut self, json: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError> {
        if json == "[DONE]" {
            return Ok(());
        }
        let event = Value::Object(serde_json::from_str(json)?);
        let (index, delta) = (event["output_index"].as_u64(), text(&event["delta"]));
        let item = &event["item"];
        match text(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => {
                self.has_streamed_text = true;
                reply.push_text(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.has_streamed_thought = true;
                reply.push_thought(delta);
            }
            "reasoning_summary_part.added" if self.has_streamed_thought => {
                reply.push_thought("\n\n")
            }
            "function_call_arguments.delta" => reply.push_arguments_by_index(index, delta),
            "output_item.added" if item["type"] == "function_call" => {
                reply.start_call(index, text(&item["call_id"]), text(&item["name"]), &Value::Null);
            }
            "output_item.done" => self.end_item(item, reply),
            "completed" | "incomplete" | "failed" | "error" | "" => {
                return self.end_response(event.get("response").unwrap_or(&event), reply);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Responses {
    pub fn new(Model { options, endpoint, .. }: &Model) -> Self {
        let limit =
            options.generation.max_tokens.filter(|_| !endpoint.credential.is_chatgpt_plan());
        Self { output_limit: limit.map(|limit| limit.max(MIN_OUTPUT_LIMIT)), ..Self::default() }
    }

    fn end_item(&mut self, item: &Value, reply: &mut ReplyBuilder) {
        let texts = |field| items(&item[field]).map(|p| p.get("refusal").unwrap_or(&p["text"]));
        match text(&item["type"]) {
            "message" => {
                if !std::mem::take(&mut self.has_streamed_text) {
                    for part in texts("content") {
                        reply.push_text(text(part));
                    }
                }
                reply.end_text(string_fields(item, &["id", "phase"]));
            }
            "reasoning" => {
                if !std::mem::take(&mut self.has_streamed_thought) {
                    let parts: Vec<_> =
                        texts("summary").chain(texts("content")).map(text).collect();
                    reply.push_thought(&parts.join("\n\n"));
                }
                // An item with neither is a mere reference, and the server has stored nothing.
                if !text(&item["encrypted_content"]).is_empty() || texts("content").count() > 0 {
                    reply.end_thought(json!({ "item": item }));
                }
            }
            "function_call" => {
                let id = text(&item["call_id"]);
                let open =
                    reply.calls.iter().position(|call| call.id == id && call.native.is_none());
                let at = open.unwrap_or_else(|| {
                    reply.start_call(None, id, text(&item["name"]), &Value::Null)
                });
                reply.calls[at].native = Some(string_fields(item, &["id", "status"]));
                if !item["arguments"].is_null() {
                    reply.calls[at].arguments.clear();
                    reply.add_arguments(at, &item["arguments"]);
                }
            }
            _ => {}
        }
    }

    fn end_response(
        &mut self,
        response: &Value,
        reply: &mut ReplyBuilder,
    ) -> Result<(), ProviderError> {
        let has_failed = response["type"] == "error" || response["status"] == "failed";
        if has_failed || !response["error"].is_null() {
            return Err(ProviderError::from_error(response));
        }
        if !["output", "status", "usage", "id"].iter().any(|key| response.get(key).is_some()) {
            return Ok(());
        }
        if reply.size == 0 {
            for item in items(&response["output"]) {
                self.end_item(item, reply);
            }
        }
        let (usage, counts) = (&mut reply.usage, &response["usage"]);
        update_count(&mut usage.input, &counts["input_tokens"]);
        update_count(&mut usage.output, &counts["output_tokens"]);
        update_count(&mut usage.cache_read, &counts["input_tokens_details"]["cached_tokens"]);
        update_count(&mut usage.cache_write, &counts["input_tokens_details"]["cache_write_tokens"]);
        // Local servers report a reply that hit the limit as completed.
        let hit_limit = self.output_limit.is_some_and(|limit| usage.output >= limit);
        reply.finish = Some(match text(&response["incomplete_details"]["reason"]) {
            "content_filter" => Finish::Refusal,
            _ if hit_limit || response["status"] == "incomplete" => Finish::Length,
            _ => Finish::Complete,
        });
        reply.end();
        Ok(())
    }
}

fn string_fields(item: &Value, keys: &[&str]) -> Value {
    keys.iter().filter(|key| item[key].is_string()).map(|key| (*key, item[key].clone())).collect()
}
