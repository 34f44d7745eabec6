//! How much of a tool's output the model is shown.

use anyhow::Result;

use super::ActiveCall;
use crate::engine::window::bytes_in;
use crate::model::{Part, text_of};
use crate::tool_registry::ACTIVATE_SKILL;
use crate::tools;

pub const MAX_RESULT_BYTES: usize = 49_000;
const MIN_RESULT_BYTES: usize = 600;
/// Room beyond the budget for a tool's own note on how to get the rest.
const NOTE_BYTES: usize = 500;

/// The bytes for each result of a reply. One may fill an eighth of the window, and all a quarter.
pub fn budget(window: u64, calls: usize) -> usize {
    let window = bytes_in(window);
    let all = (window / 4).min(4 * MAX_RESULT_BYTES);
    (window / 8).min(all / calls.max(1)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES)
}

/// Makes sure that a result is neither blank nor much over its budget, whatever the tool did.
pub async fn fit(mut parts: Vec<Part>, call: &ActiveCall) -> Result<Vec<Part>> {
    // Half a skill would mislead the model.
    let max_bytes =
        if call.tool == ACTIVATE_SKILL { MAX_RESULT_BYTES } else { call.context.max_bytes };
    parts.retain(|part| !part.is_blank());
    if parts.is_empty() {
        parts.push(Part::Text("(no output)".into()));
    }
    if text_of(&parts).len() <= max_bytes + NOTE_BYTES {
        return Ok(parts);
    }
    let storage = call.context.workspace.storage.clone();
    Ok(tokio::task::spawn_blocking(move || tools::fit(parts, max_bytes, &storage)).await?)
}
