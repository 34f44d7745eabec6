//! Validation against the protocol's JSON Schema. Its root admits any params, as an extension's,
//! so each frame is held to the definition whose `x-method` is its method.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::Transcript;

pub struct Schema {
    /// Takes an object whose one key names a part of a frame, such as `initialize result`.
    validator: Validator,
    parts: HashSet<String>,
}

impl Schema {
    pub fn new(schema: &Value) -> Result<Self> {
        let mut parts = Map::new();
        for (name, definition) in schema["$defs"].as_object().into_iter().flatten() {
            let part = match definition["x-method"].as_str() {
                Some(method) if name.ends_with("Response") => format!("{method} result"),
                Some(method) => format!("{method} params"),
                None if name == "Error" => "error".into(),
                None => continue,
            };
            parts.insert(part, json!({"$ref": format!("#/$defs/{name}")}));
        }
        ensure!(
            parts.contains_key("initialize result"),
            "this schema does not define initialize: use schema/v1/schema.json of an ACP SDK"
        );
        let validator =
            jsonschema::validator_for(&json!({"$defs": schema["$defs"], "properties": parts}))
                .map_err(|error| anyhow!("the schema is not valid: {error}"))?;
        Ok(Self { validator, parts: parts.into_iter().map(|(part, _)| part).collect() })
    }

    pub(super) fn validate(&self, transcript: &Transcript) -> Result<()> {
        for frame in &transcript.frames {
            let asked = transcript.request_for(frame).and_then(|it| it["method"].as_str());
            let (part, value) = match (frame["method"].as_str(), frame.get("error"), asked) {
                (Some(method), ..) => (format!("{method} params"), &frame["params"]),
                (None, Some(error), _) => ("error".into(), error),
                (None, None, Some(method)) => (format!("{method} result"), &frame["result"]),
                (None, None, None) => bail!("neither a call nor a response: {frame}"),
            };
            let is_extension = part.starts_with('_');
            ensure!(is_extension || self.parts.contains(&part), "the schema has no {part}");
            if let Err(error) = self.validator.validate(&json!({&part: value})) {
                bail!("{part}: {error}");
            }
        }
        Ok(())
    }
}
