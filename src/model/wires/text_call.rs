//! Weak models write a call as text. A reply that is nothing else is taken for that call.

use regex::{Captures, Regex};
use serde_json::Value;

use super::prompt::Tool;
use crate::base::text::head;

const WRAPPERS: [(&str, &str); 3] =
    [("<tool_call>", "</tool_call>"), ("```json", "```"), ("```", "```")];
const FIRST_KEYS: [&str; 5] = ["name", "type", "function", "arguments", "parameters"];

/// Whether more text could make this a call.
pub fn may_start(text: &str) -> bool {
    const LOOKAHEAD: usize = 256;
    let start = head(text, LOOKAHEAD).replace(char::is_whitespace, "").replace('\'', "\"");
    let fits = |opening: &str| {
        start.starts_with(opening) || (opening.starts_with(&start) && text.len() < LOOKAHEAD)
    };
    let mut openers = WRAPPERS.iter().map(|(opener, _)| *opener).chain([""]);
    openers.any(|opener| FIRST_KEYS.iter().any(|key| fits(&format!("{opener}{{\"{key}\""))))
}

/// The name and arguments, if the text is one call to one of the tools.
pub fn parse<'a>(text: &str, tools: &[Tool<'a>]) -> Option<(&'a str, Value)> {
    let text = text.trim();
    let unwrap = |(opener, closer): &(&str, &str)| {
        text.strip_prefix(opener).map(|inner| inner.strip_suffix(closer).unwrap_or(inner))
    };
    let text = WRAPPERS.iter().find_map(unwrap).unwrap_or(text).trim();
    if !text.ends_with('}') {
        return None;
    }
    let value = serde_json::from_str(text).ok().or_else(|| python_literal(text))?;
    let call = value.get("function").unwrap_or(&value);
    let tool = tools.iter().find(|tool| call["name"] == tool.name)?;
    // With a description it is the tool's definition, quoted.
    let parameters = call.get("parameters").filter(|_| call.get("description").is_none());
    let arguments = call.get("arguments").or(parameters)?;
    Some((tool.name, arguments.clone()))
}

fn python_literal(text: &str) -> Option<Value> {
    let tokens = Regex::new(r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|True|False|None"#).ok()?;
    let json = tokens.replace_all(text, |token: &Captures| match &token[0] {
        "True" => "true".to_owned(),
        "False" => "false".to_owned(),
        "None" => "null".to_owned(),
        string => string.to_owned(),
    });
    jsonc_parser::parse_to_serde_value(&json, &Default::default()).ok()?
}
