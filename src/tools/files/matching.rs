//! Finding the text that an edit means: exactly, or else by whole lines whose only fault is the
//! whitespace at their ends. Nothing looser is ever applied.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use memchr::memmem;

use crate::base::text::head;
use crate::workspace::files::MAX_FILE;

const TAB_WIDTHS: [usize; 4] = [4, 2, 8, 3];
/// Limits on what a failed edit is shown.
const PLACES_SHOWN: usize = 8;
const NEAREST_BYTES: usize = 2000;

pub fn replace(text: impl Into<String>, old: &str, new: &str, all: bool) -> Result<String> {
    let mut text = text.into();
    if old.is_empty() {
        ensure!(text.is_empty(), "old_text is empty. To insert, give the text next to the place.");
        return Ok(new.into());
    }
    match occurrences(&text, old).as_slice() {
        [] => replace_loosely(&text, old, new),
        [at] => {
            text.replace_range(*at..at + old.len(), new);
            Ok(text)
        }
        _ if all => {
            let count = memmem::find_iter(text.as_bytes(), old).count();
            let size =
                count.saturating_mul(new.len()).saturating_add(text.len() - count * old.len());
            ensure!(size <= MAX_FILE, "it would pass the limit of {} MiB.", MAX_FILE >> 20);
            Ok(text.replace(old, new))
        }
        several => bail!(
            "old_text occurs more than once (lines {}). Add nearby lines to it, or set replace_all.",
            line_numbers(&text, several)
        ),
    }
}

/// Where the first few occurrences start, overlapping ones included.
fn occurrences(text: &str, wanted: &str) -> Vec<usize> {
    let finder = memmem::Finder::new(wanted);
    let from = |start: usize| Some(start + finder.find(text.as_bytes().get(start..)?)?);
    std::iter::successors(from(0), |at| from(at + 1)).take(PLACES_SHOWN).collect()
}

fn lines_before(text: &str, at: usize) -> usize {
    memchr::memchr_iter(b'\n', head(text, at).as_bytes()).count()
}

fn line_numbers(text: &str, places: &[usize]) -> String {
    let mut numbers: Vec<_> =
        places.iter().map(|at| (lines_before(text, *at) + 1).to_string()).collect();
    numbers.dedup();
    numbers.join(", ") + if places.len() == PLACES_SHOWN { ", …" } else { "" }
}

/// Matches whole lines, ignoring the whitespace at their ends.
fn replace_loosely(text: &str, old: &str, new: &str) -> Result<String> {
    let trim_lines = |text: &str| {
        text.lines().fold(String::from("\n"), |trim_lines, line| trim_lines + line.trim() + "\n")
    };
    let trimmed = trim_lines(text);
    let first = match occurrences(&trimmed, &trim_lines(old)).as_slice() {
        [at] if !old.trim().is_empty() => lines_before(&trimmed, *at),
        _ => return Err(not_found(text, old)),
    };
    let mut lines = text.split_inclusive('\n');
    let start: usize = lines.by_ref().take(first).map(str::len).sum();
    let length: usize = lines.take(old.lines().count()).map(str::len).sum();
    let (before, rest) = text.split_at(start);
    let found = head(rest, length);
    let found = if old.ends_with('\n') { found } else { found.strip_suffix('\n').unwrap_or(found) };
    let mut new = reindent(old, found, new).ok_or_else(|| not_found(text, old))?;
    // The file's last line has no ending, and gains none.
    if old.ends_with('\n') && !found.ends_with('\n') && new.ends_with('\n') {
        new.pop();
    }
    Ok([before, &new, rest.split_at(found.len()).1].concat())
}

/// One way in which all the lines of an edit can be indented unlike the file's.
enum Reindent<'a> {
    Add(&'a str),
    Remove(&'a str),
    SpacesToTabs(usize),
    TabsToSpaces(usize),
}

impl Reindent<'_> {
    fn apply(&self, indent: &str) -> Option<String> {
        match *self {
            Self::Add(more) if more.contains('\t') && indent.contains(' ') => None,
            Self::Add(more) => Some([more, indent].concat()),
            Self::Remove(extra) => indent.strip_prefix(extra).map(String::from),
            Self::SpacesToTabs(width) => Some(indent.replace(&" ".repeat(width), "\t")),
            Self::TabsToSpaces(width) => Some(indent.replace('\t', &" ".repeat(width))),
        }
    }
}

fn split_indent(line: &str) -> (&str, &str) {
    line.split_at(line.len() - line.trim_start().len())
}

/// Indents `new` as the file does, if one rule turns the indentation of `old` into that of `found`.
fn reindent(old: &str, found: &str, new: &str) -> Option<String> {
    let pairs: Vec<_> =
        old.lines().zip(found.lines()).filter(|(given, _)| !given.trim().is_empty()).collect();
    let indent = |line| split_indent(line).0;
    let (given, real) = pairs.first().map(|(given, real)| (indent(given), indent(real)))?;
    let shifts = [
        real.strip_suffix(given).map(Reindent::Add),
        given.strip_suffix(real).map(Reindent::Remove),
    ];
    let rule = (shifts.into_iter().flatten())
        .chain(TAB_WIDTHS.map(Reindent::SpacesToTabs))
        .chain(TAB_WIDTHS.map(Reindent::TabsToSpaces))
        .find(|rule| {
            let explains = |given, real| rule.apply(indent(given)).as_deref() == Some(indent(real));
            pairs.iter().all(|(given, real)| explains(given, real))
        })?;
    let untouched: HashMap<&str, &str> = pairs.iter().copied().collect();
    let reindent_line = |line: &str| match (untouched.get(line), split_indent(line)) {
        (Some(real), _) => Some(real.to_string()),
        (None, (_, "")) => Some(line.into()),
        (None, (indent, rest)) => Some(rule.apply(indent)? + rest),
    };
    Some(new.split('\n').map(reindent_line).collect::<Option<Vec<_>>>()?.join("\n"))
}

fn not_found(text: &str, old: &str) -> anyhow::Error {
    let Some(first) = nearest_line(text, old) else {
        return anyhow!("old_text was not found. Read the file, and copy from it exactly.");
    };
    let first = first.saturating_sub(1);
    let lines: Vec<&str> = text.lines().skip(first).take(old.lines().count() + 2).collect();
    anyhow!(
        "old_text was not found. Copy it exactly. The nearest text, from line {}:\n{}",
        first + 1,
        head(&lines.join("\n"), NEAREST_BYTES)
    )
}

/// The line, counting from 0, at which `old` would fit best.
fn nearest_line(text: &str, old: &str) -> Option<usize> {
    // Each line that the two share votes for a place, with the weight of its length.
    let offsets: HashMap<&str, usize> = old.lines().map(str::trim).zip(0..).collect();
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (at, line) in text.lines().map(str::trim).enumerate() {
        if let Some(offset) = offsets.get(line).filter(|_| line.contains(char::is_alphanumeric)) {
            *votes.entry(at.saturating_sub(*offset)).or_default() += line.len();
        }
    }
    let winner = votes.into_iter().max_by_key(|(at, weight)| (*weight, usize::MAX - at));
    winner.map(|(at, _)| at).or_else(|| {
        let (offset, longest) =
            old.lines().map(str::trim).enumerate().max_by_key(|(_, l)| l.len())?;
        Some(most_alike(text, longest)?.saturating_sub(offset))
    })
}

/// The line that shares the most pairs of letters with `wanted`, if it shares a fair part.
fn most_alike(text: &str, wanted: &str) -> Option<usize> {
    fn pairs(line: &str) -> impl Iterator<Item = usize> {
        line.bytes().zip(line.bytes().skip(1)).map(|(a, b)| usize::from(u16::from_le_bytes([a, b])))
    }
    let mut is_wanted = vec![false; 1 << 16];
    for pair in pairs(wanted) {
        is_wanted[pair] = true;
    }
    let percent_alike = |line: &str| {
        let shared = pairs(line).filter(|pair| is_wanted[*pair]).count().min(wanted.len());
        200 * shared / (line.len() + wanted.len()).max(1)
    };
    let scores = text.lines().map(|line| percent_alike(line.trim())).enumerate();
    scores.filter(|(_, percent)| *percent >= 30).min_by_key(|(_, p)| 100 - p).map(|(at, _)| at)
}
