//! Pieces of Chat Completions tool calls. Servers omit, repeat and reuse both `index` and `id`,
//! and may send the name late or with every piece.

use serde_json::{Value, json};

use crate::base::json::text;
use crate::model::wires::ReplyBuilder;
use crate::model::wires::partial_call::{PartialCall, parse_arguments};

struct CallDelta<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: &'a Value,
}

pub fn add(delta: &Value, reply: &mut ReplyBuilder) {
    let piece = CallDelta {
        index: delta["index"].as_u64(),
        id: text(&delta["id"]),
        name: text(&delta["function"]["name"]),
        arguments: &delta["function"]["arguments"],
    };
    let at = match piece.find_call(&reply.calls) {
        Some(at) if piece.repeats(&reply.calls[at]) => return,
        Some(at) if !piece.starts_call_after(&reply.calls[at]) => at,
        _ => reply.start_call(piece.index, piece.id, piece.name, &Value::Null),
    };
    let call = &mut reply.calls[at];
    for (field, value) in [(&mut call.id, piece.id), (&mut call.name, piece.name)] {
        if field.is_empty() {
            field.push_str(value);
        }
    }
    // Gemini's signature, when it is reached through this wire.
    if let Some(extra) = delta.get("extra_content").filter(|extra| extra.is_object()) {
        call.native = Some(json!({ "extra_content": extra }));
    }
    reply.add_arguments(at, piece.arguments);
}

impl CallDelta<'_> {
    /// The call that this belongs to, if it belongs to any.
    fn find_call(&self, calls: &[PartialCall]) -> Option<usize> {
        let has_id = |call: &PartialCall| !self.id.is_empty() && call.id == self.id;
        let has_index = |call: &PartialCall| self.index.is_none() || call.index == self.index;
        let newest = |fits: &dyn Fn(&PartialCall) -> bool| calls.iter().rposition(fits);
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
    fn repeats(&self, call: &PartialCall) -> bool {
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
    fn starts_call_after(&self, call: &PartialCall) -> bool {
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
