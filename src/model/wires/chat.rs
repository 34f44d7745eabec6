//! OpenAI Chat Completions, and the many servers that imitate it.

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::json::{Json, items, join, list, text, update};
use super::prompt::Tool;
use super::refusal::Refusal;
use super::turn::{Piece, Said, Turn, text_among};
use super::{Dialect, Draft, Prompt, call_delta, file_name, openai_address};
use crate::base::files;
use crate::model::{Finish, Model};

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
struct Event {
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
    refusal: Option<String>,
    reasoning_content: Value,
    reasoning: Value,
    reasoning_text: Value,
    reasoning_opaque: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

impl Dialect for Chat {
    fn url(&self, prompt: &Prompt) -> Url {
        openai_address(prompt, "/chat/completions")
    }

    fn body<'a>(&self, prompt: &'a Prompt) -> Json<'a> {
        let Model { info, options, endpoint } = prompt.model;
        let provider = info.provider.as_str();
        let is_openai = matches!(provider, "openai" | "azure")
            || endpoint.url.domain() == Some("api.openai.com");
        let is_router = provider == "openrouter";
        let limit = if is_openai { "max_completion_tokens" } else { "max_tokens" };
        let effort = options.thinking.as_deref();
        let is_llama = matches!(provider, "llamacpp" | "local");
        let switch = prompt.thinking_switch();
        let deepseek_switch = |on| object! { "type": if on { "enabled" } else { "disabled" } };
        let llama_switch = |on: bool| object! { "enable_thinking": on };
        let caches_on_request = is_router && info.name.contains("anthropic/");
        object! {
            "model": &info.name,
            "stream": options.stream,
            "stream_options": options.stream.then(|| object! { "include_usage": true }),
            limit: prompt.output_limit(),
            "temperature": options.temperature,
            "top_p": options.top_p,
            "top_k": options.top_k.filter(|_| !is_openai),
            "frequency_penalty": options.frequency_penalty,
            "presence_penalty": options.presence_penalty,
            "stop": list(&options.stop_sequences),
            "reasoning_effort": effort.filter(|_| !is_router),
            "reasoning": effort.filter(|_| is_router).map(|effort| object! { "effort": effort }),
            "thinking": switch.filter(|_| provider == "deepseek").map(deepseek_switch),
            "chat_template_kwargs": switch.filter(|_| is_llama).map(llama_switch),
            "prompt_cache_key": prompt.cache_key().filter(|_| is_openai),
            "cache_control": caches_on_request.then(|| object! { "type": "ephemeral" }),
            "tools": list(prompt.tools.iter().map(tool)),
            "messages": messages(prompt),
        }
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
        let thoughts = [
            ("reasoning_content", text(&delta.reasoning_content)),
            ("reasoning", text(&delta.reasoning)),
            ("reasoning_text", text(&delta.reasoning_text)),
        ];
        if let Some((field, thought)) = thoughts.into_iter().find(|(_, text)| !text.is_empty()) {
            self.field = Some(field);
            draft.thought(thought);
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            draft.size += detail.to_string().len();
            self.add_detail(detail);
        }
        self.opaque = delta.reasoning_opaque.or(self.opaque.take());
        draft.text(text(&delta.content));
        // Mistral sends parts.
        for part in items(&delta.content) {
            items(&part["thinking"]).iter().for_each(|part| draft.thought(text(&part["text"])));
            draft.text(text(&part["text"]));
        }
        draft.text(&delta.refusal.unwrap_or_default());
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

pub fn tool<'a>(tool: &'a Tool) -> Json<'a> {
    let function = object! {
        "name": tool.name,
        "description": tool.description,
        "parameters": &*tool.parameters,
    };
    object! { "type": "function", "function": function }
}

fn messages<'a>(prompt: &'a Prompt) -> Vec<Json<'a>> {
    let mut messages =
        vec![prompt.system.map(|s| object! { "role": "system", "content": s }).into()];
    // Mistral refuses a user's message that follows a result.
    let interlude =
        || is_mistral(prompt).then(|| object! { "role": "assistant", "content": "Noted." });
    let mut follows_result = false;
    for turn in &prompt.turns {
        if std::mem::take(&mut follows_result) && matches!(turn, Turn::User(_)) {
            messages.extend(interlude());
        }
        match turn {
            Turn::User(pieces) if pieces.iter().all(|piece| piece.media().is_none()) => {
                messages.push(object! { "role": "user", "content": text_among(pieces) })
            }
            Turn::User(pieces) => {
                messages.push(object! { "role": "user", "content": list(pieces.iter().map(part)) })
            }
            Turn::Assistant(said) => messages.push(assistant(prompt, said)),
            Turn::Results(results) => {
                // A result holds only text, so its media follow in a message of their own.
                let mut attached = Vec::new();
                for (result, pieces) in results {
                    let (id, content) = (call_id(prompt, &result.call_id), text_among(pieces));
                    messages.push(
                        object! { "role": "tool", "tool_call_id": id.clone(), "content": content },
                    );
                    for piece in pieces.iter().filter(|piece| piece.media().is_some()) {
                        let label = format!("Attached to the result of {id}:");
                        attached.extend([object! { "type": "text", "text": label }, part(piece)]);
                    }
                }
                follows_result = attached.is_empty();
                if !attached.is_empty() {
                    messages.extend(interlude());
                    messages.push(object! { "role": "user", "content": attached });
                }
            }
        }
    }
    messages
}

fn is_mistral(prompt: &Prompt) -> bool {
    prompt.model.info.provider == "mistral"
}

/// Mistral takes only ids of nine letters and digits.
fn call_id(prompt: &Prompt, id: &str) -> String {
    if is_mistral(prompt) { format!("{:.9}", files::digest(id.as_bytes())) } else { id.into() }
}

fn assistant<'a>(prompt: &'a Prompt, said: &'a [Said]) -> Json<'a> {
    let calls = said.iter().filter_map(Said::call).map(|(call, native)| {
        object! {
            "id": call_id(prompt, &call.id),
            "type": "function",
            "function": object! { "name": &call.name, "arguments": call.arguments.to_string() },
            "extra_content": native.get("extra_content"),
        }
    });
    let echo = |key| {
        said.iter().find_map(|said| match said {
            Said::Thought(_, native) => native.get(key),
            _ => None,
        })
    };
    let field = prompt.reasoning_field.or_else(|| echo("field")?.as_str());
    let thought = field.map(|_| join(said.iter().filter_map(Said::thought), ""));
    let field = field.unwrap_or_default();
    object! {
        "role": "assistant",
        "content": join(said.iter().filter_map(Said::text), ""),
        field: thought,
        "reasoning_details": echo("reasoning_details"),
        "reasoning_opaque": echo("reasoning_opaque"),
        "tool_calls": list(calls),
    }
}

fn part<'a>(piece: &'a Piece) -> Json<'a> {
    let media = match piece {
        Piece::Text(text) => return object! { "type": "text", "text": &**text },
        Piece::Media(media) => *media,
    };
    let (kind, content) = match media.mime.split_once('/') {
        Some(("image", _)) => ("image_url", object! { "url": Json::DataUrl(media) }),
        Some(("audio", format)) => {
            let format = if format == "mpeg" { "mp3" } else { format.trim_start_matches("x-") };
            ("input_audio", object! { "data": &media.data, "format": format })
        }
        _ => ("file", object! { "filename": file_name(media), "file_data": Json::DataUrl(media) }),
    };
    object! { "type": kind, kind: content }
}
