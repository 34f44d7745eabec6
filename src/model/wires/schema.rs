//! Tool schemas from MCP servers and extensions, reshaped into what a wire accepts.

use std::borrow::Cow;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::json::{items, text};
use crate::config::Wire;
use crate::model::schema::plain_object;

const NOT_AT_ROOT: [&str; 7] = ["allOf", "anyOf", "oneOf", "$ref", "enum", "const", "not"];
const HOLD_SCHEMAS: [&str; 6] =
    ["items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"];
const NAME_SCHEMAS: [&str; 3] = ["properties", "$defs", "definitions"];

/// References may be circular, so only so many are followed, and only so deep.
const REFERENCES: usize = 64;
const REFERENCE_DEPTH: usize = 8;

/// An error says why the schema cannot describe an object of arguments.
pub fn adapt(original: &Value, wire: Wire) -> Result<Cow<'_, Value>> {
    let is_plain = original["type"] == "object"
        && original["properties"].is_object()
        && NOT_AT_ROOT.iter().all(|key| original.get(key).is_none());
    let mut schema =
        if is_plain { Cow::Borrowed(original) } else { Cow::Owned(plain_object(original)?) };
    if needs_mending(&schema, wire) {
        Mender { original, wire, references: REFERENCES }.mend(schema.to_mut(), 0);
    }
    Ok(schema)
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
    fn inline(&mut self, schema: &mut Map<String, Value>) {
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
