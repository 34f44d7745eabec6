//! Passing a server's question on to the user.

use serde_json::{Map, Value, json};

use crate::tools::{Elicitation, Elicited, Elicitor};

/// Takes the parameters of `elicitation/create`, and gives its result.
pub async fn ask(
    host: Option<&dyn Elicitor>,
    server: &str,
    call_id: Option<&str>,
    params: &Value,
) -> Value {
    let Some(host) = host else { return dismissed() };
    let text = |key: &str| params[key].as_str().unwrap_or_default().to_owned();
    let message = format!("{server} asks: {}", text("message"));
    let schema = &params["requestedSchema"];
    let is_form = params["mode"] != "url";
    let question = if is_form {
        Elicitation::Form { message, schema: schema.clone() }
    } else {
        match url::Url::parse(&text("url")) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                Elicitation::Url { message, url: url.into(), id: text("elicitationId") }
            }
            _ => return json!({"action": "decline"}),
        }
    };
    match host.elicit(call_id, question).await {
        Elicited::Accepted(answers) if is_form => {
            json!({"action": "accept", "content": with_defaults(answers, schema)})
        }
        Elicited::Accepted(_) => json!({"action": "accept"}),
        Elicited::Declined => json!({"action": "decline"}),
        Elicited::Cancelled => dismissed(),
    }
}

pub fn dismissed() -> Value {
    json!({"action": "cancel"})
}

fn with_defaults(answers: Value, schema: &Value) -> Map<String, Value> {
    let mut answers = if let Value::Object(answers) = answers { answers } else { Map::new() };
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = field.get("default") {
            answers.entry(name).or_insert_with(|| default.clone());
        }
    }
    answers
}
