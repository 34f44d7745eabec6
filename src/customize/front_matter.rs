//! Markdown files that may begin with YAML between two `---` lines.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::files;
use crate::config::{Document, decode, same_name};

/// Keys whose values are prose, which people seldom think to quote.
const PROSE: [&str; 9] = [
    "title",
    "summary",
    "license",
    "description",
    "argument-hint",
    "compatibility",
    "when",
    "when-to-use",
    "allowed-tools",
];

/// The file's front matter and its body. Other agents have keys of their own, so unknown ones
/// are passed over.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<(T, String)> {
    let text = files::read_text(path)?.with_context(|| format!("{} is gone", path.display()))?;
    parse(path, &text)
}

pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<(T, String)> {
    let (header, body) = split(text)
        .with_context(|| format!("{}:1: the front matter has no closing `---`", path.display()))?;
    let document = match Document::parse(path, header.into()) {
        Ok(document) if !has_accidental_comment(header) => document,
        _ => Document::parse(path, quote_prose(header))?,
    };
    let (fields, _) =
        decode(&document.value).map_err(|problem| anyhow!(document.describe(&problem)))?;
    Ok((fields, body.trim_start_matches('\n').trim_end().into()))
}

/// What `folder` holds, in order, without hidden files and broken links.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .filter(|entry| entry.file_type().is_ok_and(|it| !it.is_symlink()) || entry.path().exists())
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// Whether it is a `.md` or `.txt` file other than its folder's README.
pub fn is_definition(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    (extension == "md" || extension == "txt") && !stem(path).eq_ignore_ascii_case("readme")
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Makes a name usable as a slash command, by joining its words with hyphens.
pub fn command_name(written: &str) -> String {
    let words = written.split(|c: char| c.is_whitespace() || c.is_control() || c == '/');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// An `argument-hint` as text, since YAML reads the usual `[file]` as a list.
pub fn hint(written: &Value) -> Option<String> {
    match written {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string().replace('"', "")),
    }
}

/// Splits off the header, which keeps its opening line, so that its line numbers are the file's.
fn split(text: &str) -> Option<(&str, &str)> {
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line.trim_end(), *end - line.len(), *end))
    });
    if lines.find(|(line, ..)| !line.is_empty()).is_none_or(|(line, ..)| line != "---") {
        return Some(("", text));
    }
    let (_, start, end) = lines.find(|(line, ..)| matches!(*line, "---" | "..."))?;
    Some((text.get(..start)?, text.get(end..)?))
}

/// Quotes prose that is not valid YAML, such as `description: Deploy: staging only`.
fn quote_prose(header: &str) -> String {
    let lines: Vec<_> = header.split_inclusive('\n').collect();
    let entries = lines.chunk_by(|_, next| next.starts_with(char::is_whitespace));
    entries.map(<[_]>::concat).map(|entry| quoted(&entry).unwrap_or(entry)).collect()
}

fn quoted(entry: &str) -> Option<String> {
    let (key, prose) = entry.split_once(':')?;
    let is_unclosed = |(open, close): &(char, char)| {
        prose.trim_start().strip_prefix(*open).is_some_and(|rest| !rest.contains(*close))
    };
    if !PROSE.iter().any(|known| same_name(known, key))
        || [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')].iter().any(is_unclosed)
        || (Document::parse(Path::new(""), entry.into()).is_ok() && !has_accidental_comment(entry))
    {
        return None;
    }
    let prose = Value::from(prose.split_whitespace().collect::<Vec<_>>().join(" "));
    Some(format!("{key}: {prose}{}", "\n".repeat(entry.matches('\n').count())))
}

/// In `description: Fixes #123`, YAML would drop the number and all after it.
fn has_accidental_comment(yaml: &str) -> bool {
    let is_plain = yaml
        .split_once(':')
        .is_some_and(|(_, value)| !value.trim_start().starts_with(['"', '\'', '|', '>']));
    (is_plain || yaml.starts_with("---"))
        && yaml.split(" #").skip(1).any(|rest| rest.starts_with(char::is_alphanumeric))
}
