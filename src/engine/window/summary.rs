//! Summarising a conversation's older steps, and choosing what must survive word for word.

use anyhow::{Result, ensure};

use super::bytes_in;
use super::view::{self, BYTES_PER_TOKEN, View};
use crate::base::text;
use crate::engine::model_selection::ModelSelection;
use crate::engine::turn::TokenBudget;
use crate::journal::{Entries, Entry, EntryId, Event, Step};
use crate::model::{BlockContent, Failure, FailureKind, Model, Part, text_of};

const INSTRUCTION: &str = "You write the notes from which a coding agent will go on with its work, having forgotten \
    the conversation below. Merge any earlier notes into yours. Give the user's goals and rules, what is finished, \
    what was learned and decided, the files that matter, and what remains. Be exact and brief. Answer with the notes alone.";

/// How much of a call or a result the summary's author gets to read.
const EXCERPT_BYTES: usize = 600;
const SMALLEST_PIECE: usize = 1_000;

/// The steps that a summary is to replace.
pub struct OlderSteps {
    /// The first entry that stays.
    keep_from: EntryId,
    transcript: String,
    /// The parts of these steps that are kept word for word, after the summary.
    verbatim: Vec<Part>,
    /// The size of the rest, which the summary stands for.
    pub replaced_bytes: u64,
}

/// The first of the latest messages that together fit in `tokens`. A call stays with its result.
pub fn recent_from(view: &View<'_>, tokens: u64) -> Option<EntryId> {
    let mut bytes = 0;
    let fitting = view.entries.iter().rev().take_while(|entry| {
        bytes += view.bytes(entry);
        bytes <= tokens * BYTES_PER_TOKEN
    });
    fitting
        .filter(|entry| matches!(entry.event, Event::Prompt(_) | Event::Reply { .. }))
        .last()
        .map(|entry| entry.id)
}

impl OlderSteps {
    /// All but about `keep` tokens of the latest steps. `None` if that leaves nothing.
    pub fn of(entries: &Entries, keep: u64, window: u64) -> Option<Self> {
        let view = View::of(entries);
        let keep_from = recent_from(&view, keep).unwrap_or(entries.next_id());
        let old = || view.entries.iter().take_while(|entry| entry.id < keep_from);
        // An earlier summary is its notes, and then what it kept word for word.
        let mut transcript = match view.summary.as_deref() {
            Some([Part::Text(notes), kept @ ..]) => {
                format!("{notes}\n\n{}\n\n", text::elide(&text_of(kept), 5 * EXCERPT_BYTES))
            }
            _ => String::new(),
        };
        for entry in old() {
            append_to_transcript(entry, &mut transcript);
        }
        if transcript.is_empty() {
            return None;
        }
        let bytes = view.summary.as_deref().map_or(0, view::bytes_of)
            + old().map(|entry| view.bytes(entry)).sum::<u64>();
        let verbatim = verbatim(entries, keep_from, window.saturating_mul(BYTES_PER_TOKEN) / 3);
        Some(Self {
            keep_from,
            transcript,
            replaced_bytes: bytes.saturating_sub(view::bytes_of(&verbatim)),
            verbatim,
        })
    }

    /// Has the model read the transcript in pieces that fit its window, carrying its notes from one
    /// piece to the next.
    pub async fn summarise(
        &self,
        selection: &ModelSelection,
        model: &Model,
        focus: &str,
        budget: TokenBudget<'_>,
    ) -> Result<String> {
        let mut window = bytes_in(model.info.context);
        let (mut notes, mut rest) = (String::new(), self.transcript.as_str());
        while !rest.is_empty() {
            ensure!(!budget.is_spent(), "the token budget is spent");
            let piece = text::head(rest, (window / 2).max(SMALLEST_PIECE));
            let (instruction, material) = (instruction(window, focus), material(&notes, piece));
            match selection.ask(model, &instruction, vec![material]).await {
                Ok(merged) => {
                    notes = merged;
                    rest = rest.split_at(piece.len()).1;
                }
                Err(error) => match error.downcast_ref::<Failure>().map(|failure| failure.kind) {
                    // The window is smaller than we took it to be, so at least halve the piece.
                    Some(FailureKind::Overflow { context }) if piece.len() > SMALLEST_PIECE => {
                        window = context.map_or(usize::MAX, bytes_in).min(piece.len());
                    }
                    _ => return Err(error),
                },
            }
            ensure!(
                notes.len() <= (window / 4).max(SMALLEST_PIECE),
                "the summary is too long for the window"
            );
        }
        ensure!(
            (notes.len() as u64) < self.replaced_bytes,
            "the summary is no shorter than what it would replace"
        );
        Ok(notes)
    }

    /// The event that puts `notes` in the place of these steps.
    pub fn replace_with(self, notes: &str) -> Event {
        let notes = format!("The earlier conversation was replaced by these notes:\n\n{notes}");
        let summary = std::iter::once(Part::Text(notes)).chain(self.verbatim).collect();
        Event::Compacted { summary, keep_from: self.keep_from }
    }
}

fn instruction(window_bytes: usize, focus: &str) -> String {
    let words = (window_bytes / 80).min(1_500);
    match focus {
        "" => format!("{INSTRUCTION} Use at most {words} words."),
        _ => format!("{INSTRUCTION} Use at most {words} words. Above all, keep: {focus}"),
    }
}

fn material(notes: &str, piece: &str) -> Part {
    let earlier = match notes {
        "" => String::new(),
        _ => format!("<earlier_notes>\n{notes}\n</earlier_notes>\n"),
    };
    Part::Text(format!("{earlier}<conversation>\n{piece}\n</conversation>\nNow write the notes."))
}

fn append_to_transcript(entry: &Entry, transcript: &mut String) {
    let mut say = |who: &str, what: &str| transcript.extend([who, ": ", what, "\n\n"]);
    match &entry.event {
        Event::Prompt(prompt) => {
            say("User", &text::elide(&text_of(&prompt.parts), 20 * EXCERPT_BYTES))
        }
        Event::Context { parts, pinned: false, .. } => {
            say("Note", &text::elide(&text_of(parts), EXCERPT_BYTES))
        }
        Event::Result { result, .. } => {
            say("Result", &text::elide(&text_of(&result.parts), EXCERPT_BYTES))
        }
        Event::Reply { message, void: false, .. } => {
            for block in &message.blocks {
                match &block.content {
                    BlockContent::Text(text) => say("Agent", text),
                    BlockContent::Call(call) => say(
                        &format!("Call {}", call.name),
                        &text::elide(&call.arguments.to_string(), EXCERPT_BYTES),
                    ),
                    BlockContent::Thought(_) => {}
                }
            }
        }
        _ => {}
    }
}

/// What survives word for word from before `keep_from`: skills and instructions, the plan, and
/// the latest request with any steering.
fn verbatim(entries: &Entries, keep_from: EntryId, room_for_pins: u64) -> Vec<Part> {
    let branch = entries.branch();
    let latest_turn =
        branch.iter().rfind(|entry| entry.turn_start().is_some()).map_or(0, |entry| entry.id);
    let (mut kept, mut plan, mut request) = (Vec::new(), None, Vec::new());
    for entry in branch.iter().take_while(|entry| entry.id < keep_from) {
        let mut pin = |parts: &[Part]| {
            kept.retain(|part| !parts.contains(part));
            if view::bytes_of(&kept) + view::bytes_of(parts) <= room_for_pins {
                kept.extend_from_slice(parts);
            } else {
                // Keeping it would leave no room for any later prompt.
                let start = text::one_line(&text_of(parts), 80);
                kept.push(Part::Text(format!(
                    "[Too long for this model to keep; tell the user: {start}]"
                )));
            }
        };
        match &entry.event {
            Event::Prompt(prompt) if entry.id >= latest_turn => {
                request.extend_from_slice(&prompt.parts)
            }
            Event::Plan(steps) => plan = Some(steps).filter(|steps| !steps.is_empty()),
            Event::Prompt(prompt) if prompt.pinned => pin(&prompt.parts),
            Event::Context { parts, pinned: true, .. } => pin(parts),
            Event::Result { result, .. } if view::holds_skill(result) => pin(&result.parts),
            _ => {}
        }
    }
    if let Some(steps) = plan {
        kept.push(Part::Text(format!("Your plan:\n{}", Step::checklist(steps))));
    }
    if !request.is_empty() {
        let heading = "The user's latest request until then, of which the notes say what is done:";
        kept.push(Part::Text(format!("{heading}\n<request>")));
        kept.append(&mut request);
        kept.push(Part::Text("</request>".into()));
    }
    kept
}
