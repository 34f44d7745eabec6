//! Adding a server to a user's file, or removing one, with every other byte left as it is.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};

use super::PROJECT_FILE;
use crate::base::{Environment, files};
use crate::config::{Document, same_name};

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
    let edited =
        if is_json { edit_json(path, text, name, entry) } else { edit_yaml(text, name, entry) };
    let Some(edited) = edited.with_context(by_hand)? else { return Ok(false) };
    let permissions = std::fs::metadata(path).map(|file| file.permissions());
    files::write_private(path, format!("{bom}{edited}"))?;
    if let Ok(permissions) = permissions {
        std::fs::set_permissions(path, permissions)?;
    }
    Ok(true)
}

fn edit_json(path: &Path, text: &str, name: &str, entry: Option<&Value>) -> Result<Option<String>> {
    let root = CstRootNode::parse(text, &Default::default())?;
    let object = root.object_value_or_create().context("it holds no object")?;
    let document = Document::read(path)?.map(|document| document.value).unwrap_or_default();
    let servers = match key_of_servers(&document, path.ends_with(PROJECT_FILE)) {
        Some(key) => object.object_value_or_create(key).context("its servers are no object")?,
        None => object,
    };
    match (servers.get(name), entry) {
        (None, Some(entry)) => drop(servers.append(name, to_input(entry))),
        (Some(known), None) => known.remove(),
        _ => return Ok(None),
    }
    Ok(Some(root.to_string()))
}

/// The key that the file already has its servers under, since a second one would hide them.
/// `None` if they stand at the top level.
fn key_of_servers(document: &Value, is_project_file: bool) -> Option<&str> {
    let keys = || document.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let written = keys().find(|key| same_name(key, KEY));
    if written.is_none() && is_project_file && keys().any(|key| key != "$schema") {
        return keys().find(|key| *key == "servers");
    }
    written.or(Some(KEY))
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
    let (mut intended, key) = parse_yaml(text)?;
    let servers = intended[&key].as_object_mut().context("`mcpServers` is no mapping")?;
    let mut lines: Vec<_> = text.split_inclusive('\n').map(String::from).collect();
    match entry {
        Some(entry) if !servers.contains_key(name) => {
            servers.insert(name.into(), entry.clone());
            let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
            insert(&mut lines, &key, name, entry, newline);
        }
        None if servers.remove(name).is_some() => remove(&mut lines, &key, name),
        _ => return Ok(None),
    }
    let edited = lines.concat();
    ensure!(parse_yaml(&edited).is_ok_and(|(it, _)| it == intended), "its layout is unusual");
    Ok(Some(edited))
}

/// The document, with an empty mapping of servers if it had none, and the key of that mapping.
fn parse_yaml(text: &str) -> Result<(Value, String)> {
    let mut document = Document::parse(Path::new("YAML"), text.into())?.value;
    ensure!(document.is_object() || document.is_null(), "it holds no mapping");
    let key = key_of_servers(&document, false).unwrap_or(KEY).to_owned();
    if document[&key].is_null() {
        document[&key] = json!({});
    }
    Ok((document, key))
}

fn insert(lines: &mut Vec<String>, key: &str, name: &str, entry: &Value, newline: &str) {
    if let Some(last) = lines.last_mut().filter(|line| !line.ends_with('\n')) {
        last.push_str(newline);
    }
    let heading = heading(lines, key).unwrap_or_else(|| {
        lines.push(format!("{key}:{newline}"));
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

fn remove(lines: &mut Vec<String>, key: &str, name: &str) {
    let Some(heading) = heading(lines, key) else { return };
    let mut block = heading + 1..block_end(lines, heading);
    let level = block.clone().find_map(|at| indentation(&lines[at]));
    let is_entry = |line: &str| indentation(line) == level && has_key(line, name);
    if let Some(start) = block.find(|at| is_entry(&lines[*at])) {
        lines.drain(start..block_end(lines, start));
    }
}

fn heading(lines: &[String], key: &str) -> Option<usize> {
    lines.iter().position(|line| indentation(line) == Some(0) && has_key(line, key))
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
