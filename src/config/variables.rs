//! `${env://VAR}` and `${env://VAR:-default}` in a file's values.
//!
//! Substitution follows parsing, so a variable's value can never change a file's structure.

use serde_json::Value;

use super::Problem;
use crate::base::Environment;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Kit,
    /// Also `${VAR}` and `${env:VAR}`, as other agents read `.mcp.json`.
    McpJson,
}

/// An unset variable that has no default is an error.
pub(super) fn substitute_all(
    value: &mut Value,
    env: &Environment,
    syntax: Syntax,
) -> Result<(), Problem> {
    let within = |key: &str, value: &mut Value| {
        substitute_all(value, env, syntax).map_err(|problem| problem.under(&[key]))
    };
    match value {
        Value::String(text) => substitute_text(text, env, syntax).map(|new| *text = new),
        Value::Array(items) => {
            items.iter_mut().enumerate().try_for_each(|(at, item)| within(&at.to_string(), item))
        }
        Value::Object(entries) => entries.iter_mut().try_for_each(|(key, item)| within(key, item)),
        _ => Ok(()),
    }
}

fn substitute_text(text: &str, env: &Environment, syntax: Syntax) -> Result<String, Problem> {
    let mut result = String::new();
    for piece in text.split_inclusive('}') {
        let found = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once("${"));
        let Some((before, (name, default))) =
            found.and_then(|(before, inside)| Some((before, reference(inside, syntax)?)))
        else {
            result.push_str(piece);
            continue;
        };
        let unset = || format!("{name} is not set; set it, or give a default after `:-`");
        result.push_str(before);
        result.push_str(env.get(name).or(default).ok_or_else(|| Problem::new(&[], unset()))?);
    }
    Ok(result)
}

/// The variable and default that the text between braces names, if it names any.
fn reference(inside: &str, syntax: Syntax) -> Option<(&str, Option<&str>)> {
    let bare = || inside.strip_prefix("env:").filter(|it| !it.starts_with('-')).unwrap_or(inside);
    let rest = inside.strip_prefix("env://").or((syntax == Syntax::McpJson).then(bare))?;
    let (name, default) = rest.split_once(":-").map_or((rest, None), |(a, b)| (a, Some(b)));
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((name, default))
}
