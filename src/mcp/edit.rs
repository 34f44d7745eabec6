//! Adding a server to a user's file, or removing one, with every other byte left as it is.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};

use crate::base::{Environment, files};

const KEY: &str = "mcpServers";
const BOM: &str = "\u{feff}";

/// Adds `entry` under `name`, or removes the one there if it is `None`. False if that name is
/// already taken, or already absent.
pub fn set_server(
    path: &Path,
    name: &str,
    entry: Option<&Value>,
    env: &Environment,
) -> Result<bool> {
    // The lock lies elsewhere, to leave no file of kit's in a project.
    let _lock = files::lock(&env.data_dir().join("mcp-servers"))?;
    let bytes = files::read_up_to(path, 1 << 20)?.unwrap_or_default();
    let by_hand = || format!("cannot change {} safely; edit it by hand", path.display());
    let whole = String::from_utf8(bytes).context("it is not UTF-8").with_context(by_hand)?;
    let (bom, text) = whole.strip_prefix(BOM).map_or(("", whole.as_str()), |text| (BOM, text));
    let is_json = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
    let edit = if is_json { edit_json } else { edit_yaml };
    let Some(edited) = edit(text, name, entry).with_context(by_hand)? else { return Ok(false) };
    let permissions = std::fs::metadata(path).map(|file| file.permissions());
    files::write_private(path, format!("{bom}{edited}"))?;
    if let Ok(permissions) = permissions {
        std::fs::set_permissions(path, permissions)?;
    }
    Ok(true)
}

fn edit_json(text: &str, name: &str, entry: Option<&Value>) -> Result<Option<String>> {
    let root = CstRootNode::parse(text, &Default::default())?;
    let object = root.object_value_or_create().context("it holds no object")?;
    let servers = object.object_value_or_create(KEY).context("`mcpServers` is no object")?;
    match (servers.get(name), entry) {
        (None, Some(entry)) => drop(servers.append(name, to_input(entry))),
        (Some(known), None) => known.remove(),
        _ => return Ok(None),
    }
    Ok(Some(root.to_string()))
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, field)| (key.clone(), to_input(field))).collect(),
        ),
    }
}

/// Changes lines, and then checks that the result means just what was intended.
pub fn edit_yaml(text: &str, name: &str, entry: Option<&Value>) -> Result<Option<String>> {
    let mut intended = parse_yaml(text)?;
    let servers = intended[KEY].as_object_mut().context("`mcpServers` is no mapping")?;
    let mut lines: Vec<_> = text.split_inclusive('\n').map(String::from).collect();
    match entry {
        Some(entry) if !servers.contains_key(name) => {
            servers.insert(name.into(), entry.clone());
            insert(&mut lines, name, entry, if text.contains("\r\n") { "\r\n" } else { "\n" });
        }
        None if servers.remove(name).is_some() => remove(&mut lines, name),
        _ => return Ok(None),
    }
    let edited = lines.concat();
    ensure!(parse_yaml(&edited).is_ok_and(|it| it == intended), "its layout is unusual");
    Ok(Some(edited))
}

/// A mapping that has `mcpServers`.
fn parse_yaml(text: &str) -> Result<Value> {
    let mut document: Value = serde_saphyr::from_str(text)?;
    ensure!(document.is_object() || document.is_null(), "it holds no mapping");
    if document[KEY].is_null() {
        document[KEY] = json!({});
    }
    Ok(document)
}

fn insert(lines: &mut Vec<String>, name: &str, entry: &Value, newline: &str) {
    if let Some(last) = lines.last_mut().filter(|line| !line.ends_with('\n')) {
        last.push_str(newline);
    }
    let heading = heading(lines).unwrap_or_else(|| {
        lines.push(format!("{KEY}:{newline}"));
        lines.len() - 1
    });
    lines[heading] = lines[heading].replacen(" {}", "", 1);
    let end = block_end(lines, heading);
    let first = lines[heading + 1..end].iter().find_map(|line| indentation(line));
    let indent = " ".repeat(first.unwrap_or(2));
    // JSON is YAML too, and needs no thought about quoting.
    let fields = entry.as_object().into_iter().flatten();
    let fields = fields.map(|(key, value)| format!("{indent}{indent}{key}: {value}{newline}"));
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic());
    let name = if is_plain { name.into() } else { json!(name).to_string() };
    lines.insert(end, format!("{indent}{name}:{newline}{}", fields.collect::<String>()));
}

fn remove(lines: &mut Vec<String>, name: &str) {
    let Some(heading) = heading(lines) else { return };
    let mut block = heading + 1..block_end(lines, heading);
    let level = block.clone().find_map(|at| indentation(&lines[at]));
    let is_entry = |line: &str| indentation(line) == level && has_key(line, name);
    if let Some(start) = block.find(|at| is_entry(&lines[*at])) {
        lines.drain(start..block_end(lines, start));
    }
}

fn heading(lines: &[String]) -> Option<usize> {
    lines.iter().position(|line| indentation(line) == Some(0) && has_key(line, KEY))
}

/// The line after the last one that is indented under `start`.
fn block_end(lines: &[String], start: usize) -> usize {
    let level = indentation(&lines[start]);
    let following = lines.iter().map(|line| indentation(line)).enumerate().skip(start + 1);
    let inside = following.filter(|(_, it)| it.is_some()).take_while(|(_, it)| *it > level);
    inside.last().map_or(start, |(at, _)| at) + 1
}

/// `None` for a comment or a blank line.
fn indentation(line: &str) -> Option<usize> {
    let content = line.trim_start();
    (!content.is_empty() && !content.starts_with('#')).then_some(line.len() - content.len())
}

fn has_key(line: &str, key: &str) -> bool {
    let rest = line.trim_start().trim_start_matches(['"', '\'']).strip_prefix(key);
    rest.is_some_and(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':'))
}
