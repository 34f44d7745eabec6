//! Reading what earlier releases stored. The file is left as it is.

use super::{Entries, Entry, Event, Property};
use crate::config::Approval;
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

/// A session that records no approval mode is in plan mode if its model was last told so.
pub fn restore_plan_mode(entries: &mut Entries) {
    let is_told_to_plan = entries.backwards().find_map(|entry| entry.event.plan_mode());
    let records_mode = |entry: &Entry| matches!(entry.event, Event::Set(Property::Approval(_)));
    if is_told_to_plan == Some(true) && !entries.all().iter().any(records_mode) {
        entries.choices.approval = Some(Approval::Plan);
    }
}
