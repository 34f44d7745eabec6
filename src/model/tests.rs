use conformance::testing::{assert_has, seeded};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::media;
use super::schema::plain_object;

#[test]
fn text_that_starts_like_a_signature_is_not_media() {
    for text in ["GIFs are fun", "ID3 tags are not", "BMW", "%PDF is a prefix", "OggS and ham"] {
        assert_eq!(media::sniff(text.as_bytes()), None, "{text}");
    }
    assert_eq!(media::sniff(b"RIFF\x24\0\0\0WAVEfmt "), Some("audio/wav"));
}

#[test]
fn an_oversized_document_is_refused_with_the_limit() {
    let pdf = [b"%PDF-1.7\n".as_slice(), &vec![0; 14 << 20]].concat();
    assert_has(media::prepare(&pdf, None).unwrap_err().to_string(), "13 MiB");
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
    #![proptest_config(seeded())]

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
