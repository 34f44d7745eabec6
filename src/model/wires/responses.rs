//! OpenAI Responses, with nothing stored on the server.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::json::{Raw, items, text, update};
use super::prompt::Tool;
use super::refusal::Refusal;
use super::turn::{Piece, Said, Turn, has_media, text_among, without_trailing_thoughts};
use super::writer::{Out, array, data_url, encoded, list};
use super::{Dialect, Draft, Prompt, file_name, openai_address};
use crate::model::{Finish, Model};

/// A ChatGPT plan takes functions only inside a namespace.
const NAMESPACE: &str = "kit";
const LEAST_OUTPUT: u64 = 16;

#[derive(Default)]
pub struct Responses {
    output_limit: Option<u64>,
    /// Deltas have brought the text of the item now open, so its end need not.
    has_streamed_text: bool,
    has_streamed_thought: bool,
}

/// The frequent events need no more than this.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    r#type: Raw<'a>,
    output_index: Option<u64>,
    delta: Raw<'a>,
    item: Value,
}

impl Dialect for Responses {
    fn url(&self, prompt: &Prompt) -> Url {
        openai_address(prompt, "/responses")
    }

    fn body(&self, prompt: &Prompt, out: &mut Out) {
        let Model { info, options, endpoint } = prompt.model;
        let is_plan = endpoint.credential.is_chatgpt_plan();
        let thinks = prompt.thinking.level().is_some();
        let samples = !is_plan && !thinks;
        let functions = list(&prompt.tools, tool);
        let tools = |out: &mut Out| match is_plan && !prompt.tools.is_empty() {
            true => out.put(array(object! {
                "type": "namespace",
                "name": NAMESPACE,
                "description": "The coding agent's tools.",
                "tools": functions,
            })),
            false => out.put(functions),
        };
        out.put(object! {
            "model": &info.name,
            "stream": options.stream || is_plan,
            "store": false,
            "max_output_tokens": self.output_limit,
            "temperature": options.temperature.filter(|_| samples),
            "top_p": options.top_p.filter(|_| samples),
            "reasoning": object! {
                "effort": prompt.thinking.effort(),
                "summary": thinks.then_some("auto"),
            },
            "include": array(thinks.then_some("reasoning.encrypted_content")),
            "prompt_cache_key": prompt.cache_key(),
            "tools": tools,
            "instructions": prompt.system,
            "input": list(prompt.turns.iter(), |turn, out| input(turn, is_plan, out)),
        });
    }

    fn decode(&mut self, json: &str, draft: &mut Draft) -> Result<(), Refusal> {
        if json == "[DONE]" {
            return Ok(());
        }
        let Event { r#type, output_index, delta, item } = serde_json::from_str(json)?;
        let open_call = |draft: &Draft| draft.calls.iter().rposition(|c| c.index == output_index);
        match r#type.text().trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => {
                self.has_streamed_text = true;
                draft.text(&delta.text());
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.has_streamed_thought = true;
                draft.thought(&delta.text());
            }
            "reasoning_summary_part.added" if self.has_streamed_thought => draft.thought("\n\n"),
            "function_call_arguments.delta" => {
                if let Some(call) = open_call(draft) {
                    draft.more_arguments(call, &delta.text());
                }
            }
            "output_item.added" if item["type"] == "function_call" => {
                draft.call(output_index, text(&item["call_id"]), text(&item["name"]), &Value::Null);
            }
            "output_item.done" => self.end_item(&item, draft),
            "completed" | "incomplete" | "failed" | "error" | "" => {
                let event: Value = serde_json::from_str(json)?;
                return self.end(event.get("response").unwrap_or(&event), draft);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Responses {
    pub fn new(Model { options, endpoint, .. }: &Model) -> Self {
        let limit = options.max_tokens.filter(|_| !endpoint.credential.is_chatgpt_plan());
        Self { output_limit: limit.map(|limit| limit.max(LEAST_OUTPUT)), ..Self::default() }
    }

    fn end_item(&mut self, item: &Value, draft: &mut Draft) {
        let texts =
            |field| items(&item[field]).iter().map(|p| p.get("refusal").unwrap_or(&p["text"]));
        match text(&item["type"]) {
            "message" => {
                if !std::mem::take(&mut self.has_streamed_text) {
                    texts("content").for_each(|part| draft.text(text(part)));
                }
                draft.seal_text(kept(item, &["id", "phase"]));
            }
            "reasoning" => {
                if !std::mem::take(&mut self.has_streamed_thought) {
                    let parts: Vec<_> =
                        texts("summary").chain(texts("content")).map(text).collect();
                    draft.thought(&parts.join("\n\n"));
                }
                // An item with neither is a mere reference, and the server has stored nothing.
                if !text(&item["encrypted_content"]).is_empty() || texts("content").count() > 0 {
                    draft.seal_thought(json!({ "item": item }));
                }
            }
            "function_call" => {
                let id = text(&item["call_id"]);
                let open =
                    draft.calls.iter().position(|call| call.id == id && call.native.is_none());
                let at =
                    open.unwrap_or_else(|| draft.call(None, id, text(&item["name"]), &Value::Null));
                draft.calls[at].native = Some(kept(item, &["id", "status"]));
                if !item["arguments"].is_null() {
                    draft.calls[at].arguments.clear();
                    draft.arguments(at, &item["arguments"]);
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, response: &Value, draft: &mut Draft) -> Result<(), Refusal> {
        let has_failed = response["type"] == "error" || response["status"] == "failed";
        if has_failed || !response["error"].is_null() {
            return Err(Refusal::from_error(response));
        }
        if !["output", "status", "usage", "id"].iter().any(|key| response.get(key).is_some()) {
            return Ok(());
        }
        if draft.size == 0 {
            items(&response["output"]).iter().for_each(|item| self.end_item(item, draft));
        }
        let (usage, counts) = (&mut draft.usage, &response["usage"]);
        update(&mut usage.input, &counts["input_tokens"]);
        update(&mut usage.output, &counts["output_tokens"]);
        update(&mut usage.cache_read, &counts["input_tokens_details"]["cached_tokens"]);
        update(&mut usage.cache_write, &counts["input_tokens_details"]["cache_write_tokens"]);
        // Local servers report a reply that hit the limit as completed.
        let hit_limit = self.output_limit.is_some_and(|limit| usage.output >= limit);
        draft.finish = Some(match text(&response["incomplete_details"]["reason"]) {
            "content_filter" => Finish::Refusal,
            _ if hit_limit || response["status"] == "incomplete" => Finish::Length,
            _ => Finish::Complete,
        });
        draft.end();
        Ok(())
    }
}

fn kept(item: &Value, keys: &[&str]) -> Value {
    keys.iter().filter(|key| item[key].is_string()).map(|key| (*key, item[key].clone())).collect()
}

fn tool(tool: &Tool, out: &mut Out) {
    out.put(object! {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": &*tool.parameters,
        "strict": false,
    });
}

fn input(turn: Turn, is_plan: bool, out: &mut Out) {
    match turn {
        Turn::User(pieces) => out.put(object! { "role": "user", "content": list(pieces, part) }),
        Turn::Assistant(said) => {
            without_trailing_thoughts(said).iter().for_each(|said| item(said, is_plan, out))
        }
        Turn::Results(results) => {
            for (result, pieces) in results.iter() {
                let output = |out: &mut Out| match has_media(pieces) {
                    true => out.put(list(pieces, part)),
                    false => out.put(text_among(pieces)),
                };
                out.put(object! {
                    "type": "function_call_output",
                    "call_id": &result.call_id,
                    "output": output,
                });
            }
        }
    }
}

fn item(said: &Said, is_plan: bool, out: &mut Out) {
    match *said {
        Said::Thought(_, native) => out.put(native.get("item")),
        Said::Text(text, native) => out.put(object! {
            "type": "message",
            "role": "assistant",
            "id": native.get("id"),
            "status": "completed",
            "phase": native.get("phase"),
            "content": array(object! {
                "type": "output_text",
                "text": text,
                "annotations": &json!([]),
            }),
        }),
        Said::Call(call, native) => out.put(object! {
            "type": "function_call",
            "id": native.get("id"),
            "call_id": &call.id,
            "namespace": is_plan.then_some(NAMESPACE),
            "name": &call.name,
            "arguments": encoded(&call.arguments),
            "status": native.get("status"),
        }),
    }
}

fn part(piece: &Piece, out: &mut Out) {
    match piece {
        Piece::Text(text) => out.put(object! { "type": "input_text", "text": &**text }),
        Piece::Media(media) if media.mime.starts_with("image/") => out.put(object! {
            "type": "input_image",
            "image_url": data_url(media),
            "detail": "auto",
        }),
        Piece::Media(media) => out.put(object! {
            "type": "input_file",
            "filename": file_name(media),
            "file_data": data_url(media),
        }),
    }
}
