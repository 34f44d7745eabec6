//! What a client has seen, in a form that a replay can be held against.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::Value;

/// The model and its commands put one of these in all that they say. No two are alike.
static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new("mark-[0-9]+-[0-9]+;").unwrap());

#[derive(Clone, Default)]
pub struct Shown {
    /// Words, thoughts, cards and their endings.
    in_order: Vec<String>,
    /// Tool output, which a replay may carry in another update than the live one.
    output: Vec<String>,
}

impl Shown {
    pub fn add(&mut self, frames: &[Value]) {
        let marks = |value: &Value| -> Vec<String> {
            MARK.find_iter(&value.to_string()).map(|mark| mark.as_str().into()).collect()
        };
        for update in frames.iter().map(|frame| &frame["params"]["update"]) {
            let id = &update["toolCallId"];
            match update["sessionUpdate"].as_str().unwrap_or_default() {
                kind @ ("agent_message_chunk" | "agent_thought_chunk") => {
                    self.in_order.extend(marks(update).iter().map(|mark| format!("{kind} {mark}")));
                }
                "tool_call" => {
                    let Value::Object(card) = update else { continue };
                    let [title, content] = ["title", "content"].map(|key| card.get(key));
                    self.in_order.push(format!("card {id} {title:?} {content:?}"));
                }
                "tool_call_update" => {
                    self.output.extend(marks(update));
                    if let Some(ending @ ("completed" | "failed")) = update["status"].as_str() {
                        self.in_order.push(format!("{id} {ending}"));
                    }
                }
                _ => {}
            }
        }
    }

    pub fn count(&self) -> usize {
        self.in_order.len() + self.output.len()
    }

    /// Returns what the replay lacks, repeats or has out of order. From now on, it is what was shown.
    pub fn replace_with(&mut self, frames: &[Value]) -> Vec<String> {
        let before = std::mem::take(self);
        self.add(frames);
        let mut replayed = self.in_order.iter();
        let lost = before.in_order.into_iter().find(|thing| !replayed.any(|it| it == thing));
        let output: HashSet<_> = self.output.iter().collect();
        let lost_output = before.output.into_iter().find(|mark| !output.contains(mark));
        let mut seen = HashSet::new();
        let doubled = self.in_order.iter().find(|thing| !seen.insert(*thing));
        let found = [
            lost.map(|thing| format!("lost: {thing}")),
            lost_output.map(|mark| format!("lost output: {mark}")),
            doubled.map(|thing| format!("doubled: {thing}")),
        ];
        found.into_iter().flatten().collect()
    }
}
