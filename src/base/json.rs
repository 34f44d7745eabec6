//! Reading JSON from other programs, which may nest without end or give a field any type.

use serde_json::Value;

/// The parser refuses this many levels.
const MAX_DEPTH: usize = 128;

/// Empty if `value` is not a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty if `value` is not an array.
pub fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map(|items| items.iter()).unwrap_or_default()
}

/// Whether the parser would refuse `json` for its nesting.
pub fn is_too_deep(json: &str) -> bool {
    if memchr::memchr2_iter(b'[', b'{', json.as_bytes()).nth(MAX_DEPTH - 1).is_none() {
        return false;
    }
    let (mut bytes, mut depth, mut in_string) = (json.bytes(), 0usize, false);
    while let Some(byte) = bytes.next().filter(|_| depth < MAX_DEPTH) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth == MAX_DEPTH
}

/// Whether it has more than `levels` of arrays and objects inside one another.
pub fn nests_beyond(value: &Value, levels: usize) -> bool {
    let inner = |value| nests_beyond(value, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(inner),
        Value::Object(fields) => levels == 0 || fields.values().any(inner),
        _ => false,
    }
}
