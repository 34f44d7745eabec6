//! Invariants of tool names, schemas and config edits.

use kit::mcp::edit::edit_yaml;
use kit::mcp::names::tool_name;
use kit::model::schema::plain_object;
use proptest::prelude::*;
use serde_json::{Value, json};

fn name() -> impl Strategy<Value = String> {
    prop_oneof!["[ab_.-]{0,4}", "a{20,90}[ab]", "\\PC{0,40}"]
}

fn schema() -> impl Strategy<Value = Value> {
    let words = ["object", "string", "#", "#/$defs/a", "#/anyOf/0", "a"];
    let keys = ["type", "properties", "required", "$ref", "$defs", "anyOf", "allOf", "oneOf", "a"];
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(json!(true)),
        prop::sample::select(words.to_vec()).prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 40, 4, move |inner| {
        let members = (prop::sample::select(keys.to_vec()), inner.clone());
        prop_oneof![
            prop::collection::vec(inner, 0..3).prop_map(Value::from),
            prop::collection::vec(members, 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn tool_names_are_portable_and_distinct(a in (name(), name()), b in (name(), name())) {
        let alias = tool_name(&a.0, &a.1);
        prop_assert!(alias.len() <= 64);
        prop_assert!(alias.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
        prop_assert_eq!(alias == tool_name(&b.0, &b.1), a == b);
    }

    #[test]
    fn a_schema_is_refused_or_becomes_a_plain_object(schema in schema()) {
        if let Ok(plain) = plain_object(&schema) {
            prop_assert_eq!(&plain["type"], "object");
            let properties = plain["properties"].as_object().unwrap();
            for keyword in ["$ref", "anyOf", "oneOf", "allOf"] {
                prop_assert!(plain.get(keyword).is_none());
            }
            for name in plain["required"].as_array().into_iter().flatten() {
                prop_assert!(properties.contains_key(name.as_str().unwrap()));
            }
        }
    }

    #[test]
    fn removing_an_added_server_restores_the_file(
        name in "[a-z0-9.-]{1,5}",
        argument in "\\PC{0,20}",
        indent in " {1,4}",
        newline in "\r?\n",
        ending in "(|\n|  # note\n|\nmodel: a/b # mine\n)",
    ) {
        let text = format!("# top\nmcpServers: # all\n{indent}known_:\n{indent} url: x\n{ending}");
        let text = text.replace('\n', &newline);
        let entry = json!({"command": "run", "args": [argument]});
        let added = edit_yaml(&text, &name, Some(&entry)).unwrap().unwrap();
        prop_assert_eq!(edit_yaml(&added, &name, None).unwrap(), Some(text));
    }
}

#[test]
fn a_separator_in_a_name_cannot_pose_as_another_server() {
    assert_ne!(tool_name("a__b", "c"), tool_name("a", "b__c"));
    assert_ne!(tool_name("a_", "b"), tool_name("a", "_b"));
}

#[test]
fn alternatives_at_the_root_become_optional_properties() {
    let by = |key: &str| {
        let properties = json!({"kind": {"const": key}, key: {"type": "string"}});
        json!({"type": "object", "properties": properties, "required": ["kind", key]})
    };
    let schema = json!({"anyOf": [by("id"), {"$ref": "#/$defs/url"}], "$defs": {"url": by("url")}});
    let plain = plain_object(&schema).unwrap();
    assert_eq!(plain["required"], json!(["kind"]));
    assert_eq!(
        plain["properties"],
        json!({
            "kind": {"anyOf": [{"const": "id"}, {"const": "url"}]},
            "id": {"type": "string"},
            "url": {"type": "string"},
        })
    );
}
