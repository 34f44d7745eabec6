//! Reading what earlier releases stored. The file is left as it is.

use super::{Entry, Event};
use crate::model::Part;

/// kit 0.1.0 kept plan mode only as one of these notes to the model.
const PLAN_MODE_NOTES: [(&str, bool); 3] = [
    (
        "Plan mode is on: explore, change nothing, and end with a plan for the user to approve.",
        true,
    ),
    ("Plan mode is on: do your task, but change nothing.", true),
    ("Plan mode is off: you may make changes now.", false),
];

/// Marks a note about plan mode as one.
pub fn mark_plan_mode_note(entry: &mut Entry) {
    if let Event::Context { parts, plan_mode: mark @ None, .. } = &mut entry.event
        && let [Part::Text(text)] = &**parts
    {
        *mark = PLAN_MODE_NOTES.iter().find(|(note, _)| note == text).map(|(_, is_on)| *is_on);
    }
}
