//! Completing a path from a few of its letters, keystroke by keystroke.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use parking_lot::Mutex;

use super::walk::Tree;
use super::{Files, offload};

const SUGGESTIONS: usize = 30;
/// The most that is kept of each tree's paths. A home folder can hold millions.
const MAX_INDEX_BYTES: usize = 32 << 20;
/// An empty query looks at this much of each tree, from its top.
const TOP_BYTES: usize = 16 << 10;
/// Trees that take less than this to walk are walked for each keystroke, and so never stale.
const QUICK_WALK: Duration = Duration::from_millis(20);
/// An index that is older than this still answers, but is renewed in the background.
const FRESH_FOR: Duration = Duration::from_secs(10);
/// An index is dropped when it has not been used for this long.
const KEPT_FOR: Duration = Duration::from_secs(120);

/// Keeps the index between keystrokes. Each query starts a timer that holds the index, so that it
/// is dropped when the last of them runs out.
#[derive(Default)]
pub(super) struct Finder(Mutex<Weak<Mutex<Index>>>);

struct Index {
    /// One on each line. A single block of memory goes back to the system when it is dropped.
    paths: String,
    /// Absent while the next walk is under way.
    walked: Option<Instant>,
}

impl Files {
    /// The paths in `trees` and the `others` that match best. Folders end in a slash.
    pub async fn complete(
        &self,
        query: &str,
        trees: Vec<Tree>,
        others: Vec<String>,
    ) -> Vec<String> {
        let (finder, query) = (self.finder.clone(), query.to_owned());
        let suggest = move || {
            if !query.is_empty() {
                return Ok(finder.index(trees).lock().suggest(&query, &others));
            }
            // An empty query is answered from the top of each tree. The full walk starts meanwhile,
            // to be ready for the next keystroke.
            let top = Index::of(&trees, TOP_BYTES);
            if top.paths.len() > TOP_BYTES {
                tokio::task::spawn_blocking(move || drop(finder.index(trees)));
            }
            Ok(top.suggest(&query, &others))
        };
        offload(suggest).await.unwrap_or_default()
    }
}

impl Finder {
    fn index(&self, trees: Vec<Tree>) -> Arc<Mutex<Index>> {
        let mut kept = self.0.lock();
        let index = match kept.upgrade() {
            Some(index) => index,
            None => {
                let started = Instant::now();
                let index = Arc::new(Mutex::new(Index::of(&trees, MAX_INDEX_BYTES)));
                if started.elapsed() < QUICK_WALK {
                    return index;
                }
                *kept = Arc::downgrade(&index);
                index
            }
        };
        if index.lock().walked.take_if(|at| at.elapsed() > FRESH_FOR).is_some() {
            let old = index.clone();
            tokio::task::spawn_blocking(move || {
                let new = Index::of(&trees, MAX_INDEX_BYTES);
                *old.lock() = new;
            });
        }
        let held = index.clone();
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            drop(held)
        });
        index
    }
}

impl Index {
    fn of(trees: &[Tree], bytes: usize) -> Self {
        let paths = trees.iter().flat_map(|tree| tree.paths(bytes, |_| true)).collect();
        Self { paths, walked: Some(Instant::now()) }
    }

    /// The best matches first, and among equals the shortest.
    fn suggest(&self, query: &str, others: &[String]) -> Vec<String> {
        let pattern =
            Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
        let (mut best, mut scratch) = (BinaryHeap::new(), Vec::new());
        for path in self.paths.split_terminator('\n').chain(others.iter().map(String::as_str)) {
            if let Some(score) = pattern.score(Utf32Str::new(path, &mut scratch), &mut matcher) {
                best.push((Reverse(score), path.len(), path));
            }
            if best.len() > SUGGESTIONS {
                best.pop();
            }
        }
        best.into_sorted_vec().into_iter().map(|(_, _, path)| path.into()).collect()
    }
}
