//! Reading and making JSON-RPC frames, which the bridge takes as they come, valid ACP or not.

use serde_json::{Value, json};

use crate::base::text;

/// Starts the id of each request that the bridge makes itself.
pub const OWN: &str = "kit-bridge:";

pub fn parse(line: &[u8]) -> Option<Value> {
    let json = text::mend_surrogates(str::from_utf8(line).ok()?);
    serde_json::from_str(&json).ok().filter(Value::is_object)
}

pub fn is_request(frame: &Value) -> bool {
    frame.get("id").is_some() && frame.get("method").is_some()
}

pub fn is_reply(frame: &Value) -> bool {
    frame.get("result").is_some() || frame.get("error").is_some()
}

pub fn session_of(frame: &Value) -> &str {
    frame["params"]["sessionId"].as_str().unwrap_or_default()
}

/// The object at `path` inside the object `parent`, which replaces anything else that is there.
pub fn object_at<'a>(parent: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(parent, |parent, name| {
        let child = &mut parent[*name];
        if !child.is_object() {
            *child = json!({});
        }
        child
    })
}

pub fn own_request(name: &str, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": format!("{OWN}{name}"), "method": method, "params": params})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn ending(id: Value, stop_reason: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": {"stopReason": stop_reason}})
}

pub fn failure(id: Value, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32603, "message": message}})
}
