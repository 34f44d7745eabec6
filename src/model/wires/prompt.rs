//! A request fitted to one model: without the tools, media and reasoning that it cannot take.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use super::attachments::{self, note};
use super::history::{Content, History, is_blank};
use super::schema;
use super::thinking::Thinking;
use super::workaround::{Workaround, Workarounds};
use crate::base::text::head;
use crate::model::{Message, Model, Part, Request, ToolSpec};

pub struct Prompt<'a> {
    pub model: &'a Model,
    pub system: Option<&'a str>,
    pub tools: Vec<Tool<'a>>,
    pub history: History<'a>,
    pub thinking: Thinking<'a>,
    /// On Chat Completions, every reply must have that field.
    pub needs_reasoning_content: bool,
    /// Sentences for the user about what is left out for the first time.
    pub notices: Vec<String>,
    cache_key: &'a str,
    workarounds: Workarounds,
}

/// Serialized, it is a function as OpenAI's wires declare one.
#[derive(Serialize)]
pub struct Tool<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub parameters: Cow<'a, Value>,
}

impl<'a> Prompt<'a> {
    /// `adopted` are the workarounds that earlier attempts at this request have called for.
    pub fn new(model: &'a Model, request: &Request<'a>, adopted: &[Workaround]) -> Self {
        let id = model.info.id();
        let workarounds = Workarounds::collect(&id, request.messages, adopted);
        let mut prompt = Self {
            model,
            system: Some(request.system).filter(|system| !is_blank(system)),
            tools: Vec::new(),
            history: History::default(),
            thinking: Thinking::of(model, &workarounds),
            needs_reasoning_content: model.info.needs_reasoning_content
                || workarounds.has(&Workaround::SendReasoningContent),
            notices: Vec::new(),
            cache_key: request.cache_key,
            workarounds,
        };
        // The user has already been told of what was left out before this model's last reply.
        let is_own = |it: &Message| matches!(it, Message::Assistant(reply) if reply.model == id);
        let last_reply = request.messages.iter().rposition(is_own);
        prompt.add_tools(request.tools, last_reply.is_none());
        prompt.add_messages(request.messages, last_reply);
        prompt.notices.dedup();
        prompt
    }

    fn add_tools(&mut self, specs: &'a [ToolSpec], is_first_request: bool) {
        for ToolSpec { name, description, parameters } in specs {
            match schema::adapt(parameters, self.model.endpoint.wire) {
                _ if self.workarounds.drops_tool(name) => {}
                Ok(parameters) => self.tools.push(Tool { name, description, parameters }),
                Err(why) if is_first_request => {
                    self.notices.push(format!("The tool {name} is left out: {why}."))
                }
                Err(_) => {}
            }
        }
    }

    fn add_messages(&mut self, messages: &'a [Message], last_reply: Option<usize>) {
        let id = self.model.info.id();
        let reasoning_from = self.workarounds.adopted_at(&Workaround::DropReasoning).unwrap_or(0);
        let media_from = self.workarounds.adopted_at(&Workaround::DropMedia).unwrap_or(0);
        for (at, message) in messages.iter().enumerate() {
            let content = |part: &'a Part| match part {
                Part::Text(text) => (!is_blank(text)).then(|| Content::Text(text.into())),
                Part::Media(media) if at < media_from => {
                    Some(note(media, "the provider refused it"))
                }
                Part::Media(media) if attachments::is_supported(media, self.model) => {
                    Some(Content::Media(media))
                }
                Part::Media(media) => {
                    if Some(at) > last_reply {
                        let mime = &media.mime;
                        self.notices.push(format!("{id} cannot take {mime}, so that is left out."));
                    }
                    Some(note(media, "this model cannot take it"))
                }
            };
            match message {
                Message::User(parts) => {
                    self.history.push_user(parts.iter().filter_map(content).collect())
                }
                Message::Assistant(reply) => {
                    self.history.push_reply(reply, reply.model == id && at >= reasoning_from)
                }
                Message::Result(result) => {
                    let contents = result.parts.iter().filter_map(content).collect();
                    self.history.push_result((result, contents))
                }
            }
        }
        self.history.prepare_for_reply();
        if let Some(notice) = attachments::keep_to_budget(&mut self.history) {
            self.notices.push(notice);
        }
    }

    /// Local servers cut a long prompt in silence. It shows when they count fewer tokens than the
    /// prompt has words.
    pub fn truncation_notice(&self, counted: u64) -> Option<String> {
        const SMALLEST_WINDOW: u64 = 1024;
        let texts =
            || self.system.into_iter().chain(self.history.contents().filter_map(Content::text));
        let bytes = || texts().map(str::len).sum::<usize>() as u64;
        let is_reported = self.workarounds.has(&Workaround::TruncationReported);
        if is_reported || counted < SMALLEST_WINDOW || bytes() / 6 < counted {
            return None;
        }
        let words = texts().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        let mut tokens_at_least = words.flat_map(|word| word.as_bytes().chunks(12));
        tokens_at_least.nth((counted + counted / 8) as usize)?;
        Some(format!(
            "The server read only {counted} tokens of a longer prompt, so {} may miss its \
             instructions and tools. {}",
            self.model.info.id(),
            Workaround::TruncationReported.explain()
        ))
    }

    /// The user's output limit, or else the model's own. Some servers count it against the context
    /// window, so it leaves most of that to the prompt.
    pub fn output_limit(&self) -> Option<u64> {
        let Model { info, options, .. } = self.model;
        let share = (info.context / 4).max(1024);
        options.generation.max_tokens.or(info.max_output.map(|most| most.min(share)))
    }

    pub fn cache_key(&self) -> Option<&str> {
        Some(head(self.cache_key, 64)).filter(|key| !key.is_empty())
    }

    pub fn is_for_copilot(&self) -> bool {
        self.model.info.provider.ends_with("copilot")
    }
}
