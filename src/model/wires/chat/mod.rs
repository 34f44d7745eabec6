//! OpenAI Chat Completions, and the many servers that imitate it.

mod call_delta;
mod messages;
pub(super) mod request;

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::{Codec, Prompt, ProviderError, ReplyBuilder, openai_address, update_count};
use crate::base::json::{items, text};
use crate::model::Finish;

const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

#[derive(Default)]
pub struct Chat {
    /// The field in which the reasoning came. The next request sends it back in the same one.
    field: Option<&'static str>,
    /// OpenRouter's signed reasoning.
    details: Vec<Value>,
    /// Copilot's signed reasoning.
    opaque: Option<String>,
}

/// A chunk repeats many fields that kit has no use for, and a type skips them unread.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StreamEvent {
    choices: Option<Vec<Choice>>,
    usage: Value,
    x_groq: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: Value,
    refusal: Value,
    reasoning_content: Value,
    reasoning: Value,
    reasoning_text: Value,
    reasoning_opaque: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

impl Codec for Chat {
    fn url(&self, prompt: &Prompt) -> Url {
        openai_address(prompt, "/chat/completions")
    }

    fn body(&self, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        request::body(prompt)
    }

    fn decode(&mut self, event: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError> {
        if event == "[DONE]" {
            if reply.finish.is_none() {
                self.stop("stop", reply)?;
            }
            reply.end();
            return Ok(());
        }
        let event: StreamEvent = serde_json::from_str(event)?;
        if !event.error.is_null() {
            return Err(ProviderError::from_error(&event.error));
        }
        for usage in [&event.usage, &event.x_groq["usage"]].into_iter().filter(|u| u.is_object()) {
            let details = &usage["prompt_tokens_details"];
            update_count(&mut reply.usage.input, &usage["prompt_tokens"]);
            update_count(&mut reply.usage.output, &usage["completion_tokens"]);
            update_count(&mut reply.usage.cache_read, &usage["prompt_cache_hit_tokens"]);
            update_count(&mut reply.usage.cache_read, &details["cached_tokens"]);
            update_count(&mut reply.usage.cache_write, &details["cache_write_tokens"]);
        }
        let Some(choice) = event.choices.into_iter().flatten().next() else { return Ok(()) };
        let is_whole = choice.delta.is_none() && choice.message.is_some();
        if let Some(delta) = choice.delta.or(choice.message) {
            self.add_delta(delta, reply);
        }
        match choice.finish_reason.as_deref() {
            None | Some("") if is_whole => self.stop("stop", reply),
            None | Some("") => Ok(()),
            Some(reason) => self.stop(reason, reply),
        }
    }
}

impl Chat {
    fn add_delta(&mut self, delta: Delta, reply: &mut ReplyBuilder) {
        let thoughts = [&delta.reasoning_content, &delta.reasoning, &delta.reasoning_text];
        let mut thoughts = REASONING_FIELDS.into_iter().zip(thoughts.map(text));
        if let Some((field, thought)) = thoughts.find(|(_, text)| !text.is_empty()) {
            self.field = Some(field);
            reply.push_thought(thought);
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            reply.size += detail.to_string().len();
            self.add_detail(detail);
        }
        self.opaque = delta.reasoning_opaque.or(self.opaque.take());
        reply.push_text(text(&delta.content));
        // Mistral sends the content as a list of parts.
        for part in items(&delta.content) {
            for thought in items(&part["thinking"]) {
                reply.push_thought(text(&thought["text"]));
            }
            reply.push_text(text(&part["text"]));
        }
        reply.push_text(text(&delta.refusal));
        for call in delta.tool_calls.iter().flatten() {
            call_delta::add(call, reply);
        }
    }

    /// Pieces of one text are joined; encrypted entries stay as they came.
    fn add_detail(&mut self, detail: Value) {
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && detail["type"] != "reasoning.encrypted"
        };
        let (Some(Value::Object(last)), Value::Object(more)) =
            (self.details.last_mut().filter(continues), &detail)
        else {
            return self.details.push(detail);
        };
        for (key, value) in more.iter().filter(|(_, value)| !value.is_null() && *value != "") {
            match last.entry(key).or_insert(Value::Null) {
                Value::String(so_far) if key == "text" || key == "summary" => {
                    so_far.push_str(text(value))
                }
                slot => *slot = value.clone(),
            }
        }
    }

    fn stop(&mut self, reason: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError> {
        reply.finish = Some(match reason {
            "length" | "model_length" => Finish::Length,
            "content_filter" => Finish::Refusal,
            "error" | "network_error" | "insufficient_system_resource" => {
                return Err(ProviderError::stopped(reason));
            }
            _ => Finish::Complete,
        });
        let mut native = Map::new();
        if let Some(field) = self.field.take().filter(|_| self.details.is_empty()) {
            native.insert("field".into(), field.into());
        }
        if !self.details.is_empty() {
            native.insert("reasoning_details".into(), std::mem::take(&mut self.details).into());
        }
        if let Some(opaque) = self.opaque.take() {
            native.insert("reasoning_opaque".into(), opaque.into());
        }
        if !native.is_empty() {
            reply.end_thought(native.into());
        }
        Ok(())
    }
}
