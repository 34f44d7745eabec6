//! Google's `generateContent`.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::json::{Raw, text, update};
use super::prompt::Tool;
use super::refusal::Refusal;
use super::turn::{Piece, Results, Said, Turn, media_among, text_among};
use super::writer::{Json, Out, array, list};
use super::{Dialect, Draft, Prompt, address};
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
struct Event<'a> {
    #[serde(borrow)]
    candidates: Option<Vec<Candidate<'a>>>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Value,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Option<Vec<Part<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part<'a> {
    #[serde(borrow)]
    text: Raw<'a>,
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

    fn body(&self, prompt: &Prompt, out: &mut Out) {
        let Model { info, options, .. } = prompt.model;
        let budget = prompt.thinking.budget().filter(|_| info.thinks_by_budget);
        let level = prompt.thinking.level().filter(|_| !info.thinks_by_budget);
        let shows_thoughts = !info.thinking_levels.is_empty() && !options.thinking_off;
        let config = object! {
            "maxOutputTokens": options.max_tokens,
            "temperature": options.temperature,
            "topP": options.top_p,
            "topK": options.top_k,
            "stopSequences": list(&options.stop_sequences, Json::write),
            "thinkingConfig": object! {
                "includeThoughts": shows_thoughts.then_some(true),
                "thinkingBudget": budget.map(|budget| budget.min(MOST_BUDGET)),
                "thinkingLevel": level.map(str::to_uppercase),
            },
        };
        // Call ids, required signatures and media in results came with Gemini 3.
        let is_recent = !info.name.contains("gemini-2");
        out.put(object! {
            "generationConfig": config,
            "tools": array(object! { "functionDeclarations": list(&prompt.tools, tool) }),
            "systemInstruction": object! { "parts": array(object! { "text": prompt.system }) },
            "contents": list(prompt.turns.iter(), |turn, out| contents(turn, is_recent, out)),
        });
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
        draft.thought(&part.text.text());
        native.into_iter().for_each(|native| draft.seal_thought(native));
    } else {
        draft.text(&part.text.text());
        native.into_iter().for_each(|native| draft.seal_text(native));
    }
}

fn tool(tool: &Tool, out: &mut Out) {
    out.put(object! {
        "name": tool.name,
        "description": tool.description,
        "parametersJsonSchema": &*tool.parameters,
    });
}

fn contents(turn: Turn, is_recent: bool, out: &mut Out) {
    match turn {
        Turn::User(pieces) => out.put(object! { "role": "user", "parts": list(pieces, part) }),
        Turn::Assistant(said) => {
            out.put(object! { "role": "model", "parts": reply_parts(said, is_recent) })
        }
        Turn::Results(results) => responses(results, is_recent, out),
    }
}

fn responses(results: Results, is_recent: bool, out: &mut Out) {
    let fits_inside = |media: &&Media| is_recent && !media.mime.starts_with("audio/");
    let parts = list(results.iter(), |(result, pieces), out| {
        let outcome = if result.failed { "error" } else { "output" };
        let response = object! {
            "id": is_recent.then_some(&result.call_id),
            "name": &result.tool,
            "response": object! { outcome: text_among(pieces) },
            "parts": list(media_among(pieces).filter(fits_inside), inline),
        };
        out.put(object! { "functionResponse": response });
    });
    out.put(object! { "role": "user", "parts": parts });

    let media = results.iter().flat_map(|(_, pieces)| media_among(pieces));
    let mut others = media.filter(|media| !fits_inside(media)).peekable();
    if others.peek().is_some() {
        out.put(object! { "role": "user", "parts": list(others, inline) });
    }
}

fn reply_parts<'a>(said: &'a [Said<'a>], is_recent: bool) -> impl Json {
    // Of parallel calls, only the first is signed.
    let mut stand_in = is_recent.then_some(UNSIGNED);
    list(said, move |said, out| match *said {
        Said::Text(text, native) => {
            out.put(object! { "text": text, SIGNATURE: native.get(SIGNATURE) })
        }
        Said::Thought(text, native) => {
            if let Some(signature) = native.get(SIGNATURE) {
                out.put(object! { "text": text, "thought": true, SIGNATURE: signature });
            }
        }
        Said::Call(call, native) => {
            let signature = native[SIGNATURE].as_str().or(stand_in.take());
            let call = object! {
                "id": is_recent.then_some(&call.id),
                "name": &call.name,
                "args": &call.arguments,
            };
            out.put(object! { "functionCall": call, SIGNATURE: signature });
        }
    })
}

fn part(piece: &Piece, out: &mut Out) {
    match piece {
        Piece::Text(text) => out.put(object! { "text": &**text }),
        Piece::Media(media) => inline(media, out),
    }
}

fn inline(media: &Media, out: &mut Out) {
    out.put(object! { "inlineData": object! { "mimeType": &media.mime, "data": &media.data } });
}
