//! Invariants of tool names and config edits.

use conformance::testing::fuzz::{Grammar, YAML_WORDS, fuzz_text};
use conformance::testing::seeded;
use proptest::prelude::*;
use serde_json::json;

use super::edit::edit_yaml;
use super::names::tool_name;

fn name() -> impl Strategy<Value = String> {
    prop_oneof!["[ab_.-]{0,4}", "a{20,90}[ab]", "\\PC{0,40}"]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn tool_names_are_portable_and_distinct(a in (name(), name()), b in (name(), name())) {
        let alias = tool_name(&a.0, &a.1);
        prop_assert!(alias.len() <= 64);
        prop_assert!(alias.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
        prop_assert_eq!(alias == tool_name(&b.0, &b.1), a == b);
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
fn fuzz_a_server_is_added_to_any_yaml_exactly_or_not_at_all() {
    let samples =
        ["# top\nmodel: a/b\nmcpServers: # all\n  known:\n    url: x\n\n  # note\nkeys: {}\n"];
    fuzz_text("edits of YAML", Grammar::new(samples, YAML_WORDS), 3000, |file| {
        let entry = json!({"command": "run"});
        if let Ok(Some(added)) = edit_yaml(file, "added", Some(&entry)) {
            assert_eq!(edit_yaml(&added, "added", Some(&entry)).unwrap(), None);
        }
        _ = edit_yaml(file, "known", None);
    });
}
