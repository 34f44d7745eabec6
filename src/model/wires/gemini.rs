//! Google's `generateContent`.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::json::{Json, list, text, update};
use super::prompt::Tool;
use super::refusal::Refusal;
use super::turn::{Piece, Said, Turn, text_among};
use super::{Dialect, Draft, Prompt, address, thinking_budget};
use crate::model::{Finish, Media, Model};

const SIGNATURE: &str = "thoughtSignature";
/// Google's stand-in for the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";
const MOST_BUDGET: u64 = 24_576;

#[derive(Default)]
pub struct Gemini {
    answer_tokens: u64,
    thought_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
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

impl Dialect for Gemini {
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

    fn body<'a>(&self, prompt: &'a Prompt) -> Json<'a> {
        let Model { info, options, .. } = prompt.model;
        let level = options.thinking.as_deref();
        let budget = level.map(|level| thinking_budget(level).min(MOST_BUDGET));
        let thinking = object! {
            "includeThoughts": (!info.thinking_levels.is_empty() && !options.thinking_off).then_some(true),
            "thinkingBudget": budget.filter(|_| info.thinks_by_budget),
            "thinkingLevel": level.filter(|_| !info.thinks_by_budget).map(str::to_uppercase),
        };
        let config = object! {
            "maxOutputTokens": options.max_tokens,
            "temperature": options.temperature,
            "topP": options.top_p,
            "topK": options.top_k,
            "stopSequences": list(&options.stop_sequences),
            "thinkingConfig": thinking.unless_empty(),
        };
        let tools = object! { "functionDeclarations": list(prompt.tools.iter().map(tool)) };
        let system = |text| object! { "parts": list([object! { "text": text }]) };
        // Call ids, required signatures and media in results came with Gemini 3.
        let is_recent = !info.name.contains("gemini-2");
        object! {
            "generationConfig": config.unless_empty(),
            "tools": (!prompt.tools.is_empty()).then(|| list([tools])),
            "systemInstruction": prompt.system.map(system),
            "contents": list(prompt.turns.iter().flat_map(|turn| contents(turn, is_recent))),
        }
    }

    fn decode(&mut self, event: &str, draft: &mut Draft) -> Result<(), Refusal> {
        let event: Event = serde_json::from_str(event)?;
        if !event.error.is_null() {
            return Err(Refusal::from_error(&event.error));
        }
        if let Some(counts) = &event.usage_metadata {
            update(&mut draft.usage.input, &counts.prompt_token_count);
            update(&mut draft.usage.cache_read, &counts.cached_content_token_count);
            update(&mut self.answer_tokens, &counts.candidates_token_count);
            update(&mut self.thought_tokens, &counts.thoughts_token_count);
            draft.usage.output = self.answer_tokens.saturating_add(self.thought_tokens);
        }
        if event.prompt_feedback["blockReason"].is_string() {
            draft.finish = Some(Finish::Refusal);
        }
        let Some(candidate) = event.candidates.into_iter().flatten().next() else { return Ok(()) };
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            add_part(part, draft);
        }
        draft.finish = match text(&candidate.finish_reason) {
            "" | "FINISH_REASON_UNSPECIFIED" => draft.finish,
            "STOP" => Some(Finish::Complete),
            "MAX_TOKENS" | "CONTINUATION" => Some(Finish::Length),
            reason @ ("MALFORMED_FUNCTION_CALL"
            | "MALFORMED_RESPONSE"
            | "UNEXPECTED_TOOL_CALL"
            | "TOO_MANY_TOOL_CALLS"
            | "MISSING_THOUGHT_SIGNATURE"
            | "OTHER") => {
                return Err(Refusal::stopped(reason));
            }
            _ => Some(Finish::Refusal),
        };
        Ok(())
    }
}

fn add_part(part: Part, draft: &mut Draft) {
    let native = part.thought_signature.map(|signature| json!({ SIGNATURE: signature }));
    if let Some(call) = part.function_call {
        let at = draft.call(None, text(&call["id"]), text(&call["name"]), &call["args"]);
        draft.calls[at].native = native;
    } else if part.thought == Some(true) {
        draft.thought(text(&part.text));
        native.into_iter().for_each(|native| draft.seal_thought(native));
    } else {
        draft.text(text(&part.text));
        native.into_iter().for_each(|native| draft.seal_text(native));
    }
}

fn tool<'a>(tool: &'a Tool) -> Json<'a> {
    object! {
        "name": tool.name,
        "description": tool.description,
        "parametersJsonSchema": &*tool.parameters,
    }
}

fn contents<'a>(turn: &'a Turn, is_recent: bool) -> Vec<Json<'a>> {
    let content = |role, parts: Vec<Json<'a>>| object! { "role": role, "parts": parts };
    match turn {
        Turn::User(pieces) => vec![content("user", pieces.iter().map(part).collect())],
        Turn::Assistant(said) => vec![content("model", reply_parts(said, is_recent))],
        Turn::Results(results) => {
            let fits_inside = |media: &&Media| is_recent && !media.mime.starts_with("audio/");
            let (mut parts, mut attached) = (Vec::new(), Vec::new());
            for (result, pieces) in results {
                let (inside, after): (Vec<_>, Vec<_>) =
                    pieces.iter().filter_map(Piece::media).partition(fits_inside);
                let outcome = if result.failed { "error" } else { "output" };
                let response = object! {
                    "id": is_recent.then_some(&result.call_id),
                    "name": &result.tool,
                    "response": object! { outcome: text_among(pieces) },
                    "parts": list(inside.into_iter().map(inline)),
                };
                parts.push(object! { "functionResponse": response });
                attached.extend(after.into_iter().map(inline));
            }
            let attached = (!attached.is_empty()).then(|| content("user", attached));
            vec![content("user", parts), attached.into()]
        }
    }
}

fn reply_parts<'a>(said: &[Said<'a>], is_recent: bool) -> Vec<Json<'a>> {
    // Of parallel calls, only the first is signed.
    let mut stand_in = is_recent.then_some(UNSIGNED);
    let part = |said: &Said<'a>| match *said {
        Said::Text(text, native) => object! { "text": text, SIGNATURE: native.get(SIGNATURE) },
        Said::Thought(text, native) => {
            let signed =
                |signature| object! { "text": text, "thought": true, SIGNATURE: signature };
            native.get(SIGNATURE).map(signed).into()
        }
        Said::Call(call, native) => object! {
            "functionCall": object! {
                "id": is_recent.then_some(&call.id),
                "name": &call.name,
                "args": &call.arguments,
            },
            SIGNATURE: native[SIGNATURE].as_str().or(stand_in.take()),
        },
    };
    said.iter().map(part).collect()
}

fn part<'a>(piece: &'a Piece) -> Json<'a> {
    match piece {
        Piece::Text(text) => object! { "text": &**text },
        Piece::Media(media) => inline(media),
    }
}

fn inline(media: &Media) -> Json<'_> {
    object! { "inlineData": object! { "mimeType": &media.mime, "data": &media.data } }
}
