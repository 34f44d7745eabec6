//! Picking a tree's entries by a glob.

use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};

use super::walk::{Entry, Tree};

/// Without a slash, a glob is for names at any depth. A leading `!` turns it around.
pub struct Glob {
    matcher: GlobMatcher,
    is_for_paths: bool,
    is_negated: bool,
}

impl Glob {
    pub fn new(glob: &str, ignore_case: bool) -> Result<Self> {
        let positive = glob.strip_prefix('!');
        let glob = positive.unwrap_or(glob).trim_end_matches('/');
        let mut builder = GlobBuilder::new(glob.trim_start_matches("./"));
        let built = builder.literal_separator(true).case_insensitive(ignore_case).build()?;
        Ok(Self {
            matcher: built.compile_matcher(),
            is_for_paths: glob.contains('/'),
            is_negated: positive.is_some(),
        })
    }

    /// A path may be given from the tree's root, from the session's folder, or in full.
    pub fn picks(&self, tree: &Tree, entry: &Entry) -> bool {
        let is_match = if self.is_for_paths {
            let from_root = entry.path.strip_prefix(&tree.root).unwrap_or(&entry.path);
            [from_root, tree.relative(&entry.path), &entry.path]
                .iter()
                .any(|path| self.matcher.is_match(path))
        } else {
            self.matcher.is_match(entry.name())
        };
        is_match != self.is_negated
    }
}
