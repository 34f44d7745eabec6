//! Session updates become rows: finished ones for the scrollback, and a few that are still live.

mod card;
mod entry;
mod output;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use card::{Card, Detail};
pub use entry::{Entry, Severity};

use super::render::markdown::Markdown;
use super::render::{Look, Row, Span, layout};
use crate::protocol::acp::{self, SessionUpdate};

/// How many entries can be read again and copied; the scrollback has them all.
const REMEMBERED: usize = 200;

#[derive(Default)]
pub struct Transcript {
    /// Paths are shown as seen from here.
    pub cwd: PathBuf,
    finished: Vec<Row>,
    /// The last thing printed was a tool's single row, which another may follow without a gap.
    ends_tight: bool,
    /// The last thing printed was this call, for approval.
    ends_with_preview: Option<acp::ToolCallId>,
    stream: Option<Stream>,
    cards: Vec<Card>,
    plan: Vec<acp::PlanEntry>,
    entries: VecDeque<Arc<Entry>>,
}

/// The user's answer to a permission request.
pub struct Decision {
    pub is_rejected: bool,
    pub note: Option<String>,
}

/// A message that is still arriving.
struct Stream {
    speaker: Speaker,
    id: Option<acp::MessageId>,
    text: String,
    markdown: Markdown,
    has_printed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Speaker {
    User,
    Agent,
    Thought,
}

impl Transcript {
    pub fn new(cwd: PathBuf) -> Self {
        Self { cwd, ..Self::default() }
    }

    pub fn apply(&mut self, update: SessionUpdate, look: &Look) {
        match update {
            SessionUpdate::UserMessageChunk(chunk) => self.append_chunk(Speaker::User, chunk, look),
            SessionUpdate::AgentMessageChunk(chunk) => {
                self.append_chunk(Speaker::Agent, chunk, look)
            }
            SessionUpdate::AgentThoughtChunk(chunk) => {
                self.append_chunk(Speaker::Thought, chunk, look)
            }
            SessionUpdate::ToolCall(call) => self.update_card(call.into(), look),
            SessionUpdate::ToolCallUpdate(update) => self.update_card(update, look),
            SessionUpdate::Plan(plan) => {
                self.plan = plan.entries;
                if self.plan.iter().all(|step| step.status == acp::PlanEntryStatus::Completed) {
                    self.end_plan(look);
                }
            }
            SessionUpdate::Notice(notice) => self.add(notice.into(), look),
            _ => {}
        }
    }

    /// Prints an entry that is already whole.
    pub fn add(&mut self, entry: Entry, look: &Look) {
        self.end_stream(look);
        self.print(entry.rows(look), false);
        self.remember(entry);
    }

    /// Prints the whole of a call that awaits approval, and returns how many rows that took.
    pub fn preview(&mut self, update: acp::ToolCallUpdate, look: &Look) -> usize {
        self.end_stream(look);
        let id = update.tool_call_id.clone();
        let mut question = Card::new(id.clone());
        let card = self.cards.iter_mut().find(|card| card.id == id).unwrap_or(&mut question);
        card.update(update, &self.cwd);
        let rows = card.preview(look);
        let height = rows.len();
        self.print(rows, false);
        self.ends_with_preview = Some(id);
        height
    }

    pub fn decide(&mut self, id: &acp::ToolCallId, decision: Decision) {
        if let Some(card) = self.cards.iter_mut().find(|card| card.id == *id) {
            card.stop_reason = decision.is_rejected.then_some("rejected");
            card.note = decision.note;
        }
    }

    /// The calls that fail from here on did so because the user cancelled them.
    pub fn cancel(&mut self) {
        for card in &mut self.cards {
            card.stop_reason.get_or_insert("cancelled");
        }
    }

    /// Finishes everything that is still live.
    pub fn end_turn(&mut self, look: &Look) {
        self.end_stream(look);
        for mut card in std::mem::take(&mut self.cards) {
            card.stop_reason.get_or_insert("stopped");
            self.end_card(card, look);
        }
        self.end_plan(look);
    }

    pub fn take_finished(&mut self, look: &Look) -> Vec<Row> {
        if let Some(mut stream) = self.stream.take() {
            let rows = stream.markdown.take_finished(look);
            self.print_reply(rows, &mut stream.has_printed);
            self.stream = Some(stream);
        }
        std::mem::take(&mut self.finished)
    }

    /// The last `height` rows of what is still changing.
    pub fn live(&self, height: usize, spinner: &Span, look: &Look) -> Vec<Row> {
        let mut rows = Vec::new();
        if let Some(stream) = &self.stream {
            rows = match stream.speaker {
                Speaker::Agent => stream.markdown.clone().finish(look),
                Speaker::Thought => entry::thinking(&stream.text, look),
                Speaker::User => Entry::Prompt(stream.text.clone()).rows(look),
            };
            if !stream.has_printed && !rows.is_empty() {
                rows.insert(0, Row::default());
            }
        }
        let active =
            self.cards.iter().filter(|card| !card.awaits_approval() && !card.only_set_the_plan());
        let (previewed, active): (Vec<_>, Vec<_>) =
            active.partition(|card| self.ends_with_preview.as_ref() == Some(&card.id));
        rows.splice(..0, previewed.iter().flat_map(|card| card.printed(Detail::Brief, look)));
        let cards: Vec<_> =
            active.iter().take(height).flat_map(|card| card.live(spinner, look)).collect();
        if !cards.is_empty() && (!self.ends_tight || !rows.is_empty()) {
            rows.push(Row::default());
        }
        rows.extend(cards);
        if !self.plan.is_empty() {
            rows.push(Row::default());
            rows.extend(entry::plan_in_brief(&self.plan, look));
        }
        layout::last(rows, height)
    }

    /// What the turn is busy with, if that shows.
    pub fn activity(&self) -> Option<&'static str> {
        match self.stream.as_ref().map(|stream| stream.speaker) {
            Some(Speaker::Thought) => Some("Thinking"),
            Some(Speaker::Agent) => Some("Writing"),
            _ => self.cards.first().map(|_| "Running"),
        }
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Arc<Entry>> {
        self.entries.iter()
    }

    /// The entries, with those that are still live as they stand.
    pub fn into_entries(mut self, look: &Look) -> Vec<Arc<Entry>> {
        self.end_stream(look);
        let running = self.cards.into_iter().map(|card| Entry::Tool(card.into()).into());
        self.entries.into_iter().chain(running).collect()
    }

    fn append_chunk(&mut self, speaker: Speaker, chunk: acp::ContentChunk, look: &Look) {
        let continues = |s: &Stream| s.speaker == speaker && s.id == chunk.message_id;
        if !self.stream.as_ref().is_some_and(continues) {
            self.end_stream(look);
            // In a replay, only the next prompt tells that a turn is over.
            if speaker == Speaker::User {
                self.end_plan(look);
            }
        }
        let stream = self.stream.get_or_insert_with(|| Stream {
            speaker,
            id: chunk.message_id,
            text: String::new(),
            markdown: Markdown::default(),
            has_printed: false,
        });
        let text = entry::text_of(chunk.content);
        stream.text.push_str(&text);
        if speaker == Speaker::Agent {
            stream.markdown.push(&text, look);
        }
    }

    fn end_stream(&mut self, look: &Look) {
        let Some(mut stream) = self.stream.take().filter(|s| !s.text.trim().is_empty()) else {
            return;
        };
        match stream.speaker {
            Speaker::User => self.add(Entry::Prompt(stream.text), look),
            Speaker::Thought => {
                self.print(vec![entry::folded_thought(&stream.text, look)], false);
                self.remember(Entry::Thought(stream.text));
            }
            Speaker::Agent => {
                self.print_reply(stream.markdown.finish(look), &mut stream.has_printed);
                self.remember(Entry::Reply(stream.text));
            }
        }
    }

    fn update_card(&mut self, update: acp::ToolCallUpdate, look: &Look) {
        let index = match self.cards.iter().position(|card| card.id == update.tool_call_id) {
            Some(index) => index,
            // The call has ended and been printed, so a late update has nothing to change.
            None if update.fields.title.is_none() => return,
            None => {
                self.end_stream(look);
                self.cards.push(Card::new(update.tool_call_id.clone()));
                self.cards.len() - 1
            }
        };
        self.cards[index].update(update, &self.cwd);
        if self.cards[index].has_ended() {
            let card = self.cards.remove(index);
            self.end_card(card, look);
        }
    }

    fn end_card(&mut self, card: Card, look: &Look) {
        if card.only_set_the_plan() {
            return;
        }
        self.end_stream(look);
        if self.ends_with_preview.as_ref() == Some(&card.id) {
            self.finished.extend(card.outcome(look));
        } else {
            let latest = self.entries.back().map(|entry| &**entry);
            let is_users_own = matches!(latest, Some(Entry::Prompt(text)) if text.starts_with('!'));
            let rows = card.rows(if is_users_own { Detail::Whole } else { Detail::Brief }, look);
            self.print(rows, true);
        }
        self.remember(Entry::Tool(card.into()));
    }

    fn end_plan(&mut self, look: &Look) {
        if !self.plan.is_empty() {
            let plan = std::mem::take(&mut self.plan);
            self.add(Entry::Plan(plan), look);
        }
    }

    fn print_reply(&mut self, rows: Vec<Row>, has_printed: &mut bool) {
        if *has_printed {
            self.finished.extend(rows);
        } else if !rows.is_empty() {
            *has_printed = true;
            self.print(rows, false);
        }
    }

    fn print(&mut self, rows: Vec<Row>, is_tool: bool) {
        if !(self.ends_tight && is_tool) {
            self.finished.push(Row::default());
        }
        self.ends_tight = is_tool && rows.len() == 1;
        self.ends_with_preview = None;
        self.finished.extend(rows);
    }

    fn remember(&mut self, entry: Entry) {
        if self.entries.len() == REMEMBERED {
            self.entries.pop_front();
        }
        self.entries.push_back(entry.into());
    }
}
