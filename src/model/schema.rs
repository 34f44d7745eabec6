//! Making a tool's schema a plain object at its root, which every provider demands.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::message::MAX_NESTING;
use crate::base::json::{items, nests_beyond};

/// References can form a loop, or fan out without end.
const MAX_PARTS: usize = 1000;
const MAX_DEPTH: usize = 32;

/// The root's references and alternatives become properties. The tool still checks the call.
pub fn plain_object(schema: &Value) -> Result<Value> {
    let fields = Flattener { root: schema, parts: 0 }.fields(schema, 0)?;
    let mut plain = json!({"type": "object", "properties": fields.properties});
    if !fields.required.is_empty() {
        plain["required"] = fields.required.into();
    }
    for keyword in ["additionalProperties", "$defs", "definitions"] {
        if let Some(value) = schema.get(keyword) {
            plain[keyword] = value.clone();
        }
    }
    ensure!(!nests_beyond(&plain, MAX_NESTING), "its schema nests more than {MAX_NESTING} levels");
    check_references(&plain, &plain)?;
    Ok(plain)
}

#[derive(Default)]
struct Fields {
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl Fields {
    /// Both hold at once.
    fn and(mut self, other: Self) -> Self {
        for (name, schema) in other.properties {
            self.properties.entry(name).or_insert(schema);
        }
        self.required.extend(other.required);
        self
    }

    /// One or the other holds.
    fn or(mut self, other: Self) -> Self {
        for (name, schema) in other.properties {
            let known = self.properties.entry(name).or_insert_with(|| schema.clone());
            if *known != schema {
                let is_union = known.as_object().is_some_and(|known| known.len() == 1);
                match known.get_mut("anyOf").filter(|_| is_union) {
                    Some(Value::Array(choices)) if choices.contains(&schema) => {}
                    Some(Value::Array(choices)) => choices.push(schema),
                    _ => *known = json!({"anyOf": [known.take(), schema]}),
                }
            }
        }
        self.required.retain(|name| other.required.contains(name));
        self
    }
}

struct Flattener<'a> {
    root: &'a Value,
    parts: usize,
}

impl Flattener<'_> {
    fn fields(&mut self, schema: &Value, depth: usize) -> Result<Fields> {
        self.parts += 1;
        ensure!(self.parts <= MAX_PARTS && depth <= MAX_DEPTH, "its schema refers to itself");
        ensure!(describes_object(schema), "its input is not an object");
        let names = items(&schema["required"]).filter_map(Value::as_str);
        let mut fields = Fields {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: names.map(String::from).collect(),
        };
        let target = schema["$ref"].as_str().map(|to| resolve(self.root, to)).transpose()?;
        for part in target.into_iter().chain(items(&schema["allOf"])) {
            fields = fields.and(self.fields(part, depth + 1)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            let choices = items(&schema[keyword]).filter(|choice| describes_object(choice));
            let choices: Result<Vec<_>> = choices.map(|it| self.fields(it, depth + 1)).collect();
            fields = fields.and(choices?.into_iter().reduce(Fields::or).unwrap_or_default());
        }
        if depth == 0 {
            let mut unlisted: HashSet<_> = fields.properties.keys().collect();
            fields.required.retain(|name| unlisted.remove(name));
        }
        Ok(fields)
    }
}

fn describes_object(schema: &Value) -> bool {
    let kind = &schema["type"];
    (schema.is_object() || schema.is_null() || *schema == true)
        && (kind.is_null() || kind == "object" || items(kind).any(|kind| kind == "object"))
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Result<&'a Value> {
    let Some(pointer) = reference.strip_prefix('#') else {
        bail!("its schema refers to {reference:?}, which lies outside it");
    };
    root.pointer(pointer).with_context(|| format!("its schema lacks {reference:?}"))
}

fn check_references(schema: &Value, root: &Value) -> Result<()> {
    if let Some(reference) = schema["$ref"].as_str() {
        resolve(root, reference)?;
    }
    let is_data = |key: &str| matches!(key, "const" | "default" | "enum" | "examples");
    let members = schema.as_object().into_iter().flatten();
    let parts = members.filter(|(key, _)| !is_data(key)).map(|(_, part)| part);
    parts.chain(items(schema)).try_for_each(|part| check_references(part, root))
}
