//! Whether a request repeats the one before it, as a provider's prompt cache needs.

use serde_json::Value;

use crate::Request;

pub fn extends(earlier: &Request, later: &Request) -> bool {
    parts(later).starts_with(&parts(earlier))
}

/// As text, since the order of keys matters to a cache.
fn parts(request: &Request) -> Vec<String> {
    let opening = ["tools", "system", "instructions", "systemInstruction"];
    let parts = opening.iter().map(|key| &request.body[key]).chain(request.messages());
    parts.map(|part| as_cached(part).to_string()).collect()
}

/// Anthropic's cache ignores its own marks, and the block that a text needs to bear one.
fn as_cached(value: &Value) -> Value {
    match value {
        Value::Array(blocks) => match blocks.as_slice() {
            [block] if block["type"] == "text" => block["text"].clone(),
            _ => blocks.iter().map(as_cached).collect(),
        },
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| *key != "cache_control");
            kept.map(|(key, field)| (key.clone(), as_cached(field))).collect()
        }
        other => other.clone(),
    }
}
