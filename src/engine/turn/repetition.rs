//! Notices a model that keeps making the same calls and getting the same results.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::model::{Assistant, Part, ToolResult};

const WARN_AT: u32 = 3;
const STOP_AT: u32 = 5;

#[derive(Default)]
pub struct Repetition {
    /// A hash of each step so far: its calls and their results.
    seen: HashSet<u64>,
    /// How often each step has come up since the last one that was new.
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
        for call in reply.calls() {
            (&call.name, &call.arguments).hash(&mut hasher);
        }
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
