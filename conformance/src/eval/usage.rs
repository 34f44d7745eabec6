//! The tokens that a model server says a request took.

use std::iter::Sum;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Usage {
    pub input: u64,
    /// The part of the input that came from the cache.
    pub cached: u64,
    pub output: u64,
}

impl Usage {
    /// Reads a reply of Chat Completions, Responses or Messages, streamed or whole.
    pub fn of(reply: &str) -> Option<Self> {
        let events = reply.lines().filter_map(|line| line.strip_prefix("data:")).chain([reply]);
        let events: Vec<Value> = events.filter_map(|it| serde_json::from_str(it).ok()).collect();
        let reports = |places: &[&str]| {
            let at = |place| events.iter().filter_map(move |event| event.pointer(place));
            Reports(places.iter().copied().flat_map(at).filter(|it| it.is_object()).collect())
        };
        let usage = reports(&["/usage", "/response/usage", "/message/usage"]);
        let from_usage = Self {
            input: usage.total(&[
                "/prompt_tokens",
                "/input_tokens",
                "/cache_read_input_tokens",
                "/cache_creation_input_tokens",
            ]),
            cached: usage
                .total(&[
                    "/prompt_tokens_details/cached_tokens",
                    "/input_tokens_details/cached_tokens",
                ])
                .max(usage.total(&["/cache_read_input_tokens"])),
            output: usage.total(&["/completion_tokens", "/output_tokens"]),
        };
        // llama-server reports no usage for a reply that it cannot parse, but can count as it goes.
        let timings = reports(&["/timings"]);
        let from_timings = Self {
            input: timings.total(&["/cache_n", "/prompt_n"]),
            cached: timings.total(&["/cache_n"]),
            output: timings.total(&["/predicted_n"]),
        };
        [from_usage, from_timings].into_iter().find(|usage| usage.input > 0)
    }
}

/// A stream may report several times, each with the counts so far.
struct Reports<'a>(Vec<&'a Value>);

impl Reports<'_> {
    fn total(&self, names: &[&str]) -> u64 {
        let last = |name: &&str| self.0.iter().filter_map(|it| it.pointer(name)?.as_u64()).max();
        names.iter().filter_map(last).fold(0, u64::saturating_add)
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |sum, more| Self {
            input: sum.input.saturating_add(more.input),
            cached: sum.cached.saturating_add(more.cached),
            output: sum.output.saturating_add(more.output),
        })
    }
}
