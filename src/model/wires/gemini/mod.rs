//! Google's `generateContent`.

mod request;

use serde_json::{Value, json};
use url::Url;

use super::{Codec, Prompt, ProviderError, ReplyBuilder, address, parse_event, update_count};
use crate::base::json::{items, text};
use crate::model::{Finish, Model};

const SIGNATURE: &str = "thoughtSignature";

#[derive(Default)]
pub struct Gemini {
    answer_tokens: u64,
    thought_tokens: u64,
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
        request::body(prompt)
    }

    fn decode(&mut self, event: &str, reply: &mut ReplyBuilder) -> Result<(), ProviderError> {
        let event = parse_event(event)?;
        let (counts, candidate) = (&event["usageMetadata"], &event["candidates"][0]);
        update_count(&mut reply.usage.input, &counts["promptTokenCount"]);
        update_count(&mut reply.usage.cache_read, &counts["cachedContentTokenCount"]);
        update_count(&mut self.answer_tokens, &counts["candidatesTokenCount"]);
        update_count(&mut self.thought_tokens, &counts["thoughtsTokenCount"]);
        reply.usage.output = self.answer_tokens.saturating_add(self.thought_tokens);
        if event["promptFeedback"]["blockReason"].is_string() {
            reply.finish = Some(Finish::Refusal);
        }
        for part in items(&candidate["content"]["parts"]) {
            add_part(part, reply);
        }
        reply.finish = match text(&candidate["finishReason"]) {
            "" | "FINISH_REASON_UNSPECIFIED" => reply.finish,
            "STOP" => Some(Finish::Complete),
            "MAX_TOKENS" | "CONTINUATION" => Some(Finish::Length),
            reason @ ("MALFORMED_FUNCTION_CALL"
            | "MALFORMED_RESPONSE"
            | "UNEXPECTED_TOOL_CALL"
            | "TOO_MANY_TOOL_CALLS"
            | "MISSING_THOUGHT_SIGNATURE"
            | "OTHER") => return Err(ProviderError::stopped(reason)),
            _ => Some(Finish::Refusal),
        };
        Ok(())
    }
}

fn add_part(part: &Value, reply: &mut ReplyBuilder) {
    let native = part[SIGNATURE].as_str().map(|signature| json!({ SIGNATURE: signature }));
    if let call @ Value::Object(_) = &part["functionCall"] {
        let at = reply.start_call(None, text(&call["id"]), text(&call["name"]), &call["args"]);
        reply.calls[at].native = native;
    } else if part["thought"] == true {
        reply.push_thought(text(&part["text"]));
        if let Some(native) = native {
            reply.end_thought(native);
        }
    } else {
        reply.push_text(text(&part["text"]));
        if let Some(native) = native {
            reply.end_text(native);
        }
    }
}
