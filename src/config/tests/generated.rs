//! `schema/config.json` and `docs/settings.md` come from the types. `UPDATE=1` rewrites them.

use clap::{Args, Command};
use conformance::testing::assert_generated;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use crate::config::Settings;
use crate::config::layer::variable_for;

fn schema() -> Value {
    // An unset value is no default worth offering.
    let trim = RecursiveTransform(|schema: &mut schemars::Schema| {
        if schema.get("default").is_some_and(is_empty) {
            schema.remove("default");
        }
        schema.remove("format");
    });
    let generator = SchemaSettings::draft07().with_transform(trim).into_generator();
    let mut schema = Value::from(generator.into_root_schema_for::<Settings>());
    schema["title"] = "kit's settings".into();
    schema
}

fn is_empty(default: &Value) -> bool {
    match default {
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || *other == false || *other == "",
    }
}

/// What a property refers to, without the `null` that makes it optional.
fn resolved<'a>(property: &'a Value, root: &'a Value) -> &'a Value {
    let inner = property.get("anyOf").or(property.get("allOf")).map_or(property, |it| &it[0]);
    inner["$ref"].as_str().map_or(inner, |to| root.pointer(to.trim_start_matches('#')).unwrap())
}

fn kind(property: &Value, root: &Value) -> String {
    let property = resolved(property, root);
    if let Some(choices) = property.get("enum").or(property.get("oneOf")) {
        let name = |it: &Value| format!("`{}`", it.get("const").unwrap_or(it).as_str().unwrap());
        return choices.as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(", ");
    }
    match property["type"].get(0).unwrap_or(&property["type"]).as_str() {
        Some("string") => "text",
        Some("array") => "list",
        Some("object") => "map",
        Some(other) => other,
        None => "see meaning",
    }
    .into()
}

fn meaning(property: &Value) -> String {
    property["description"].as_str().expect("every setting is described").replace('|', "\\|")
}

/// A row for each key within `property`, however deep.
fn inner_rows(path: &str, property: &Value, root: &Value) -> String {
    let property = resolved(property, root);
    if let Some(entry) = property.get("additionalProperties") {
        return inner_rows(&format!("{path}NAME."), entry, root);
    }
    let row = |(key, field): (&String, &Value)| {
        let within = inner_rows(&format!("{path}{key}."), field, root);
        if !within.is_empty() {
            return within;
        }
        format!("| `{path}{key}` | {} | {} |\n", kind(field, root), meaning(field))
    };
    property["properties"].as_object().into_iter().flatten().map(row).collect()
}

fn manual(root: &Value) -> String {
    let command = Settings::augment_args(Command::new("kit"));
    let mut page = String::from(
        "# Settings\n\n\
         <!-- Generated from src/config by `UPDATE=1 cargo test generated`. -->\n\n\
         Every key of `.kit.yml`, with its flag and variable. \
         [Configuration](configuration.md) says which source wins, and [why a project may not set some](configuration.md#what-a-project-may-set).\n\n\
         | Key | Flag | Variable | Type | Default | A project may | Meaning |\n|---|---|---|---|---|---|---|\n",
    );
    let mut sections = String::new();
    for (key, property) in root["properties"].as_object().unwrap() {
        let flag = command.get_arguments().find(|flag| flag.get_long() == Some(key)).map(|flag| {
            let short = flag.get_short().map(|short| format!("`-{short}`, "));
            format!("{}`--{key}`", short.unwrap_or_default())
        });
        let (flag, variable) = (flag.unwrap_or_default(), variable_for(key));
        let (kind, meaning) = (kind(property, root), meaning(property));
        let default = property.get("default").map(|it| format!("`{it}`").replace('"', ""));
        let default = default.unwrap_or_default();
        let may = property["x-project-may"].as_str().expect("every setting says who may set it");
        let may = may.replace('-', " ");
        page += &format!(
            "| `{key}` | {flag} | `{variable}` | {kind} | {default} | {may} | {meaning} |\n"
        );

        let rows = inner_rows("", property, root);
        if !rows.is_empty() {
            sections += &format!("\n## {key}\n\n| Key | Type | Meaning |\n|---|---|---|\n{rows}");
        }
    }
    page + &sections
}

#[test]
fn the_schema_is_fresh() {
    assert_generated("schema/config.json", &format!("{:#}\n", schema()));
}

#[test]
fn the_manual_is_fresh() {
    assert_generated("docs/settings.md", &manual(&schema()));
}

#[test]
fn the_schema_tells_good_configs_from_bad() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    assert!(validator.is_valid(&json!({
        "model": "custom/mine",
        "approval": "auto_edit",
        "customModels": { "mine": { "baseUrl": "http://localhost:1", "limit": { "context": 9 } } },
        "mcpServers": {
            "a": { "type": "local", "command": ["npx", "a"] },
            "b": { "command": "uvx", "args": ["b"], "env": { "A": "1" } },
            "c": { "url": "http://localhost:1", "headers": ["A: b"] },
        },
    })));
    assert!(!validator.is_valid(&json!({ "approval": "never" })));
    assert!(!validator.is_valid(&json!({ "modelSettings": { "a/b": { "maxTokens": "many" } } })));
}
