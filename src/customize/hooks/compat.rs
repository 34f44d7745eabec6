//! Adds the field names that hooks written for other agents look for in a call's arguments. A
//! guard that does not find the field it checks would let everything through.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::base::Environment;
use crate::policy::without_dots;

type Fields = Map<String, Value>;

const ADAPTED_TOOLS: [&str; 8] = ["fetch", "read", "write", "edit", "grep", "find", "ls", "shell"];
const TEXT_ALIASES: [(&str, &str); 2] = [("old_text", "old_string"), ("new_text", "new_string")];

/// Gives the tool the name that the hook knows, and adds `file_path`, `old_string` and
/// `new_string` beside kit's own fields.
pub fn adapt(payload: &mut Value, tool_name: String, cwd: &Path, env: &Environment) {
    let Some(tool) = payload["tool_name"].as_str().map(String::from) else { return };
    payload["tool_name"] = tool_name.into();
    payload["kit_tool_name"] = tool.as_str().into();
    let Some(input) = payload["tool_input"].as_object_mut() else { return };
    if !ADAPTED_TOOLS.contains(&tool.as_str()) {
        return;
    }
    if let Some(path) = input.get("path").and_then(Value::as_str) {
        let path = without_dots(&env.absolute(path, cwd));
        input.insert("file_path".into(), path.to_string_lossy().into());
    }
    if tool == "edit" {
        adapt_edits(input);
    }
}

/// Turns a hook's new arguments back into kit's, whether it changed kit's field or its alias.
pub fn restore(new: &mut Fields, payload: &Value) {
    if !ADAPTED_TOOLS.iter().any(|tool| payload["kit_tool_name"] == *tool) {
        return;
    }
    let shown = &payload["tool_input"];
    if let Some(path) = new.shift_remove("file_path")
        && (path != shown["file_path"] || !new.contains_key("path"))
    {
        new.insert("path".into(), path);
    }
    let [old_text, new_text] =
        TEXT_ALIASES.map(|(_, alias)| new.shift_remove(alias).unwrap_or_default());
    let replace_all = new.shift_remove("replace_all").is_some_and(|all| all == true);
    let is_changed = old_text != shown["old_string"] || new_text != shown["new_string"];
    if new_text.is_string() && (is_changed || !new.contains_key("edits")) {
        let edit =
            json!({ "old_text": old_text, "new_text": new_text, "replace_all": replace_all });
        new.insert("edits".into(), json!([edit]));
    }
}

/// With several edits, `old_string` and `new_string` hold the texts of them all.
fn adapt_edits(input: &mut Fields) {
    let Some(edits) = input.get("edits").and_then(Value::as_array) else { return };
    let aliases = TEXT_ALIASES.map(|(ours, alias)| {
        let texts: Vec<_> = edits.iter().filter_map(|edit| edit[ours].as_str()).collect();
        (alias.into(), texts.join("\n").into())
    });
    let replace_all = edits.iter().any(|edit| edit["replace_all"] == true);
    input.extend(aliases.into_iter().chain([("replace_all".into(), replace_all.into())]));
}
