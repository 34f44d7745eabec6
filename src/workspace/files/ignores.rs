//! The ignore files that hold in a folder.

use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::files::read_text;

/// In rising order of precedence.
const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];

/// A chain of rules, from a folder's own up to its repository's.
#[derive(Clone, Default)]
pub(super) struct Ignores(Option<Arc<(Gitignore, Ignores)>>);

impl Ignores {
    /// The rules inside `folder`, given those around it. `holds` says whether it has an entry of
    /// some name, and `global` is the user's own ignore file for every repository.
    pub(super) fn enter(&self, folder: &Path, holds: impl Fn(&str) -> bool, global: &Path) -> Self {
        let mut files = Vec::new();
        let mut outer = self.clone();
        if holds(".git") {
            // The rules from around a repository do not reach into it.
            outer = Self::default();
            files.extend([global.into(), folder.join(".git/info/exclude")]);
        }
        files.extend(IGNORE_FILES.iter().filter(|name| holds(name)).map(|name| folder.join(name)));
        if files.is_empty() {
            return outer;
        }
        let mut builder = GitignoreBuilder::new(folder);
        for text in files.iter().filter_map(|file| read_text(file).ok().flatten()) {
            // Like git, pass over a line that makes no sense.
            for line in text.lines() {
                _ = builder.add_line(None, line);
            }
        }
        builder.build().map_or(outer.clone(), |rules| Self(Some(Arc::new((rules, outer)))))
    }

    pub(super) fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        let chain = std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref());
        let mut verdicts = chain.map(|(rules, _)| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
