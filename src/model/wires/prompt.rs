//! A request as one model can take it, whatever its history holds.

use std::borrow::Cow;

use serde_json::Value;

use super::attachments::{self, note};
use super::thinking::Thinking;
use super::turn::{Piece, Turns, is_blank};
use super::{Concession, schema};
use crate::base::text::head;
use crate::model::{Message, Model, Part, Request};

pub struct Prompt<'a> {
    pub model: &'a Model,
    pub system: Option<&'a str>,
    pub tools: Vec<Tool<'a>>,
    pub turns: Turns<'a>,
    pub thinking: Thinking<'a>,
    /// On Chat Completions, every reply must have that field.
    pub needs_reasoning_content: bool,
    cache_key: &'a str,
    /// What was left out that the user has not heard of yet.
    pub notices: Vec<String>,
    was_truncated: bool,
}

pub struct Tool<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub parameters: Cow<'a, Value>,
}

impl<'a> Prompt<'a> {
    pub fn new(model: &'a Model, request: &Request<'a>, fresh: &[Concession]) -> Self {
        let (id, messages) = (model.info.id(), request.messages);
        let own_replies = messages.iter().enumerate().filter_map(|(at, message)| match message {
            Message::Assistant(reply) if reply.model == id => Some((at, reply)),
            _ => None,
        });
        let last_own = own_replies.clone().next_back().map(|(at, _)| at);
        let conceded: Vec<_> = own_replies
            .flat_map(|(at, reply)| Concession::recorded(reply).into_iter().map(move |c| (at, c)))
            .chain(fresh.iter().map(|concession| (messages.len(), concession.clone())))
            .collect();
        let made_at = |kind| conceded.iter().rfind(|(_, made)| *made == kind).map(|(at, _)| *at);
        let reasoning_from = made_at(Concession::Reasoning).unwrap_or(0);
        let media_from = made_at(Concession::Media).unwrap_or(0);
        let is_conceded = |kind| made_at(kind).is_some();

        let (mut tools, mut notices) = (Vec::new(), Vec::new());
        for spec in request.tools {
            let (name, description) = (spec.name.as_str(), spec.description.as_str());
            match schema::adapt(&spec.parameters, model.endpoint.wire) {
                _ if !conceded.is_empty() && is_conceded(Concession::Tool(name.into())) => {}
                Ok(parameters) => tools.push(Tool { name, description, parameters }),
                Err(why) if last_own.is_none() => {
                    notices.push(format!("The tool {name} is left out: {why}."))
                }
                Err(_) => {}
            }
        }

        let mut turns = Turns::with_room_for(messages.len());
        for (at, message) in messages.iter().enumerate() {
            let piece = |part: &'a Part| match part {
                Part::Text(text) => (!is_blank(text)).then(|| Piece::Text(text.into())),
                Part::Media(media) if at < media_from => {
                    Some(note(media, "the provider refused it"))
                }
                Part::Media(media) if attachments::is_taken(media, model) => {
                    Some(Piece::Media(media))
                }
                Part::Media(media) => {
                    if Some(at) > last_own {
                        notices
                            .push(format!("{id} cannot take {}, so that is left out.", media.mime));
                    }
                    Some(note(media, "this model cannot take it"))
                }
            };
            match message {
                Message::User(parts) => turns.add_user(parts.iter().filter_map(piece)),
                Message::Assistant(reply) => {
                    turns.add_reply(reply, reply.model == id && at >= reasoning_from)
                }
                Message::Result(it) => turns.add_result(it, it.parts.iter().filter_map(piece)),
            }
        }
        turns.hand_over();
        notices.extend(attachments::keep_to_budget(&mut turns));
        notices.dedup();

        Self {
            model,
            system: Some(request.system).filter(|system| !is_blank(system)),
            tools,
            turns,
            thinking: Thinking::of(model, is_conceded),
            needs_reasoning_content: model.info.needs_reasoning_content
                || is_conceded(Concession::ReasoningField),
            cache_key: request.cache_key,
            notices,
            was_truncated: is_conceded(Concession::SmallWindow),
        }
    }

    /// Local servers cut a long prompt in silence. It shows when they count fewer tokens than the
    /// prompt has words.
    pub fn truncation_notice(&self, counted: u64) -> Option<String> {
        const SMALLEST_WINDOW: u64 = 1024;
        let texts =
            || self.system.into_iter().chain(self.turns.pieces.iter().filter_map(Piece::text));
        let bytes = || texts().map(str::len).sum::<usize>() as u64;
        if self.was_truncated || counted < SMALLEST_WINDOW || bytes() / 6 < counted {
            return None;
        }
        let words = texts().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        let mut least_tokens = words.flat_map(|word| word.as_bytes().chunks(12));
        least_tokens.nth((counted + counted / 8) as usize)?;
        Some(format!(
            "The server read only {counted} tokens of a longer prompt, so {} may miss its \
             instructions and tools. {}",
            self.model.info.id(),
            Concession::SmallWindow.explain()
        ))
    }

    /// The user's output limit, or else the model's own. Some servers count it against the context
    /// window, so it leaves most of that to the prompt.
    pub fn output_limit(&self) -> Option<u64> {
        let Model { info, options, .. } = self.model;
        options.max_tokens.or(info.max_output.map(|most| most.min((info.context / 4).max(1024))))
    }

    pub fn cache_key(&self) -> Option<&str> {
        Some(head(self.cache_key, 64)).filter(|key| !key.is_empty())
    }

    pub fn is_for_copilot(&self) -> bool {
        self.model.info.provider.ends_with("copilot")
    }
}
