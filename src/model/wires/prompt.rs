//! A request as one model can take it, whatever its history holds.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde_json::Value;

use super::refusal::{Cause, Refusal};
use super::turn::{Piece, Said, Turn, is_blank, said};
use super::{Concession, schema};
use crate::base::text::head;
use crate::config::Wire;
use crate::model::{Media, Message, Model, Part, Request};

/// With room for the text, these stay inside the request limits of the large providers.
const MEDIA_COUNT: usize = 40;
const MEDIA_BYTES: usize = 18 << 20;

pub struct Prompt<'a> {
    pub model: &'a Model,
    pub system: Option<&'a str>,
    pub tools: Vec<Tool<'a>>,
    pub turns: Vec<Turn<'a>>,
    /// The Chat Completions field that every reply must have.
    pub reasoning_field: Option<&'a str>,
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

        let mut prompt = Self {
            model,
            system: Some(request.system).filter(|system| !is_blank(system)),
            tools: Vec::new(),
            turns: Vec::with_capacity(messages.len()),
            reasoning_field: (model.info.reasoning_field.as_deref())
                .filter(|field| *field != "reasoning_details")
                .or(made_at(Concession::ReasoningField).map(|_| "reasoning_content")),
            cache_key: request.cache_key,
            notices: Vec::new(),
            was_truncated: made_at(Concession::SmallWindow).is_some(),
        };
        for spec in request.tools {
            let (name, description) = (spec.name.as_str(), spec.description.as_str());
            match schema::adapt(&spec.parameters, model.endpoint.wire) {
                _ if !conceded.is_empty() && made_at(Concession::Tool(name.into())).is_some() => {}
                Some(parameters) => prompt.tools.push(Tool { name, description, parameters }),
                None if last_own.is_none() => prompt.notices.push(format!(
                    "The tool {name} is left out: its schema does not describe an object."
                )),
                None => {}
            }
        }
        for (at, message) in messages.iter().enumerate() {
            let (is_refused, is_new) = (at < media_from, Some(at) > last_own);
            let turn = match message {
                Message::User(parts) => Turn::User(prompt.pieces(parts, is_refused, is_new)),
                Message::Assistant(reply) => {
                    Turn::Assistant(said(reply, reply.model == id && at >= reasoning_from))
                }
                Message::Result(result) => {
                    Turn::Results(vec![(result, prompt.pieces(&result.parts, is_refused, is_new))])
                }
            };
            prompt.add(turn);
        }
        prompt.hand_over();
        prompt.budget_media();
        prompt.notices.dedup();
        prompt
    }

    fn add(&mut self, turn: Turn<'a>) {
        match (self.turns.last_mut(), turn) {
            (_, Turn::User(pieces)) if pieces.is_empty() => {}
            (_, Turn::Assistant(said)) if said.iter().all(|s| matches!(s, Said::Thought(..))) => {}
            // Some servers insist that the roles alternate.
            (Some(Turn::User(pieces)), Turn::User(more)) => pieces.extend(more),
            (Some(Turn::Results(results)), Turn::Results(more)) => results.extend(more),
            (_, turn @ Turn::Assistant(_)) => {
                self.hand_over();
                self.turns.push(turn);
            }
            (_, turn) => self.turns.push(turn),
        }
    }

    /// A model speaks only after the user or a tool has.
    fn hand_over(&mut self) {
        if let None | Some(Turn::Assistant(_)) = self.turns.last() {
            self.turns.push(Turn::User(vec![Piece::Text("Continue.".into())]));
        }
    }

    fn pieces(&mut self, parts: &'a [Part], is_refused: bool, is_new: bool) -> Vec<Piece<'a>> {
        let piece = |part: &'a Part| match part {
            Part::Text(text) => (!is_blank(text)).then(|| Piece::Text(text.into())),
            Part::Media(media) if is_refused => Some(note(media, "the provider refused it")),
            Part::Media(media) if takes(self.model, media) => Some(Piece::Media(media)),
            Part::Media(media) => {
                if is_new {
                    let (model, mime) = (self.model.info.id(), &media.mime);
                    self.notices.push(format!("{model} cannot take {mime}, so that is left out."));
                }
                Some(note(media, "this model cannot take it"))
            }
        };
        parts.iter().filter_map(piece).collect()
    }

    /// Over budget, the older half goes at once, so that the cached prefix seldom changes.
    fn budget_media(&mut self) {
        let (mut kept, mut bytes) = (VecDeque::new(), 0);
        let mut newest_overflowed = false;
        for (at, turn) in self.turns.iter_mut().enumerate() {
            for piece in turn.pieces_mut() {
                let Piece::Media(media) = *piece else { continue };
                bytes += media.data.len();
                kept.push_back((at, media, piece));
            }
            newest_overflowed = kept.len() > MEDIA_COUNT || bytes > MEDIA_BYTES;
            while newest_overflowed && let Some((from, media, piece)) = kept.pop_front() {
                // What has only just arrived may fill the whole budget.
                let share = if from == at { 1 } else { 2 };
                if kept.len() < MEDIA_COUNT / share && bytes <= MEDIA_BYTES / share {
                    kept.push_front((from, media, piece));
                    break;
                }
                bytes -= media.data.len();
                *piece = note(media, "the attachments were too many or too large");
            }
        }
        if newest_overflowed {
            self.notices.push(format!(
                "A request holds at most {MEDIA_COUNT} attachments or {} MiB of them, so the \
                 oldest are left out.",
                MEDIA_BYTES >> 20
            ));
        }
    }

    fn pieces_sent(&self) -> impl Iterator<Item = &Piece<'a>> {
        self.turns.iter().flat_map(|turn| {
            let (own, results): (&[_], &[_]) = match turn {
                Turn::User(pieces) => (pieces, &[]),
                Turn::Results(results) => (&[], results),
                Turn::Assistant(_) => (&[], &[]),
            };
            own.iter().chain(results.iter().flat_map(|(_, pieces)| pieces))
        })
    }

    pub fn has_media(&self) -> bool {
        self.pieces_sent().any(|piece| piece.media().is_some())
    }

    fn has_reasoning(&self) -> bool {
        let is_replayed = |said: &Said| match said {
            Said::Thought(..) => true,
            Said::Text(_, native) | Said::Call(_, native) => !native.is_null(),
        };
        self.turns
            .iter()
            .any(|t| matches!(t, Turn::Assistant(said) if said.iter().any(is_replayed)))
    }

    /// What could be left out to get past a refusal. Each concession removes its own ground.
    pub fn concession_for(&self, refusal: &Refusal) -> Option<Concession> {
        if refusal.cause() == Cause::Invalid {
            if let Some(tool) = refusal.blamed_tool(&self.tools) {
                return Some(Concession::Tool(tool.into()));
            } else if refusal.demands_reasoning_field() && self.reasoning_field.is_none() {
                return Some(Concession::ReasoningField);
            } else if refusal.blames_reasoning() && self.has_reasoning() {
                return Some(Concession::Reasoning);
            }
        }
        (self.has_media() && refusal.may_blame_media()).then_some(Concession::Media)
    }

    /// Local servers cut a long prompt in silence. It shows when they count fewer tokens than the
    /// prompt has words.
    pub fn truncation_notice(&self, counted: u64) -> Option<String> {
        const SMALLEST_WINDOW: u64 = 1024;
        let texts = || self.system.into_iter().chain(self.pieces_sent().filter_map(Piece::text));
        let bytes = texts().map(str::len).sum::<usize>() as u64;
        if self.was_truncated || counted < SMALLEST_WINDOW || bytes / 6 < counted {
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

    /// For providers that turn thinking on and off. `None` leaves it to the model.
    pub fn thinking_switch(&self) -> Option<bool> {
        let options = &self.model.options;
        (options.thinking.is_some() || options.thinking_off).then_some(!options.thinking_off)
    }

    pub fn cache_key(&self) -> Option<&str> {
        Some(head(self.cache_key, 64)).filter(|key| !key.is_empty())
    }

    pub fn is_for_copilot(&self) -> bool {
        self.model.info.provider.ends_with("copilot")
    }
}

fn takes(model: &Model, media: &Media) -> bool {
    let (info, wire) = (&model.info, model.endpoint.wire);
    match (media.mime.as_str(), wire) {
        ("image/gif", Wire::Gemini | Wire::Ollama) => false,
        ("image/png" | "image/jpeg" | "image/webp" | "image/gif", _) => info.takes_images,
        (_, Wire::Ollama) => false,
        ("application/pdf", _) => info.takes_pdf,
        (_, Wire::Anthropic | Wire::Responses) => false,
        (mime, _) => mime.starts_with("audio/") && info.takes_audio,
    }
}

fn note(media: &Media, why: &str) -> Piece<'static> {
    let name = media.name.as_deref().unwrap_or("An attachment");
    Piece::Text(format!("[{name} ({}) is left out: {why}.]", media.mime).into())
}
