//! Tool schemas from MCP servers and extensions, reshaped into what a wire accepts.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::json::{items, text};
use crate::config::Wire;

const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const NOT_AT_ROOT: [&str; 7] = ["allOf", "anyOf", "oneOf", "$ref", "enum", "const", "not"];
const HOLD_SCHEMAS: [&str; 6] =
    ["items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"];
const NAME_SCHEMAS: [&str; 3] = ["properties", "$defs", "definitions"];

/// References may be circular, so only so many are followed, and only so deep.
const REFERENCES: usize = 64;
const REFERENCE_DEPTH: usize = 8;

type Schema = Map<String, Value>;

/// `None` if the schema cannot describe an object of arguments.
pub fn adapt(original: &Value, wire: Wire) -> Option<Cow<'_, Value>> {
    let root = original.as_object()?;
    let is_plain = original["type"] == "object"
        && original["properties"].is_object()
        && !NOT_AT_ROOT.iter().any(|key| root.contains_key(*key));
    if is_plain && !needs_mending(original, wire) {
        return Some(Cow::Borrowed(original));
    }
    let mut mender = Mender { original, wire, references: REFERENCES };
    let mut root = Value::Object(mender.flatten(root.clone())?);
    mender.mend(&mut root, 0);
    Some(Cow::Owned(root))
}

fn needs_mending(schema: &Value, wire: Wire) -> bool {
    let Value::Object(fields) = schema else {
        return items(schema).iter().any(|schema| needs_mending(schema, wire));
    };
    fields.iter().any(|(key, value)| match (key.as_str(), value) {
        ("type", _) => allows(value, "array") && !fields.contains_key("items"),
        ("const", _) => matches!(wire, Wire::Gemini | Wire::Ollama),
        ("$ref" | "oneOf", _) if wire == Wire::Ollama => true,
        (key, Value::Object(named)) if NAME_SCHEMAS.contains(&key) => {
            named.values().any(|schema| needs_mending(schema, wire))
        }
        (key, _) => HOLD_SCHEMAS.contains(&key) && needs_mending(value, wire),
    })
}

fn allows(types: &Value, name: &str) -> bool {
    types == name || items(types).iter().any(|one| one == name)
}

struct Mender<'a> {
    original: &'a Value,
    wire: Wire,
    references: usize,
}

impl Mender<'_> {
    /// Makes a plain object of a root, which takes the properties of all its alternatives.
    fn flatten(&mut self, mut root: Schema) -> Option<Schema> {
        self.inline(&mut root);
        if root.get("type").is_some_and(|types| !allows(types, "object")) {
            return None;
        }
        let mut properties =
            root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        let mut required = root.get("required").map(items).unwrap_or_default().to_vec();
        for union in UNIONS {
            let branches = root.shift_remove(union).unwrap_or_default();
            for branch in items(&branches).iter().filter_map(Value::as_object) {
                let Some(branch) = self.flatten(branch.clone()).map(Value::Object) else {
                    continue;
                };
                for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
                    let known = properties.entry(name).or_insert_with(|| schema.clone());
                    if known != schema {
                        *known = json!({ "anyOf": [known, schema] });
                    }
                }
                for name in items(&branch["required"]).iter().filter(|_| union == "allOf") {
                    if !required.contains(name) {
                        required.push(name.clone());
                    }
                }
            }
        }
        root.retain(|key, _| !NOT_AT_ROOT.contains(&key.as_str()));
        root.insert("type".into(), "object".into());
        root.insert("properties".into(), properties.into());
        if !required.is_empty() {
            root.insert("required".into(), required.into());
        }
        Some(root)
    }

    fn inline(&mut self, schema: &mut Schema) {
        while let Some(reference) = schema.shift_remove("$ref")
            && self.references > 0
        {
            self.references -= 1;
            let target =
                text(&reference).strip_prefix('#').and_then(|to| self.original.pointer(to));
            for (key, value) in target.and_then(Value::as_object).into_iter().flatten() {
                schema.entry(key).or_insert_with(|| value.clone());
            }
        }
    }

    fn mend(&mut self, schema: &mut Value, depth: usize) {
        let fields = match schema {
            Value::Array(schemas) => {
                return schemas.iter_mut().for_each(|one| self.mend(one, depth));
            }
            Value::Object(fields) => fields,
            _ => return,
        };
        // Ollama drops the keywords that it does not know.
        if self.wire == Wire::Ollama {
            if depth < REFERENCE_DEPTH {
                self.inline(fields);
            }
            fields.retain(|key, _| key != "$defs" && key != "definitions");
            if let Some(branches) = fields.shift_remove("oneOf") {
                fields.insert("anyOf".into(), branches);
            }
        }
        if matches!(self.wire, Wire::Gemini | Wire::Ollama)
            && let Some(only) = fields.shift_remove("const")
        {
            fields.insert("enum".into(), json!([only]));
        }
        if fields.get("type").is_some_and(|types| allows(types, "array")) {
            fields.entry("items").or_insert_with(|| json!({}));
        }
        for (key, value) in fields {
            match value {
                Value::Object(named) if NAME_SCHEMAS.contains(&key.as_str()) => {
                    named.values_mut().for_each(|schema| self.mend(schema, depth + 1))
                }
                _ if HOLD_SCHEMAS.contains(&key.as_str()) => self.mend(value, depth + 1),
                _ => {}
            }
        }
    }
}
