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

pub fn parse(event: EventName, stdout: &str) -> Result<Outcome> {
    let stdout = stdout.trim();
    let (objects, text) = split(stdout);
    let mut outcome = Outcome::default();
    let mut is_plain_text = !stdout.is_empty();
    for (object, Range { start, end }) in objects {
        let (is_first, is_last) = (start == 0, end == stdout.len());
        let before = stdout.split_at(start).0.trim_end_matches([' ', '\t', '\u{feff}']);
        let is_at_edge = is_first || (is_last && before.ends_with('\n'));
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
        let is_cut = event == EventName::PreToolUse && text.lines().any(starts_object);
        ensure!(!is_cut && !text.starts_with('{'), invalid);
    }
    if is_plain_text && matches!(event, EventName::SessionStart | EventName::UserPromptSubmit) {
        outcome.context.push(clip(stdout));
    }
    Ok(outcome)
}

/// The valid JSON objects in `stdout` with their places, and all the text around them.
fn split(stdout: &str) -> (Vec<(Value, Range<usize>)>, String) {
    let (mut objects, mut text, mut copied) = (Vec::new(), String::new(), 0);
    for (start, _) in stdout.match_indices('{') {
        let Some(before) = stdout.get(copied..start) else { continue };
        let mut values = Deserializer::from_str(stdout.split_at(start).1).into_iter();
        if let Some(Ok(object)) = values.next() {
            // A space takes the object's place, so that no line seems to start after it.
            text.extend([before, " "]);
            copied = start + values.byte_offset();
            objects.push((object, start..copied));
        }
    }
    (objects, text + stdout.split_at(copied).1)
}

fn is_field(name: &str) -> bool {
    VERDICT_FIELDS.iter().any(|field| same_name(field, name))
}

/// Whether a verdict's field follows a `{` or `,`, even if a shell has eaten its quotes.
fn names_field(text: &str) -> bool {
    let Some((_, inside)) = text.split_once('{') else { return false };
    inside.split(['{', ',', '\n']).any(|member| {
        let is_key = member.contains([':', '"', '\'']);
        let name = member.split(':').next().unwrap_or_default();
        is_key && is_field(name.trim_matches(|c: char| !c.is_alphabetic()))
    })
}

/// Whether a line that is no valid JSON starts the way that a JSON object does.
fn starts_object(line: &str) -> bool {
    let inside = line.trim_start_matches('\u{feff}').strip_prefix('{').map(str::trim_start);
    inside.is_some_and(|inside| inside.is_empty() || inside.starts_with('"'))
}
