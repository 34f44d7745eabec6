//! Completing a path from a few of its letters, keystroke by keystroke.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use parking_lot::Mutex;

use super::walk::{Entry, Tree};
use super::{Files, offload};

const SUGGESTIONS: usize = 30;
/// Of paths, for each tree: a home folder can hold millions.
const MAX_INDEX_BYTES: usize = 32 << 20;
/// Trees that take less than this to walk are walked for each keystroke, and so never stale.
const QUICK_WALK: Duration = Duration::from_millis(20);
/// The index of larger trees lasts until typing has paused for this long.
const PAUSE: Duration = Duration::from_secs(10);

/// Each query's timer holds the index, so it goes with the last of them.
#[derive(Default)]
pub(super) struct Finder(Mutex<Weak<Mutex<Index>>>);

struct Index {
    /// One on each line. A single block of memory goes back to the system when it is dropped.
    paths: String,
    query: String,
    /// Where the paths that match `query` lie. Typing on can only thin them out.
    matching: Vec<Range<usize>>,
}

/// Orders suggestions, best first.
type Rank<'a> = (Reverse<u32>, usize, &'a str);

impl Files {
    /// The paths in `trees` and the `others` that match best. Folders end in a slash.
    pub async fn complete(
        &self,
        query: &str,
        trees: Vec<Tree>,
        others: Vec<String>,
    ) -> Vec<String> {
        let (finder, query) = (self.finder.clone(), query.to_owned());
        let runtime = tokio::runtime::Handle::current();
        let suggest = move || {
            let (index, is_worth_keeping) = finder.index(&trees);
            let suggestions = index.lock().suggest(query, &others);
            if is_worth_keeping {
                runtime.spawn(async move {
                    tokio::time::sleep(PAUSE).await;
                    drop(index)
                });
            }
            Ok(suggestions)
        };
        offload(suggest).await.unwrap_or_default()
    }
}

impl Finder {
    fn index(&self, trees: &[Tree]) -> (Arc<Mutex<Index>>, bool) {
        let mut kept = self.0.lock();
        if let Some(index) = kept.upgrade() {
            return (index, true);
        }
        let started = Instant::now();
        let paths: String = trees.iter().map(paths_in).collect();
        let matching = spans(&paths);
        let index = Arc::new(Mutex::new(Index { paths, query: String::new(), matching }));
        let is_slow = started.elapsed() > QUICK_WALK;
        if is_slow {
            *kept = Arc::downgrade(&index);
        }
        (index, is_slow)
    }
}

fn paths_in(tree: &Tree) -> String {
    let note = |entry: &Entry, paths: &mut String| tree.add_path(entry, paths);
    tree.gather(MAX_INDEX_BYTES, || note).unwrap_or_default()
}

fn spans(lines: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', lines.as_bytes());
    ends.map(|end| std::mem::replace(&mut start, end + 1)..end).collect()
}

impl Index {
    fn suggest(&mut self, query: String, others: &[String]) -> Vec<String> {
        if !query.starts_with(&self.query) || self.query.ends_with('\\') {
            self.matching = spans(&self.paths);
        }
        let pattern =
            Pattern::new(&query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
        let mut scratch = Vec::new();
        let mut ranked: Vec<Rank> = Vec::new();
        let mut consider = |candidate| {
            let score = pattern.score(Utf32Str::new(candidate, &mut scratch), &mut matcher);
            ranked.extend(score.map(|score| (Reverse(score), candidate.len(), candidate)));
            score.is_some()
        };
        self.matching.retain(|span| self.paths.get(span.clone()).is_some_and(&mut consider));
        others.iter().for_each(|other| _ = consider(other));
        if ranked.len() > SUGGESTIONS {
            ranked.select_nth_unstable(SUGGESTIONS);
            ranked.truncate(SUGGESTIONS);
        }
        ranked.sort_unstable();
        self.query = query;
        ranked.into_iter().map(|(_, _, candidate)| candidate.into()).collect()
    }
}
