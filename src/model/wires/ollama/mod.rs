//! Ollama's own API: the only one of its wires that can set the context size.

mod request;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Codec, Prompt, ProviderError, ReplyBuilder, address, update_count};
use crate::base::json::{items, text};
use crate::model::Finish;

pub struct Ollama;

#[derive(Default, Deserialize)]
#[serde(default)]
struct StreamEvent {
    message: Message,
    done: bool,
    done_reason: Value,
    prompt_eval_count: Value,
    prompt_eval_cached_count: Value,
    eval_count: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    content: Value,
    thinking: Value,
    tool_calls: Value,
}

impl Codec for Ollama {
    fn url(&self, prompt: &Prompt) -> Url {
        let mut base = prompt.model.endpoint.url.clone();
        // Users often give the address of its OpenAI-compatible API instead.
        base.set_path(
            prompt.model.endpoint.url.path().trim_end_matches('/').trim_end_matches("/v1"),
        );
        address(&base, "/api", "/chat")
    }

    fn body(&self, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&request::body(prompt))
    }

    fn decode(&mut self, event: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError> {
        let event: StreamEvent = serde_json::from_str(event)?;
        if !event.error.is_null() {
            return Err(ProviderError::from_error(&event.error));
        }
        reply.push_thought(text(&event.message.thinking));
        reply.push_text(text(&event.message.content));
        for call in items(&event.message.tool_calls) {
            let function = &call["function"];
            reply.start_call(
                None,
                text(&call["id"]),
                text(&function["name"]),
                &function["arguments"],
            );
        }
        if event.done {
            update_count(&mut reply.usage.input, &event.prompt_eval_count);
            update_count(&mut reply.usage.cache_read, &event.prompt_eval_cached_count);
            update_count(&mut reply.usage.output, &event.eval_count);
            reply.finish = (event.done_reason == "length").then_some(Finish::Length);
            reply.end();
        }
        Ok(())
    }
}
