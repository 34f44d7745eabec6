//! Cutting and quoting text without ever splitting a character.

use std::borrow::Cow;
use std::path::Path;

/// At most the first `bytes` bytes.
pub fn head(text: &str, bytes: usize) -> &str {
    text.split_at(text.floor_char_boundary(bytes)).0
}

/// At most the last `bytes` bytes.
pub fn tail(text: &str, bytes: usize) -> &str {
    text.split_at(text.ceil_char_boundary(text.len().saturating_sub(bytes))).1
}

/// Keeps both ends of a text that is longer than `bytes`, and says how much lay between them.
pub fn elide(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let (start, end) = (head(text, bytes / 2), tail(text, bytes / 2));
    format!("{start}\n[… {} bytes left out …]\n{end}", text.len() - start.len() - end.len()).into()
}

/// The text on one line of at most `characters` characters.
pub fn one_line(text: &str, characters: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    let mut joined = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = joined.by_ref().take(characters).collect();
    if joined.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Makes control and text-direction characters visible, so that a terminal obeys none of them.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_hidden) {
        return text.into();
    }
    let picture = |c: char| match c {
        '\0'..' ' if is_hidden(c) => char::from_u32(0x2400 + c as u32),
        _ => Some(c).filter(|c| !is_hidden(*c)),
    };
    let shown = |c| picture(c).unwrap_or(char::REPLACEMENT_CHARACTER);
    text.replace("\r\n", "\n").chars().map(shown).collect::<String>().into()
}

/// A Markdown code span that the text cannot break out of.
pub fn code_span(text: &str) -> String {
    let ticks = backticks_beyond(text, 1);
    let pad = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", text.replace(['\n', '\r'], " "))
}

/// A Markdown code block that the text cannot break out of.
pub fn code_block(language: &str, text: &str) -> String {
    let fence = backticks_beyond(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn backticks_beyond(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

/// `path` as seen from `base`, if it lies inside it.
pub fn relative(path: &Path, base: &Path) -> String {
    match path.strip_prefix(base) {
        Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
        inside => inside.unwrap_or(path).display().to_string(),
    }
}

/// "1 file", "2 files"
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The known name that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let distances =
        known.into_iter().map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    distances
        .min()
        .filter(|(distance, name)| *distance <= (name.len() + 1) / 4)
        .map(|(_, name)| name)
}

/// Replaces each escaped half of a surrogate pair in JSON with U+FFFD.
/// JavaScript peers send them, and a strict parser would reject the whole message.
pub fn mend_surrogates(json: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    let mut resume_at = 0;
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < resume_at {
            continue;
        }
        resume_at = at + 2;
        match unit_at(at) {
            Some(0xD800..0xDC00) if matches!(unit_at(at + 6), Some(0xDC00..0xE000)) => {
                resume_at = at + 12
            }
            Some(0xD800..0xE000) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}

/// Text that Markdown shows as it is: no link, image, tag or emphasis.
pub fn escape_markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, '\\' | '[' | '<' | '*' | '_' | '|' | '`') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// What follows each `@word` or `@"quoted words"`.
pub fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let starts_word = |before: &str| before.chars().next_back().is_none_or(char::is_whitespace);
    text.match_indices('@').filter_map(move |(at, _)| {
        let (before, from_sign) = text.split_at(at);
        let rest = from_sign.strip_prefix('@').filter(|_| starts_word(before))?;
        let mention = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?.0,
            None => rest
                .split(char::is_whitespace)
                .next()?
                .trim_end_matches(['.', ',', ';', ':', '?', '!', ')']),
        };
        Some(mention).filter(|mention| !mention.is_empty())
    })
}
