//! A YAML or JSON file that a user wrote, and where in it a mistake lies.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{Event, Parser};

use super::lenient::{Problem, same_name};
use crate::base::files;
use crate::base::json::nests_beyond;

const JSON_LEVELS: usize = 128;
/// Each takes far more of the stack than one of JSON.
const YAML_LEVELS: usize = 64;
/// Aliases of aliases grow a small file without bound.
const MOST_ALIASED_NODES: usize = 20_000;

#[derive(Clone)]
pub struct Document {
    pub path: PathBuf,
    /// `Null` if the file is empty.
    pub value: Value,
    text: String,
}

impl Document {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        files::read_text(path)?.map(|text| Self::parse(path, text)).transpose()
    }

    /// JSON, which may hold comments, if `path` ends in `.json`, and otherwise YAML.
    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let parsed = if is_json(path) { parse_json(&text) } else { parse_yaml(&text) };
        match parsed {
            Ok(value) => Ok(Self { path: path.into(), value, text }),
            // Text copied from a web page looks right, and no parser's message would help.
            Err((line, cause)) if text.contains('\u{a0}') => {
                Err(anyhow!("{}: {cause}; retype its no-break spaces", place(path, line)))
            }
            Err((line, cause)) => Err(anyhow!("{}: {cause}", place(path, line))),
        }
    }

    /// "file:line: key: cause"
    pub fn describe(&self, problem: &Problem) -> String {
        let find_line = if is_json(&self.path) { json_line } else { yaml_line };
        format!("{}: {problem}", place(&self.path, find_line(&self.text, &problem.keys)))
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

fn place(path: &Path, line: Option<usize>) -> String {
    line.map_or_else(|| path.display().to_string(), |line| format!("{}:{line}", path.display()))
}

fn parse_json(text: &str) -> Result<Value, (Option<usize>, String)> {
    match jsonc_parser::parse_to_serde_value(text, &Default::default()) {
        Ok(value) if nests_beyond(&value, JSON_LEVELS) => Err((None, too_deep(JSON_LEVELS))),
        Ok(value) => Ok(value),
        Err(error) if matches!(error.kind(), ParseErrorKind::NestingDepthExceeded) => {
            Err((Some(error.line_display()), too_deep(JSON_LEVELS)))
        }
        Err(error) => Err((Some(error.line_display()), error.kind().to_string())),
    }
}

fn too_deep(levels: usize) -> String {
    format!("it nests more than the limit of {levels} levels")
}

fn parse_yaml(text: &str) -> Result<Value, (Option<usize>, String)> {
    // A snippet of the file could show a key.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: YAML_LEVELS },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_ALIASED_NODES },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map(|location| location.line() as usize);
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let is_too_deep = matches!(error.budget_breach(), Some(BudgetBreach::Depth { .. }))
            || cause.contains("recursion limit");
        (line, if is_too_deep { too_deep(YAML_LEVELS) } else { cause })
    })
}

/// The line of the innermost of `keys` that the text holds.
fn json_line(text: &str, keys: &[String]) -> Option<usize> {
    let root = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?;
    let nodes = keys.iter().scan(root.value.as_ref()?, |node, key| {
        *node = match *node {
            ast::Value::Object(object) => {
                &object.properties.iter().find(|it| same_name(it.name.as_str(), key))?.value
            }
            ast::Value::Array(array) => array.elements.get(key.parse::<usize>().ok()?)?,
            _ => return None,
        };
        Some(node.start())
    });
    Some(text.get(..nodes.last()?)?.matches('\n').count() + 1)
}

/// The line of the innermost of `keys` that the text holds.
fn yaml_line(text: &str, keys: &[String]) -> Option<usize> {
    // For each open collection: whether it is a mapping, and how many nodes it has had.
    let mut open: Vec<(bool, usize)> = Vec::new();
    let (mut matched, mut line) = (0, None);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let (scalar, opens) = match &event {
            Event::Scalar { value, .. } => (value.as_ref(), None),
            Event::Alias { .. } => ("", None),
            Event::MappingStart { .. } => ("", Some(true)),
            Event::SequenceStart { .. } => ("", Some(false)),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        let depth = open.len();
        if let Some((is_mapping, nodes)) = open.last_mut() {
            let is_key = !*is_mapping || *nodes % 2 == 0;
            if is_key && depth <= matched {
                break;
            }
            let key = if *is_mapping { scalar.into() } else { nodes.to_string() };
            if is_key && depth == matched + 1 && same_name(&key, keys.get(matched)?) {
                (matched, line) = (depth, Some(span.start.line()));
            }
            *nodes += 1;
        }
        if matched == keys.len() {
            break;
        }
        open.extend(opens.map(|is_mapping| (is_mapping, 0)));
    }
    line
}
