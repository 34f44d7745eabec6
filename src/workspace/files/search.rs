//! Finding the lines that match a pattern.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, Result, bail};
use grep_matcher::Matcher;
use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use parking_lot::Mutex;

use super::Glob;
use super::disk::{self, Cancellable};
use super::walk::{Entry, Tree, on_one_line};
use crate::platform::files::without_following;

const MAX_THREADS: usize = 8;
/// How many files a thread takes from the walk at a time.
const BATCH: usize = 64;
/// A file with a longer line counts as unreadable.
const MAX_LINE: usize = 64 << 20;
/// How much of a line is shown, and how much of that comes before the match.
const EXCERPT: usize = 300;
const LEAD_IN: usize = 80;

/// Each thread has its own copy. Threads that shared one would contend for its scratch space.
#[derive(Clone)]
pub struct Pattern {
    matcher: RegexMatcher,
    /// The pattern is not a valid regular expression, so it is searched for as plain text.
    pub is_literal: bool,
}

impl Pattern {
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self> {
        let build = |source: &str, is_literal| {
            let source = format!("{}{source}", if ignore_case { "(?i)" } else { "" });
            let mut builder = RegexMatcherBuilder::new();
            builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
            builder.build(&source).map(|matcher| Self { matcher, is_literal })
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
        let found = self.matcher.find(line).ok().flatten();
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
    let is_wanted = |it: &Entry| it.kind.is_file() && glob.is_none_or(|glob| glob.picks(tree, it));
    let files = Mutex::new(tree.entries()?.filter(is_wanted).enumerate());
    // Results are kept by their file's place in the walk, so that their order is fixed.
    let (results, bytes) = (Mutex::new(BTreeMap::new()), AtomicUsize::new(0));
    on_every_core(&|| {
        let mut scanner = Scanner::new(tree, pattern, enough);
        while bytes.load(Relaxed) <= enough && !tree.cancel.is_cancelled() {
            let batch: Vec<_> = files.lock().by_ref().take(BATCH).collect();
            let Some(&(place, _)) = batch.first() else { return };
            let mut lines = String::new();
            for (_, Entry { path, .. }) in &batch {
                let file = without_following().read(true).open(path);
                if file.and_then(|file| scanner.scan(file, path, &mut lines)).is_err() {
                    tree.count_unreadable();
                }
                if lines.len() > enough {
                    break;
                }
            }
            bytes.fetch_add(lines.len(), Relaxed);
            results.lock().insert(place, lines);
        }
    });
    Ok(results.into_inner().into_values().collect())
}

fn on_every_core(work: &(dyn Fn() + Sync)) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 1..cores.min(MAX_THREADS) {
            // If the system has no thread to spare, the others do its share.
            _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work()
    })
}

/// What one thread needs to search files.
struct Scanner<'a> {
    tree: &'a Tree,
    pattern: Pattern,
    enough: usize,
    searcher: Searcher,
}

impl<'a> Scanner<'a> {
    fn new(tree: &'a Tree, pattern: &Pattern, enough: usize) -> Self {
        let searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE))
            .build();
        Self { tree, pattern: pattern.clone(), enough, searcher }
    }

    fn scan(&mut self, file: File, path: &Path, lines: &mut String) -> io::Result<()> {
        let sink = sinks::Bytes(|number, line| {
            let path = on_one_line(self.tree.relative(path));
            *lines += &format!("{path}:{number}:{}\n", self.pattern.excerpt(line));
            Ok(lines.len() <= self.enough)
        });
        // A file counts as binary by what the first read holds, so that read is a large one.
        let file = BufReader::with_capacity(64 << 10, Cancellable(file, &self.tree.cancel));
        self.searcher.search_reader(&self.pattern.matcher, file, sink)
    }
}
