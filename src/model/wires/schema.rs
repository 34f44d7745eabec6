//! Tool schemas from MCP servers and extensions, reshaped into what a wire accepts.

use std::borrow::Cow;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::base::json::{items, text};
use crate::config::Wire;
use crate::model::schema::plain_object;

const NOT_AT_ROOT: [&str; 7] = ["allOf", "anyOf", "oneOf", "$ref", "enum", "const", "not"];
/// Keywords whose value is a schema or a list of them.
const SUBSCHEMAS: [&str; 6] =
    ["items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"];
/// Keywords whose value maps names to schemas.
const NAMED_SUBSCHEMAS: [&str; 3] = ["properties", "$defs", "definitions"];

/// References may be circular, so only so many are followed, and only so deep.
const MAX_REFERENCES: usize = 64;
const MAX_REFERENCE_DEPTH: usize = 8;

/// An error says why the schema cannot describe an object of arguments.
pub fn adapt(original: &Value, wire: Wire) -> Result<Cow<'_, Value>> {
    let is_plain = original["type"] == "object"
        && original["properties"].is_object()
        && NOT_AT_ROOT.iter().all(|key| original.get(key).is_none());
    let mut schema =
        if is_plain { Cow::Borrowed(original) } else { Cow::Owned(plain_object(original)?) };
    if needs_rewriting(&schema, wire) {
        Rewriter { original, wire, references_left: MAX_REFERENCES }.rewrite(schema.to_mut(), 0);
    }
    Ok(schema)
}

fn needs_rewriting(schema: &Value, wire: Wire) -> bool {
    let Value::Object(fields) = schema else {
        return items(schema).any(|schema| needs_rewriting(schema, wire));
    };
    fields.iter().any(|(key, value)| match (key.as_str(), value) {
        ("type", _) => allows(value, "array") && !fields.contains_key("items"),
        ("const", _) => matches!(wire, Wire::Gemini | Wire::Ollama),
        ("$ref" | "oneOf", _) if wire == Wire::Ollama => true,
        (key, Value::Object(named)) if NAMED_SUBSCHEMAS.contains(&key) => {
            named.values().any(|schema| needs_rewriting(schema, wire))
        }
        (key, _) => SUBSCHEMAS.contains(&key) && needs_rewriting(value, wire),
    })
}

fn allows(types: &Value, name: &str) -> bool {
    types == name || items(types).any(|one| one == name)
}

struct Rewriter<'a> {
    original: &'a Value,
    wire: Wire,
    references_left: usize,
}

impl Rewriter<'_> {
    fn inline(&mut self, schema: &mut Map<String, Value>) {
        while let Some(reference) = schema.shift_remove("$ref")
            && self.references_left > 0
        {
            self.references_left -= 1;
            let target =
                text(&reference).strip_prefix('#').and_then(|to| self.original.pointer(to));
            for (key, value) in target.and_then(Value::as_object).into_iter().flatten() {
                schema.entry(key).or_insert_with(|| value.clone());
            }
        }
    }

    fn rewrite(&mut self, schema: &mut Value, depth: usize) {
        for listed in schema.as_array_mut().into_iter().flatten() {
            self.rewrite(listed, depth);
        }
        let Value::Object(fields) = schema else { return };
        // Ollama drops the keywords that it does not know.
        if self.wire == Wire::Ollama {
            if depth < MAX_REFERENCE_DEPTH {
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
                Value::Object(named) if NAMED_SUBSCHEMAS.contains(&key.as_str()) => {
                    for schema in named.values_mut() {
                        self.rewrite(schema, depth + 1);
                    }
                }
                _ if SUBSCHEMAS.contains(&key.as_str()) => self.rewrite(value, depth + 1),
                _ => {}
            }
        }
    }
}
