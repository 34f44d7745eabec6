//! Notices a model that goes round in circles.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::model::{Assistant, Part, ToolResult};

const WARN_AT: u32 = 3;
const STOP_AT: u32 = 5;

/// Progress is a step that is new in its calls or in their results.
#[derive(Default)]
pub struct Repetition {
    seen: HashSet<u64>,
    /// How often each step has come up since the last progress.
    counts: HashMap<u64, u32>,
}

pub enum Repeats {
    No,
    Warn(&'static str),
    Stop,
}

impl Repetition {
    pub fn observe(&mut self, reply: &Assistant, results: &[Arc<ToolResult>]) -> Repeats {
        let mut hasher = DefaultHasher::new();
        reply.calls().for_each(|call| (&call.name, &call.arguments).hash(&mut hasher));
        for part in results.iter().flat_map(|result| &result.parts) {
            match part {
                Part::Text(text) => text.hash(&mut hasher),
                Part::Media(media) => media.data.hash(&mut hasher),
            }
        }
        let step = hasher.finish();
        if self.seen.insert(step) {
            self.counts.clear();
        }
        let count = self.counts.entry(step).or_default();
        *count += 1;
        match *count {
            WARN_AT => Repeats::Warn(
                "You are repeating the same calls and getting the same results. Do something different, or give your answer.",
            ),
            STOP_AT.. => Repeats::Stop,
            _ => Repeats::No,
        }
    }
}
