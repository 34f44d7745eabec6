//! Finds a hook's verdict in what it printed.
//!
//! Scripts print progress around their verdict, and sometimes get its JSON wrong. Neither may let
//! through what the hook meant to block. They also echo their input, which the model wrote, so a
//! verdict that other output follows can only restrict. And they print notes, diffs and logs, whose
//! braces must not be taken for a broken verdict.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use serde_json::{Deserializer, Value};

use super::outcome::clip;
use super::{EventName, Outcome};
use crate::config::same_name;

/// The fields with which a verdict blocks, permits or rewrites.
const DECIDING_FIELDS: [&str; 6] = [
    "decision",
    "permissionDecision",
    "continue",
    "updatedInput",
    "updatedPrompt",
    "updatedOutput",
];

/// The hook tried to give a verdict, and kit cannot tell which.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BrokenVerdict(String);

/// The outcome of all the verdicts in `stdout`. A block that can be read stands, whatever else is
/// broken.
pub fn parse(event: EventName, stdout: &str) -> Result<Outcome> {
    let stdout = stdout.trim();
    let Pieces { objects, text, is_cut_short } = Pieces::of(stdout);
    let is_guard = event == EventName::PreToolUse;
    let mut outcome = Outcome::default();
    let mut is_plain_text = !stdout.is_empty();
    for (object, Range { start, end }) in objects {
        let is_last = end == stdout.len() && starts_line(stdout, start);
        let is_whole = is_last && start == 0;
        if !is_whole && !(has_verdict_field(&object) && (is_last || event.can_block())) {
            continue;
        }
        let mut verdict = match Outcome::of_reply(event, &object) {
            Ok((verdict, _)) => verdict,
            // Data that a sentence quotes may have a `decision` of another kind.
            Err(_) if !is_guard && !starts_line(stdout, start) && end != stdout.len() => continue,
            Err(problem) if is_whole && !names_deciding_field(stdout) => bail!(problem),
            Err(problem) => bail!(BrokenVerdict(problem.to_string())),
        };
        if is_last {
            is_plain_text = false;
        } else {
            let misplaced = "a verdict that rewrites must be the last thing printed";
            ensure!(verdict.rewritten.is_none(), BrokenVerdict(misplaced.into()));
            verdict.ignore_allow();
        }
        outcome.merge(verdict);
    }
    if outcome.blocked.is_none() {
        let invalid = "its output is not valid JSON";
        let meant_to_decide = event.can_block() && holds_broken_verdict(&text, is_guard);
        ensure!(!meant_to_decide, BrokenVerdict(invalid.into()));
        let lost_answer = is_guard && (is_cut_short || text.contains("hookSpecificOutput\""));
        ensure!(!lost_answer && !text.starts_with('{'), invalid);
    }
    if is_plain_text && matches!(event, EventName::SessionStart | EventName::UserPromptSubmit) {
        outcome.context.push(clip(stdout));
    }
    Ok(outcome)
}

#[derive(Default)]
struct Pieces {
    /// The valid JSON objects, with their places.
    objects: Vec<(Value, Range<usize>)>,
    /// All the rest, with a space in the place of each object.
    text: String,
    /// Whether the output ends in the middle of an object that starts a line.
    is_cut_short: bool,
}

impl Pieces {
    fn of(stdout: &str) -> Self {
        let (mut pieces, mut end) = (Self::default(), 0);
        for (start, _) in stdout.match_indices('{') {
            // There is no such range for a brace inside the previous object.
            let Some(before) = stdout.get(end..start) else { continue };
            let mut values = Deserializer::from_str(stdout.split_at(start).1).into_iter();
            match values.next() {
                Some(Ok(object)) => {
                    end = start + values.byte_offset();
                    pieces.text.extend([before, " "]);
                    pieces.objects.push((object, start..end));
                }
                Some(Err(error)) => {
                    pieces.is_cut_short |= error.is_eof() && starts_line(stdout, start)
                }
                None => {}
            }
        }
        pieces.text += stdout.split_at(end).1;
        pieces
    }
}

fn starts_line(text: &str, at: usize) -> bool {
    let before = text.split_at(at).0.trim_end_matches([' ', '\t', '\u{feff}']);
    before.is_empty() || before.ends_with('\n')
}

/// Whether an object is a verdict even when other output surrounds it.
fn has_verdict_field(object: &Value) -> bool {
    let mut keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
    keys.any(|key| is_deciding_field(key) || same_name(key, "hookSpecificOutput"))
}

/// Whether text that is not JSON opens an object and then names a deciding field. An object starts a
/// line or ends the output, and begins with a key; in a guard's output, either sign is enough.
fn holds_broken_verdict(text: &str, is_guard: bool) -> bool {
    let opens_object = |&at: &usize| {
        let is_in_key = |c: char| c.is_alphanumeric() || "_-\"'\\".contains(c);
        let after_key = text.split_at(at + 1).1.trim_start().trim_start_matches(is_in_key);
        let has_key = after_key.trim_start().starts_with(':') || after_key.is_empty();
        let rest = text.split_at(at).1;
        let ends_output = rest.starts_with("{\"") && rest.ends_with('}') && !rest.contains('\n');
        let stands_apart = starts_line(text, at) || ends_output;
        if is_guard { stands_apart || has_key } else { stands_apart && has_key }
    };
    let opening = text.match_indices('{').map(|(at, _)| at).find(opens_object);
    opening.is_some_and(|at| names_deciding_field(text.split_at(at).1))
}

/// Whether such a field stands before a colon, with or without its quotes.
fn names_deciding_field(text: &str) -> bool {
    // The text may have been cut just before a colon.
    let text = if text.ends_with('"') { format!("{text}:") } else { text.into() };
    let mut members = text.split(['{', ',', '\n']).filter_map(|member| member.split_once(':'));
    members.any(|(name, _)| is_deciding_field(name.trim_matches(|c: char| !c.is_alphabetic())))
}

fn is_deciding_field(name: &str) -> bool {
    DECIDING_FIELDS.iter().any(|field| same_name(field, name))
}
