//! Google's `generateContent`.

mod request;

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{Codec, Prompt, ProviderError, ReplyBuilder, address, update_count};
use crate::base::json::text;
use crate::model::{Finish, Model};

const SIGNATURE: &str = "thoughtSignature";

#[derive(Default)]
pub struct Gemini {
    answer_tokens: u64,
    thought_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StreamEvent {
    candidates: Option<Vec<Candidate>>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: Option<Content>,
    finish_reason: Value,
}

#[derive(Deserialize)]
struct Content {
    parts: Option<Vec<Part>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part {
    text: Value,
    thought: Option<bool>,
    thought_signature: Option<String>,
    function_call: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    prompt_token_count: Value,
    cached_content_token_count: Value,
    candidates_token_count: Value,
    thoughts_token_count: Value,
}

impl Codec for Gemini {
    fn url(&self, prompt: &Prompt) -> Url {
        let Model { info, options, endpoint } = prompt.model;
        let method = if options.stream { "streamGenerateContent" } else { "generateContent" };
        let route = format!("/models/{}:{method}", info.name.trim_start_matches("models/"));
        let has_version = endpoint.url.path().split('/').any(|segment| segment.starts_with("v1"));
        let mut url = address(&endpoint.url, if has_version { "" } else { "/v1beta" }, &route);
        if options.stream {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    fn headers(&self, _: &Prompt, token: Option<&str>) -> Vec<(&'static str, String)> {
        token.map(|token| ("x-goog-api-key", token.into())).into_iter().collect()
    }

    fn body(&self, prompt: &Prompt) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&request::body(prompt))
    }

    fn decode(&mut self, event: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError> {
        let event: StreamEvent = serde_json::from_str(event)?;
        if !event.error.is_null() {
            return Err(ProviderError::from_error(&event.error));
        }
        if let Some(counts) = &event.usage_metadata {
            update_count(&mut reply.usage.input, &counts.prompt_token_count);
            update_count(&mut reply.usage.cache_read, &counts.cached_content_token_count);
            update_count(&mut self.answer_tokens, &counts.candidates_token_count);
            update_count(&mut self.thought_tokens, &counts.thoughts_token_count);
            reply.usage.output = self.answer_tokens.saturating_add(self.thought_tokens);
        }
        if event.prompt_feedback["blockReason"].is_string() {
            reply.finish = Some(Finish::Refusal);
        }
        let Some(candidate) = event.candidates.into_iter().flatten().next() else { return Ok(()) };
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            add_part(part, reply);
        }
        reply.finish = match text(&candidate.finish_reason) {
            "" | "FINISH_REASON_UNSPECIFIED" => reply.finish,
            "STOP" => Some(Finish::Complete),
            "MAX_TOKENS" | "CONTINUATION" => Some(Finish::Length),
            reason @ ("MALFORMED_FUNCTION_CALL"
            | "MALFORMED_RESPONSE"
            | "UNEXPECTED_TOOL_CALL"
            | "TOO_MANY_TOOL_CALLS"
            | "MISSING_THOUGHT_SIGNATURE"
            | "OTHER") => {
                return Err(ProviderError::stopped(reason));
            }
            _ => Some(Finish::Refusal),
        };
        Ok(())
    }
}

fn add_part(part: Part, reply: &mut ReplyBuilder) {
    let native = part.thought_signature.map(|signature| json!({ SIGNATURE: signature }));
    if let Some(call) = part.function_call {
        let at = reply.start_call(None, text(&call["id"]), text(&call["name"]), &call["args"]);
        reply.calls[at].native = native;
    } else if part.thought == Some(true) {
        reply.push_thought(text(&part.text));
        if let Some(native) = native {
            reply.end_thought(native);
        }
    } else {
        reply.push_text(text(&part.text));
        if let Some(native) = native {
            reply.end_text(native);
        }
    }
}
