//! OpenAI Chat Completions, and the many servers that imitate it.

mod call_delta;
mod request;

pub use request::tool;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::json::{Raw, items, text, update};
use super::refusal::Refusal;
use super::{Dialect, Draft, Out, Prompt, openai_address};
use crate::model::Finish;

const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

#[derive(Default)]
pub struct Chat {
    /// The field that brought the reasoning, and is to take it back.
    field: Option<&'static str>,
    /// OpenRouter's signed reasoning.
    details: Vec<Value>,
    /// Copilot's.
    opaque: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Value,
    x_groq: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    message: Option<Delta<'a>>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Raw<'a>,
    refusal: Raw<'a>,
    reasoning_content: Raw<'a>,
    reasoning: Raw<'a>,
    reasoning_text: Raw<'a>,
    reasoning_opaque: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

impl Dialect for Chat {
    fn url(&self, prompt: &Prompt) -> Url {
        openai_address(prompt, "/chat/completions")
    }

    fn body(&self, prompt: &Prompt, out: &mut Out) {
        request::body(prompt, out);
    }

    fn decode(&mut self, event: &str, draft: &mut Draft) -> Result<(), Refusal> {
        if event == "[DONE]" {
            if draft.finish.is_none() {
                self.stop("stop", draft)?;
            }
            draft.end();
            return Ok(());
        }
        let event: Event = serde_json::from_str(event)?;
        if !event.error.is_null() {
            return Err(Refusal::from_error(&event.error));
        }
        for usage in [&event.usage, &event.x_groq["usage"]].into_iter().filter(|u| u.is_object()) {
            let details = &usage["prompt_tokens_details"];
            update(&mut draft.usage.input, &usage["prompt_tokens"]);
            update(&mut draft.usage.output, &usage["completion_tokens"]);
            update(&mut draft.usage.cache_read, &usage["prompt_cache_hit_tokens"]);
            update(&mut draft.usage.cache_read, &details["cached_tokens"]);
            update(&mut draft.usage.cache_write, &details["cache_write_tokens"]);
        }
        let Some(choice) = event.choices.into_iter().flatten().next() else { return Ok(()) };
        let is_whole = choice.delta.is_none() && choice.message.is_some();
        if let Some(delta) = choice.delta.or(choice.message) {
            self.delta(delta, draft);
        }
        match choice.finish_reason.as_deref() {
            None | Some("") if is_whole => self.stop("stop", draft),
            None | Some("") => Ok(()),
            Some(reason) => self.stop(reason, draft),
        }
    }
}

impl Chat {
    fn delta(&mut self, delta: Delta, draft: &mut Draft) {
        let thoughts = [delta.reasoning_content, delta.reasoning, delta.reasoning_text];
        let mut thoughts = REASONING_FIELDS.into_iter().zip(thoughts.map(Raw::text));
        if let Some((field, thought)) = thoughts.find(|(_, text)| !text.is_empty()) {
            self.field = Some(field);
            draft.thought(&thought);
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            draft.size += detail.to_string().len();
            self.add_detail(detail);
        }
        self.opaque = delta.reasoning_opaque.or(self.opaque.take());
        draft.text(&delta.content.text());
        // Mistral sends parts.
        for part in delta.content.items() {
            items(&part["thinking"]).iter().for_each(|part| draft.thought(text(&part["text"])));
            draft.text(text(&part["text"]));
        }
        draft.text(&delta.refusal.text());
        delta.tool_calls.iter().flatten().for_each(|delta| call_delta::add(delta, draft));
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

    fn stop(&mut self, reason: &str, draft: &mut Draft) -> Result<(), Refusal> {
        draft.finish = Some(match reason {
            "length" | "model_length" => Finish::Length,
            "content_filter" => Finish::Refusal,
            "error" | "network_error" | "insufficient_system_resource" => {
                return Err(Refusal::stopped(reason));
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
            draft.seal_thought(native.into());
        }
        Ok(())
    }
}
