//! Puts a command's arguments into a template.

use std::ops::Range;

use anyhow::{Result, ensure};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

enum Placeholder {
    /// `$@` and `$ARGUMENTS`, or `$+`, which needs at least one.
    All { required: bool },
    /// `$N`, `${@:N}` and `${@:N:L}`, counting from 1.
    Slice { first: usize, count: usize },
}

/// An argument is never searched for placeholders itself. If the template has none, the
/// arguments follow it.
pub fn fill(template: &str, arguments: &str) -> Result<String> {
    let (arguments, words) = (arguments.trim(), split(arguments));
    let mut code = code_ranges(template).peekable();
    let (mut filled, mut copied) = (String::new(), 0);
    for (at, _) in template.match_indices('$') {
        while code.next_if(|range| range.end <= at).is_some() {}
        if code.peek().is_some_and(|range| range.contains(&at)) {
            continue;
        }
        let Some((placeholder, rest)) = template.get(at + 1..).and_then(parse) else { continue };
        filled.push_str(template.get(copied..at).unwrap_or_default());
        copied = template.len() - rest.len();
        filled.push_str(&match placeholder {
            Placeholder::All { required } => {
                ensure!(!required || !words.is_empty(), "needs at least one argument");
                // Pasted code or logs keep their lines.
                if arguments.contains('\n') { arguments.into() } else { words.join(" ") }
            }
            Placeholder::Slice { first, count } => {
                words.iter().skip(first - 1).take(count).copied().collect::<Vec<_>>().join(" ")
            }
        });
    }
    filled.push_str(template.get(copied..).unwrap_or_default());
    Ok(if copied == 0 { followed_by(filled, arguments) } else { filled })
}

pub(super) fn followed_by(prompt: String, request: &str) -> String {
    if request.trim().is_empty() { prompt } else { format!("{prompt}\n\n{}", request.trim()) }
}

fn code_ranges(markdown: &str) -> impl Iterator<Item = Range<usize>> {
    let is_code = |event: &Event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
    };
    let events = Parser::new(markdown).into_offset_iter();
    events.filter(move |(event, _)| is_code(event)).map(|(_, range)| range)
}

/// The placeholder that follows a `$`, and the text after it.
fn parse(text: &str) -> Option<(Placeholder, &str)> {
    if let Some(rest) = ["@", "+", "ARGUMENTS"].iter().find_map(|name| text.strip_prefix(name)) {
        return Some((Placeholder::All { required: text.starts_with('+') }, rest));
    }
    let (first, count, rest) = if let Some(slice) = text.strip_prefix("{@:") {
        let (first, rest) = number(slice)?;
        let (count, rest) = rest.strip_prefix(':').map_or(Some((usize::MAX, rest)), number)?;
        (first.max(1), count, rest.strip_prefix('}')?)
    } else if let Some(braced) = text.strip_prefix('{') {
        let (first, rest) = number(braced)?;
        (first, 1, rest.strip_prefix('}')?)
    } else {
        number(text).map(|(first, rest)| (first, 1, rest))?
    };
    (first > 0).then_some((Placeholder::Slice { first, count }, rest))
}

fn number(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text.strip_suffix(rest)?.parse().ok()?, rest))
}

/// Arguments are prose, not shell: a quote groups words only where it opens one and closes
/// another, so that apostrophes and backslashes stay as typed.
fn split(arguments: &str) -> Vec<&str> {
    let mut pairs = vec![('"', '"'), ('\'', '\''), ('“', '”')];
    let (mut words, mut rest) = (Vec::new(), arguments.trim_start());
    while !rest.is_empty() {
        let mut quoted = None;
        pairs.retain(|&(open, close)| {
            let Some(inside) = rest.strip_prefix(open) else { return true };
            let ends = inside.match_indices(close).map(|(at, _)| inside.split_at(at));
            quoted = ends
                .filter_map(|(word, after)| Some((word, after.strip_prefix(close)?)))
                .find(|(_, after)| after.chars().next().is_none_or(char::is_whitespace));
            // A quote that nothing closes is not sought again.
            quoted.is_some()
        });
        let (word, after) =
            quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}
