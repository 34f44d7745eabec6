//! Syntax colours from a lexer that knows comments, strings, numbers and keywords. Unlike a grammar
//! engine it has nothing to load or compile, so it never holds up a keystroke.

use ratatui::style::Style;

use super::Span;
use super::languages::{self, Block, Language};
use crate::tui::theme::Theme;

/// Longer lines are data, and stay plain.
const LONGEST_LINE: usize = 2000;

#[derive(Clone)]
pub struct Highlighter {
    language: Option<&'static Language>,
    is_patch: bool,
    /// The comment or string that the last line left open.
    open: Option<Block>,
}

impl Highlighter {
    /// `name` is a language's name or a file's extension.
    pub fn new(name: &str) -> Self {
        let is_patch = matches!(name, "diff" | "patch");
        Self { language: languages::find(name), is_patch, open: None }
    }

    pub fn line(&mut self, line: &str, theme: &Theme) -> Vec<Span> {
        let Some(language) = self.language.filter(|_| line.len() <= LONGEST_LINE) else {
            let style = match line.chars().next().filter(|_| self.is_patch) {
                Some('+') => theme.success,
                Some('-') => theme.error,
                Some('@') => theme.secondary,
                _ => Style::new(),
            };
            return vec![Span::styled(line.to_owned(), style)];
        };
        let (mut spans, mut rest, mut previous) = (Vec::<Span>::new(), line, ' ');
        while !rest.is_empty() {
            let (length, style) = self.token(language, rest, previous, theme);
            let (token, after) = rest.split_at(rest.ceil_char_boundary(length.max(1)));
            match spans.last_mut().filter(|last| last.style == style) {
                Some(last) => last.content.to_mut().push_str(token),
                None => spans.push(Span::styled(token.to_owned(), style)),
            }
            (rest, previous) = (after, token.chars().next_back().unwrap_or(' '));
        }
        spans
    }

    /// The length and style of the token that `text` starts with.
    fn token(
        &mut self,
        language: &Language,
        text: &str,
        previous: char,
        theme: &Theme,
    ) -> (usize, Style) {
        let opening = || language.blocks.iter().find(|block| text.starts_with(block.start));
        let continued = self.open.take().map(|block| (block, 0));
        if let Some((block, skip)) = continued.or_else(|| opening().map(|b| (*b, b.start.len()))) {
            let end = closing(text, skip, block.end);
            self.open = end.is_none().then_some(block);
            return (
                end.unwrap_or(text.len()),
                if block.is_comment { theme.muted } else { theme.string },
            );
        }
        if language.comment.is_some_and(|mark| text.starts_with(mark)) && previous.is_whitespace() {
            return (text.len(), theme.muted);
        }
        let quote = text.get(..1).filter(|first| language.quotes.contains(first));
        if let Some(end) = quote.and_then(|quote| closing(text, 1, quote)) {
            let is_key = language.has_keys && text.split_at(end).1.starts_with(':');
            return (end, if is_key { theme.secondary } else { theme.string });
        }
        let in_word =
            |c: char| c.is_alphanumeric() || c == '_' || (c == '-' && language.has_dashes);
        let (word, after) = text.split_at(text.find(|c| !in_word(c)).unwrap_or(text.len()));
        let is_key = language.has_keys && (after.starts_with(':') || after.starts_with(" ="));
        let style = match word.chars().next() {
            None => Style::new(),
            Some(first)
                if first.is_ascii_digit() && (language.has_keys || !language.has_dashes) =>
            {
                theme.number
            }
            Some(_) if is_key => theme.secondary,
            Some(_) if previous != '.' && language.is_keyword(word) => theme.keyword,
            Some(_) if after.starts_with('(') || after.starts_with("!(") => theme.secondary,
            Some(first) if first.is_uppercase() && !language.has_dashes => theme.warning,
            Some(_) => Style::new(),
        };
        (word.len(), style)
    }
}

/// Where the first `end` after `skip` bytes stops, passing over escaped characters.
fn closing(text: &str, skip: usize, end: &str) -> Option<usize> {
    let mut at = skip;
    while let Some(rest @ [first, ..]) = text.as_bytes().get(at..) {
        if rest.starts_with(end.as_bytes()) {
            return Some(at + end.len());
        }
        at += if *first == b'\\' { 2 } else { 1 };
    }
    None
}
