//! Finding the lines that match a pattern.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use regex::bytes::Regex;

use super::Glob;
use super::disk::{self, Cancellable};
use super::walk::{Entry, Tree, on_one_line};

/// A file that is smaller than this is searched after a single read.
const FIRST_READ: usize = 128 << 10;
const PAGE: usize = 4 << 10;
/// A file with a longer line counts as unreadable.
const MAX_LINE: usize = 64 << 20;
/// How much of a line is shown, and how much of that comes before the match.
const EXCERPT: usize = 300;
const LEAD_IN: usize = 80;

pub struct Pattern {
    matcher: RegexMatcher,
    source: String,
    /// Finds the match within a long line.
    locator: OnceLock<Option<Regex>>,
    /// The pattern is not a valid regular expression, so it is searched for as plain text.
    pub is_literal: bool,
}

impl Pattern {
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self> {
        let build = |source: &str, is_literal| {
            let source = format!("{}{source}", if ignore_case { "(?i)" } else { "" });
            let mut builder = RegexMatcherBuilder::new();
            builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
            let matcher = builder.build(&source)?;
            Ok::<_, grep_regex::Error>(Self {
                matcher,
                source,
                locator: OnceLock::new(),
                is_literal,
            })
        };
        match build(pattern, false) {
            Err(error) if matches!(error.kind(), ErrorKind::NotAllowed(_)) => {
                bail!("A pattern matches within one line. Leave the line break out.")
            }
            built => built.or_else(|_| build(&regex::escape(pattern), true)).context("Bad pattern"),
        }
    }

    fn excerpt(&self, line: &[u8]) -> String {
        let line = line.trim_ascii_end();
        if line.len() <= EXCERPT {
            return String::from_utf8_lossy(line).into();
        }
        let locator = self.locator.get_or_init(|| Regex::new(&self.source).ok());
        let found = locator.as_ref().and_then(|locator| locator.find(line));
        let start = found.map_or(0, |found| found.start().saturating_sub(LEAD_IN));
        let end = line.len().min(start + EXCERPT);
        let text = String::from_utf8_lossy(&line[start..end]);
        let mark = |is_cut| if is_cut { "…" } else { "" };
        let whole_characters = text.trim_matches(char::REPLACEMENT_CHARACTER);
        format!("{}{whole_characters}{}", mark(start > 0), mark(end < line.len()))
    }
}

/// Gives `path:line:text` for the matches in a tree, whose root may be a single file.
/// Stops soon after it has `enough` bytes.
pub fn grep(
    tree: &Tree,
    pattern: &Pattern,
    glob: Option<&Glob>,
    enough: usize,
) -> io::Result<String> {
    if let Some((file, metadata)) = disk::open(&tree.root)?
        && metadata.is_file()
    {
        let mut lines = String::new();
        Scanner::new(tree, pattern, enough).scan(file, &tree.root, &mut lines)?;
        return Ok(lines);
    }
    tree.gather(enough, || {
        let mut scanner = Scanner::new(tree, pattern, enough);
        move |entry: &Entry, lines: &mut String| {
            if entry.kind.is_file()
                && glob.is_none_or(|glob| glob.picks(tree, entry))
                && entry.open().and_then(|file| scanner.scan(file, entry.path, lines)).is_err()
            {
                tree.count_unreadable();
            }
        }
    })
}

/// What one thread needs to search files.
struct Scanner<'a> {
    tree: &'a Tree,
    pattern: &'a Pattern,
    enough: usize,
    /// The thread's own copy. Threads that shared one would contend for its scratch space.
    matcher: RegexMatcher,
    searcher: Searcher,
    buffer: Vec<u8>,
}

impl<'a> Scanner<'a> {
    fn new(tree: &'a Tree, pattern: &'a Pattern, enough: usize) -> Self {
        let searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE))
            .build();
        let matcher = pattern.matcher.clone();
        Self { tree, pattern, enough, matcher, searcher, buffer: vec![0; FIRST_READ] }
    }

    fn scan(&mut self, mut file: File, path: &Path, lines: &mut String) -> io::Result<()> {
        let sink = sinks::Bytes(|number, line| {
            let path = on_one_line(self.tree.relative(path));
            *lines += &format!("{path}:{number}:{}\n", self.pattern.excerpt(line));
            Ok(lines.len() <= self.enough)
        });
        let length = file.read(&mut self.buffer)?;
        let start = &self.buffer[..length];
        // A file system that returns only part of a file does so in whole pages. So any other
        // length means that this is all of it.
        if length % PAGE != 0 {
            return self.searcher.search_slice(&self.matcher, start, sink);
        }
        let rest = Cancellable(file, self.tree.cancel.clone());
        self.searcher.search_reader(&self.matcher, start.chain(rest), sink)
    }
}
