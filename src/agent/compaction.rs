//! Making room in the window: first by dropping old tool output, then by a summary.
//! The journal keeps everything; only the model's view shrinks.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::history::{self, BYTES_PER_TOKEN, ContextUse, View};
use super::{Session, Turn};
use crate::base::text;
use crate::customize::hooks::HookEvent;
use crate::journal::{Entries, Entry, EntryId, Event, Severity, Step};
use crate::model::{BlockContent, Failure, FailureKind, Model, Part, text_of};

const INSTRUCTION: &str = "You write the notes from which a coding agent will go on with its work, having forgotten \
    the conversation below. Merge any earlier notes into yours. Give the user's goals and rules, what is finished, \
    what was learned and decided, the files that matter, and what remains. Be exact and brief. Answer with the notes alone.";

/// The bytes of a call or result that the summary's author gets to read.
const CLIP: usize = 600;

/// What a summary replaces, and what it must not.
struct Cut {
    keep_from: EntryId,
    transcript: String,
    verbatim: Vec<Part>,
    /// What the notes stand in for.
    replaced_bytes: u64,
}

impl Session {
    pub fn context_use(&self) -> ContextUse {
        View::of(self.journal().entries()).context_use()
    }
}

impl Turn {
    /// Compacts if the next reply might not fit, and says whether it did.
    pub(super) async fn make_room(&self, model: &Model) -> Result<bool> {
        let window = model.info.context;
        let limit = window - (window / 5).min(32_000);
        let is_full = self.session.context_use().total > limit;
        Ok(is_full
            && (self.prune(window, limit * 2 / 3)?
                || self.summarise(model, window / 6, None).await?))
    }

    /// The provider has refused the request, so the window is smaller than we took it to be, or
    /// the history larger. False if there is nothing left to give up.
    pub(super) async fn recover_from_overflow(
        &self,
        model: &Model,
        window: Option<u64>,
    ) -> Result<bool> {
        let used = self.session.context_use().total;
        let mut smaller = model.clone();
        smaller.info.context = window.unwrap_or(used.max(4_096)).min(model.info.context);
        if window.is_some_and(|window| window < model.info.context) {
            self.session.substitute(Arc::new(smaller.clone()));
        }
        let room = smaller.info.context.min(used);
        Ok(self.prune(room, room / 2)? || self.summarise(&smaller, room / 8, None).await?)
    }

    /// `/compact`. False if there was nothing to summarise.
    pub async fn compact(&self, focus: &str) -> Result<bool> {
        self.summarise(&*self.session.model().await?, 0, Some(focus)).await
    }

    /// Drops the output of all but the latest calls, if that alone gets down to `target` tokens.
    fn prune(&self, window: u64, target: u64) -> Result<bool> {
        let before = {
            let journal = self.session.journal();
            let mut view = View::of(journal.entries());
            let was = view.context_use();
            let latest_reply =
                view.entries.iter().rfind(|entry| matches!(entry.event, Event::Reply { .. }));
            view.pruned_before = recent_from(&view, window / 5)
                .unwrap_or(EntryId::MAX)
                .min(latest_reply.map_or(0, |entry| entry.id));
            let saved = was.tool_output.saturating_sub(view.context_use().tool_output);
            if saved == 0 || was.total.saturating_sub(saved) > target {
                return Ok(false);
            }
            view.pruned_before
        };
        self.session.record(Event::Pruned { before })?;
        self.session.files.forget_seen();
        self.session.notice(Severity::Info, "Dropped old tool output to make room.")?;
        Ok(true)
    }

    /// Keeps about `keep` tokens of the latest steps as they are. `focus` is given when the user asked.
    async fn summarise(&self, model: &Model, keep: u64, focus: Option<&str>) -> Result<bool> {
        let was = self.session.context_use().total;
        let Some(cut) = Cut::of(self.session.journal().entries(), keep, model.info.context) else {
            return Ok(false);
        };
        // When the prompt and instructions alone fill the window, a summary would gain nothing.
        if focus.is_none() && cut.replaced_bytes < was.min(model.info.context) * BYTES_PER_TOKEN / 8
        {
            return Ok(false);
        }
        let hooks = self.fire(HookEvent::PreCompact { focus }).await;
        if let Some(reason) = hooks.halt.or(hooks.blocked) {
            bail!("a hook blocked compaction: {reason}");
        }
        self.session.inform("Summarising the conversation to make room…");
        let notes = self.take_notes(model, &cut, focus.unwrap_or_default()).await;
        let notes = notes.context(
            "cannot compact, so the history is as it was (try /compact, another /model, or /new)",
        )?;

        let opening =
            Part::Text(format!("The earlier conversation was replaced by these notes:\n\n{notes}"));
        let summary = std::iter::once(opening).chain(cut.verbatim).collect();
        self.session.record(Event::Compacted { summary, keep_from: cut.keep_from })?;
        self.session.files.forget_seen();
        self.renew_prefix(model)?;
        let now = self.session.context_use().total;
        self.session.notice(
            Severity::Info,
            format!("Compacted the conversation from about {was} tokens to {now}."),
        )?;
        self.session.show_usage(model.info.context, None);
        Ok(true)
    }

    /// Reads the transcript in pieces that fit the window, carrying the notes from one to the next.
    async fn take_notes(&self, model: &Model, cut: &Cut, focus: &str) -> Result<String> {
        const SMALLEST_PIECE: usize = 1_000;
        let bytes = |tokens: u64| {
            usize::try_from(tokens.saturating_mul(BYTES_PER_TOKEN)).unwrap_or(usize::MAX)
        };
        let mut window = bytes(model.info.context);
        let focus =
            if focus.is_empty() { String::new() } else { format!(" Above all, keep: {focus}") };
        let (mut notes, mut rest) = (String::new(), cut.transcript.as_str());
        while !rest.is_empty() {
            ensure!(self.spent_budget().is_none(), "the token budget is spent");
            let instruction =
                format!("{INSTRUCTION} Use at most {} words.{focus}", (window / 80).min(1_500));
            let (piece, later) =
                rest.split_at(text::head(rest, (window / 2).max(SMALLEST_PIECE)).len());
            let earlier = if notes.is_empty() {
                String::new()
            } else {
                format!("<earlier_notes>\n{notes}\n</earlier_notes>\n")
            };
            let material =
                format!("{earlier}<conversation>\n{piece}\n</conversation>\nNow write the notes.");
            match self.session.ask_aside(model, &instruction, vec![Part::Text(material)]).await {
                Ok(merged) => (notes, rest) = (merged, later),
                Err(error) => match error.downcast_ref::<Failure>().map(|failure| failure.kind) {
                    // The window is smaller than we took it to be: at least halve the piece.
                    Some(FailureKind::Overflow { context }) if piece.len() > SMALLEST_PIECE => {
                        window = context.map_or(usize::MAX, bytes).min(piece.len());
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
            (notes.len() as u64) < cut.replaced_bytes,
            "the summary is no shorter than what it would replace"
        );
        Ok(notes)
    }
}

/// The first of the latest messages that together fit in `tokens`. A call stays with its result.
fn recent_from(view: &View<'_>, tokens: u64) -> Option<EntryId> {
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

impl Cut {
    fn of(entries: &Entries, keep: u64, window: u64) -> Option<Self> {
        let view = View::of(entries);
        let keep_from = recent_from(&view, keep).unwrap_or(entries.next_id());
        let old = || view.entries.iter().take_while(|entry| entry.id < keep_from);
        // An earlier summary is its notes, and then what it kept word for word.
        let mut transcript = match view.summary.as_deref() {
            Some([Part::Text(notes), kept @ ..]) => {
                format!("{notes}\n\n{}\n\n", text::elide(&text_of(kept), 5 * CLIP))
            }
            _ => String::new(),
        };
        old().for_each(|entry| narrate(entry, &mut transcript));
        if transcript.is_empty() {
            return None;
        }
        let bytes = view.summary.as_deref().map_or(0, history::bytes_of)
            + old().map(|entry| view.bytes(entry)).sum::<u64>();
        let verbatim = verbatim(entries, keep_from, window.saturating_mul(BYTES_PER_TOKEN) / 3);
        Some(Self {
            keep_from,
            transcript,
            replaced_bytes: bytes.saturating_sub(history::bytes_of(&verbatim)),
            verbatim,
        })
    }
}

fn narrate(entry: &Entry, transcript: &mut String) {
    let mut say = |who: &str, what: &str| transcript.extend([who, ": ", what, "\n\n"]);
    match &entry.event {
        Event::Prompt(prompt) => say("User", &text::elide(&text_of(&prompt.parts), 20 * CLIP)),
        Event::Context { parts, pinned: false } => say("Note", &text::elide(&text_of(parts), CLIP)),
        Event::Result { result, .. } => say("Result", &text::elide(&text_of(&result.parts), CLIP)),
        Event::Reply { message, void: false, .. } => {
            message.blocks.iter().for_each(|block| match &block.content {
                BlockContent::Text(text) => say("Agent", text),
                BlockContent::Call(call) => say(
                    &format!("Call {}", call.name),
                    &text::elide(&call.arguments.to_string(), CLIP),
                ),
                BlockContent::Thought(_) => {}
            })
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
            if history::bytes_of(&kept) + history::bytes_of(parts) <= room_for_pins {
                kept.extend_from_slice(parts);
            } else {
                // Keeping it would leave no room for any later prompt.
                let opening = text::one_line(&text_of(parts), 80);
                kept.push(Part::Text(format!(
                    "[Too long for this model to keep; tell the user: {opening}]"
                )));
            }
        };
        match &entry.event {
            Event::Prompt(prompt) if entry.id >= latest_turn => {
                request.extend_from_slice(&prompt.parts)
            }
            Event::Plan(steps) => plan = Some(steps).filter(|steps| !steps.is_empty()),
            Event::Prompt(prompt) if prompt.pinned => pin(&prompt.parts),
            Event::Context { parts, pinned: true } => pin(parts),
            Event::Result { result, .. } if history::holds_skill(result) => pin(&result.parts),
            _ => {}
        }
    }
    kept.extend(plan.map(|steps| Part::Text(format!("Your plan:\n{}", Step::checklist(steps)))));
    if !request.is_empty() {
        let opening = "The user's latest request until then, of which the notes say what is done:";
        kept.push(Part::Text(format!("{opening}\n<request>")));
        kept.append(&mut request);
        kept.push(Part::Text("</request>".into()));
    }
    kept
}
