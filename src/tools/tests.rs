//! The one form in which hooks see a call, however the model spelled it.

use serde_json::{Value, json};

fn normalized(name: &str, arguments: Value) -> Value {
    let tools = super::built_in();
    tools.iter().find(|tool| tool.name() == name).unwrap().normalize(arguments)
}

#[test]
fn every_forgiven_spelling_has_one_canonical_form() {
    let edit = json!({"path": "a", "edits": [{"old_text": "1", "new_text": "2"}]});
    let shell = json!({"command": "ls", "timeout": 5, "background": true});
    for (tool, given, canonical) in [
        ("edit", json!({"filePath": "a", "old_str": "1", "newText": "2"}), &edit),
        ("edit", json!({"file": "a", "edits": r#"{"oldString": "1", "new_str": "2"}"#}), &edit),
        ("shell", json!({"cmd": "ls", "timeout": "5", "run_in_background": "true"}), &shell),
        ("shell", json!(["ls", 5, true]), &shell),
        ("ls", json!({"dir": "a", "unknown": 1}), &json!({"path": "a"})),
        ("fetch", json!({"uri": "a", "ask": null}), &json!({"url": "a"})),
    ] {
        assert_eq!(normalized(tool, given), *canonical);
        assert_eq!(normalized(tool, canonical.clone()), *canonical);
    }
}

#[test]
fn arguments_that_the_tool_refuses_stay_as_they_are() {
    let ambiguous = json!({"command": "ls", "cmd": "pwd"});
    assert_eq!(normalized("shell", ambiguous.clone()), ambiguous);
}
