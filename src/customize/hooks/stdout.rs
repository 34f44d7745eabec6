//! Finds a hook's verdict in what it printed.
//!
//! Scripts print progress around their verdict, and sometimes get its JSON wrong. Neither may let
//! through what the hook meant to block. They also echo their input, which the model wrote, so a
//! verdict in the middle of other output can only restrict.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde_json::{Deserializer, Value};

use super::outcome::clip;
use super::{EventName, Outcome};
use crate::config::same_name;

/// The fields that make an object a verdict even when other output surrounds it.
const VERDICT_FIELDS: [&str; 7] = [
    "decision",
    "permissionDecision",
    "continue",
    "hookSpecificOutput",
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
    let mut outcome = Outcome::default();
    let mut is_plain_text = !stdout.is_empty();
    for (object, Range { start, end }) in objects {
        let (is_first, is_last) = (start == 0, end == stdout.len());
        let is_at_edge = is_first || (is_last && starts_line(stdout, start));
        let has_field = object.as_object().into_iter().flatten().any(|(key, _)| is_field(key));
        let is_verdict = (is_first && is_last) || (has_field && (is_at_edge || event.can_block()));
        if !is_verdict {
            continue;
        }
        let (mut verdict, _) = Outcome::of_reply(event, &object)
            .map_err(|problem| BrokenVerdict(problem.to_string()))?;
        if is_at_edge {
            is_plain_text = false;
        } else {
            let misplaced = "a verdict that rewrites must be the first or last thing printed";
            ensure!(verdict.rewritten.is_none(), BrokenVerdict(misplaced.into()));
            verdict.ignore_allow();
        }
        outcome.merge(verdict);
    }
    if outcome.blocked.is_none() {
        let invalid = "its output is not valid JSON";
        ensure!(!(event.can_block() && names_field(&text)), BrokenVerdict(invalid.into()));
        let lost_answer = is_cut_short && event == EventName::PreToolUse;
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

fn starts_line(stdout: &str, at: usize) -> bool {
    stdout.split_at(at).0.trim_end_matches([' ', '\t', '\u{feff}']).ends_with('\n')
}

/// Whether text that is not JSON has a verdict's field after a `{`, with or without its quotes.
fn names_field(text: &str) -> bool {
    let Some((_, inside)) = text.split_once('{') else { return false };
    // The text may have been cut just before a colon.
    let inside = if inside.ends_with('"') { format!("{inside}:") } else { inside.into() };
    let mut members = inside.split(['{', ',', '\n']).filter_map(|member| member.split_once(':'));
    members.any(|(name, _)| is_field(name.trim_matches(|c: char| !c.is_alphabetic())))
}

fn is_field(name: &str) -> bool {
    VERDICT_FIELDS.iter().any(|field| same_name(field, name))
}
