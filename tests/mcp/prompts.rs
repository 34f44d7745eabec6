//! A server's prompts and resources.

use super::mock::Mock;
use super::session_with;
use crate::support::*;

#[test]
fn a_prompt_is_a_command_with_arguments() {
    let arguments = json!([{"name": "city", "required": true}, {"name": "note"}]);
    let mock = Mock::echo()
        .answering("prompts/list", json!({"prompts": [{"name": "trip", "arguments": arguments}]}))
        .on("prompts/get", async |request| {
            let content = json!({"type": "text", "text": request.params["arguments"].to_string()});
            json!({"messages": [{"role": "user", "content": content}]})
        });
    let (rig, mut session) = session_with(mock.stdio());
    let advertised = session.wait_for_update(|update| update.to_string().contains("mock:trip"));
    assert_has(advertised.to_string(), "<city> [note]");
    for (typed, bound) in [
        (r#""New York" it's #1"#, r#"{"city":"New York","note":"it's #1"}"#),
        (r#"note="a b" Oslo"#, r#"{"note":"a b","city":"Oslo"}"#),
    ] {
        session.converse(&format!("/mock:trip {typed}"), [Reply::text("Go.")]);
        assert!(rig.model.last_request().mentions(bound), "{typed}");
    }
    assert_has(format!("{:?}", session.prompt("/mock:trip")), "city is missing");
}

#[test]
fn a_mention_attaches_a_resource() {
    let mock = Mock::echo().on("resources/read", async |request| {
        let uri = &request.params["uri"];
        json!({"contents": [{"uri": uri, "text": "Buy milk"}, {"uri": uri, "blob": "QnV5IHRlYQ=="}]})
    });
    let rig = super::rig_with(json!({"mock": mock.stdio()}));
    rig.model.say([Reply::text("Done.")]);
    let run = rig.run(&["@mcp:mock:notes://today", "sum this up"]);
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_eq!(mock.received("resources/read")[0]["params"]["uri"], "notes://today");
    let request = rig.model.last_request();
    assert!(request.mentions("Buy milk") && request.mentions("Buy tea"));

    // An editor sends the mention as plain text.
    rig.session(&[]).converse("Read @mcp:mock:notes://today.", [Reply::text("Done.")]);
    assert_eq!(mock.received("resources/read").len(), 2);
    assert!(rig.model.last_request().mentions("Buy milk"));
}
