//! Pieces of Chat Completions tool calls. Servers omit, repeat and reuse both `index` and `id`,
//! and may send the name late or with every piece.

use serde_json::{Value, json};

use crate::model::wires::draft::{Draft, OpenCall, parse_arguments};
use crate::model::wires::json::text;

struct Piece<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: &'a Value,
}

pub fn add(delta: &Value, draft: &mut Draft) {
    let piece = Piece {
        index: delta["index"].as_u64(),
        id: text(&delta["id"]),
        name: text(&delta["function"]["name"]),
        arguments: &delta["function"]["arguments"],
    };
    let at = match piece.nearest(&draft.calls) {
        Some(at) if piece.repeats(&draft.calls[at]) => return,
        Some(at) if !piece.follows(&draft.calls[at]) => at,
        _ => draft.call(piece.index, piece.id, piece.name, &Value::Null),
    };
    let call = &mut draft.calls[at];
    for (field, value) in [(&mut call.id, piece.id), (&mut call.name, piece.name)] {
        if field.is_empty() {
            field.push_str(value);
        }
    }
    // Gemini's signature, when it is reached through this wire.
    if let Some(extra) = delta.get("extra_content").filter(|extra| extra.is_object()) {
        call.native = Some(json!({ "extra_content": extra }));
    }
    draft.arguments(at, piece.arguments);
}

impl Piece<'_> {
    /// The call that this belongs to, if it belongs to any.
    fn nearest(&self, calls: &[OpenCall]) -> Option<usize> {
        let has_id = |call: &OpenCall| !self.id.is_empty() && call.id == self.id;
        let has_index = |call: &OpenCall| self.index.is_none() || call.index == self.index;
        let newest = |fits: &dyn Fn(&OpenCall) -> bool| calls.iter().rposition(fits);
        let is_bare = self.id.is_empty() && self.name.is_empty();
        newest(&|call| has_id(call) && has_index(call))
            .or_else(|| newest(&|call| has_id(call) && self.name.is_empty()))
            .or_else(|| newest(&has_index))
            .or_else(|| {
                let is_open = calls.last()?.whole_arguments().is_none();
                (is_bare && is_open).then_some(calls.len() - 1)
            })
    }

    /// Some servers end by sending the whole call once more.
    fn repeats(&self, call: &OpenCall) -> bool {
        let is_same = |whole: Value| {
            whole == *self.arguments
                || parse_arguments(text(self.arguments)).is_ok_and(|a| a == whole)
        };
        !self.id.is_empty()
            && self.id == call.id
            && self.name == call.name
            && self.opens_object()
            && call.whole_arguments().is_some_and(is_same)
    }

    /// Whether this starts another call after `call`.
    fn follows(&self, call: &OpenCall) -> bool {
        if self.name.is_empty() || call.name.is_empty() {
            return false;
        }
        let has_new_id = !self.id.is_empty() && !call.id.is_empty() && call.id != self.id;
        let has_new_name = self.name != call.name;
        has_new_id
            || (has_new_name && call.arguments.is_empty())
            || ((has_new_name || self.opens_object()) && call.whole_arguments().is_some())
    }

    fn opens_object(&self) -> bool {
        self.arguments.is_object() || text(self.arguments).starts_with('{')
    }
}
