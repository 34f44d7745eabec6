//! A tool's argument type gives both its schema and a forgiving parser.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::model::ToolSpec;

const MAX_REPAIRS: usize = 32;

/// Describes a tool in as few bytes as will do, since every request carries it.
pub fn spec<Arguments: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        description: description.into(),
        parameters: schema::<Arguments>(),
    }
}

/// Takes a number, boolean or list that came as a string, and a lone item for a list.
/// Other names for a field are `#[serde(alias)]`es on the type.
pub fn parse<Arguments: DeserializeOwned + JsonSchema>(mut arguments: Value) -> Result<Arguments> {
    if let Ok(parsed) = Arguments::deserialize(&arguments) {
        return Ok(parsed);
    }
    coerce(&mut arguments, &schema::<Arguments>());
    let mut tries = 0..MAX_REPAIRS;
    loop {
        let error = match serde_path_to_error::deserialize(&arguments) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => error,
        };
        // `coerce` misses fields given under an alias, so the error's path says what to unquote.
        let pointer: String = error.path().iter().map(pointer_step).collect();
        let is_repaired =
            tries.next().is_some() && arguments.pointer_mut(&pointer).is_some_and(unquote);
        ensure!(is_repaired, "Invalid arguments: {error}. Correct them and call again.");
    }
}

/// What [`parse`] understands, under the schema's own names and types. Arguments that it would
/// refuse stay as they are.
pub fn canonical<Arguments: Serialize + DeserializeOwned + JsonSchema>(arguments: Value) -> Value {
    match parse::<Arguments>(arguments.clone()).map(serde_json::to_value) {
        Ok(Ok(Value::Object(mut fields))) => {
            fields.retain(|_, field| !field.is_null());
            fields.into()
        }
        _ => arguments,
    }
}

fn schema<Arguments: JsonSchema>() -> Value {
    let trim = RecursiveTransform(|schema: &mut schemars::Schema| {
        for keyword in ["title", "format", "minimum", "default"] {
            schema.remove(keyword);
        }
        // An optional field is one that is not required; some wires reject a list of types.
        if let Some(Value::Array(types)) = schema.get("type") {
            let first = types.first().cloned().unwrap_or_default();
            schema.insert("type".into(), first);
        }
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
    });
    let mut settings = SchemaSettings::draft07().with_transform(trim);
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<Arguments>().into()
}

fn coerce(value: &mut Value, schema: &Value) {
    let wanted = schema["type"].as_str().unwrap_or("string");
    if wanted != "string" {
        unquote(value);
    }
    if wanted == "array" && !value.is_array() && !value.is_null() {
        *value = Value::Array(vec![value.take()]);
    }
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.iter_mut().for_each(|(name, field)| coerce(field, &schema["properties"][name]));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        _ => {}
    }
}

/// Replaces a string by the JSON that it holds, and says whether it did.
fn unquote(value: &mut Value) -> bool {
    let Some(parsed) = value.as_str().and_then(|text| text.parse().ok()) else { return false };
    *value = parsed;
    true
}

fn pointer_step(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => format!("/{index}"),
        other => format!("/{other}"),
    }
}
