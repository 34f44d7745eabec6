//! Syntax colours, from syntect's grammars. They work a line at a time and need no sight of what
//! follows, which suits rows that are printed for good while their block is still arriving.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ratatui::style::Style;
use syntect::highlighting::ScopeSelectors;
use syntect::parsing::{ParseState, ScopeStack, SyntaxSet};

use super::Span;
use crate::tui::theme::Theme;

/// Longer lines are data, and stay plain.
const LONGEST_LINE: usize = 2000;
/// Highlighting may take this long in each `PERIOD`, after which code is plain, so that a long replay
/// or a huge file does not hold up the keyboard. It is time on the clock, since that is what the
/// user waits: a busy machine shows fewer colours, and always the same text.
const BUDGET: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_secs(4);

/// Only an index is read here. Each grammar is unpacked and compiled when it is first used.
static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

type Colour = fn(&Theme) -> Style;

/// The first selector that matches a piece of code gives its colour.
static COLOURS: LazyLock<Vec<(ScopeSelectors, Colour)>> = LazyLock::new(|| {
    let table: [(&str, Colour); 11] = [
        ("comment", |theme| theme.muted),
        ("markup.inserted", |theme| theme.success),
        ("markup.deleted", |theme| theme.error),
        ("meta.mapping.key, entity.name.tag.yaml, entity.name.tag.toml", |theme| theme.secondary),
        ("string", |theme| theme.string),
        ("constant.numeric", |theme| theme.number),
        ("keyword.operator - keyword.operator.word - keyword.operator.logical.python", |_| {
            Style::new()
        }),
        ("keyword, storage, constant.language, variable.language", |theme| theme.keyword),
        ("entity.name.tag", |theme| theme.keyword),
        (
            "entity.name.function, variable.function, support.function, support.macro, \
             support.type.property-name, meta.diff.range",
            |theme| theme.secondary,
        ),
        ("entity.name, support.type, support.class", |theme| theme.warning),
    ];
    table.into_iter().filter_map(|(scopes, colour)| Some((scopes.parse().ok()?, colour))).collect()
});

thread_local! {
    /// When the current period began, and how much of its budget is spent.
    static SPENT: Cell<(Instant, Duration)> = Cell::new((Instant::now(), Duration::ZERO));
}

/// Colours the lines of one block of code, in order.
#[derive(Clone)]
pub struct Highlighter {
    /// `None` if the language is unknown, or once the rest of the block has to stay plain.
    parser: Option<ParseState>,
    scopes: ScopeStack,
}

impl Highlighter {
    /// `name` is a language's name or a file's extension.
    pub fn new(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let grammar = match name.as_str() {
            "" | "text" | "txt" => None,
            name => GRAMMARS.find_syntax_by_token(grammar_name(name)),
        };
        Self { parser: grammar.map(ParseState::new), scopes: ScopeStack::new() }
    }

    pub fn line(&mut self, line: &str, theme: &Theme) -> Vec<Span> {
        if self.parser.is_some() && line.len() <= LONGEST_LINE {
            match within_budget(|| self.spans(line, theme)) {
                Some(spans) => return spans,
                // Having missed a line, the parser may not know whether it is inside a string.
                None => self.parser = None,
            }
        }
        vec![Span::raw(line.to_owned())]
    }

    fn spans(&mut self, line: &str, theme: &Theme) -> Option<Vec<Span>> {
        let changes = self.parser.as_mut()?.parse_line(&format!("{line}\n"), &GRAMMARS).ok()?;
        let mut spans = Vec::new();
        let mut start = 0;
        for (offset, change) in changes {
            let end = offset.clamp(start, line.len());
            self.push_span(&mut spans, line.get(start..end)?, theme);
            self.scopes.apply(&change).ok()?;
            start = end;
        }
        self.push_span(&mut spans, line.get(start..)?, theme);
        Some(spans)
    }

    fn push_span(&self, spans: &mut Vec<Span>, text: &str, theme: &Theme) {
        if text.is_empty() {
            return;
        }
        let scopes = self.scopes.as_slice();
        let matching = COLOURS.iter().find(|(selectors, _)| selectors.does_match(scopes).is_some());
        let style = matching.map_or(Style::new(), |(_, colour)| colour(theme));
        match spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(text),
            _ => spans.push(Span::styled(text.to_owned(), style)),
        }
    }
}

/// Translates the names that people write, but the grammars do not answer to.
fn grammar_name(name: &str) -> &str {
    match name {
        "cjs" | "mjs" => "js",
        "console" | "shell" => "sh",
        "csharp" => "cs",
        "golang" => "go",
        "json5" | "jsonc" | "jsonl" => "json",
        "objc" => "objective-c",
        // The grammar named PHP takes all before `<?php` for HTML, and excerpts have no such mark.
        "php" => "php source",
        name => name,
    }
}

fn within_budget<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let now = Instant::now();
    let (period_start, spent) = match SPENT.get() {
        (start, _) if now - start > PERIOD => (now, Duration::ZERO),
        current => current,
    };
    if spent > BUDGET {
        return None;
    }
    let result = work();
    SPENT.set((period_start, spent + now.elapsed()));
    result
}

#[cfg(test)]
pub mod tests;
