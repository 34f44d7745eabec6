//! The files and folders that a command's words lead to.

use std::path::{Path, PathBuf};

use super::syntax::Script;
use crate::policy::Judge;
use crate::policy::paths::follow;

/// The most files to follow one word to.
const MAX_MATCHES: usize = 2_000;
/// The most bytes that a command's braces are expanded to, counting each step.
const MAX_EXPANSION: usize = 128 << 10;

impl Judge<'_> {
    /// Where a leading `cd` goes, if that is in the workspace. It needs no rule.
    pub(super) fn leading_cd(&self, script: &Script) -> Option<PathBuf> {
        let first = script.commands.iter().find(|command| command.is_first)?;
        let [Some(program), Some(target)] = first.words.as_slice() else { return None };
        // `cd` looks in `CDPATH`, and takes `..` back through a link where the system would not.
        let is_plain = program == "cd"
            && first.assignments.is_empty()
            && !target.starts_with('-')
            && !target.contains("..")
            && (target.starts_with('/') || self.places.workspace.env.get("CDPATH").is_none());
        let folder = self.locate(target, &self.places.anchors.cwd).filter(|_| is_plain)?;
        (self.places.is_in_workspace(&folder) && self.places.protected(&folder).is_none())
            .then_some(folder)
    }

    /// The existing files that the script names, and the files that it redirects output to.
    pub(super) fn paths_named(
        &self,
        script: &Script,
        folder: Option<&Path>,
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let locate = |word: &str| {
            let folders = [Some(self.places.anchors.cwd.as_path()), folder].into_iter().flatten();
            folders.filter_map(|folder| self.locate(word, folder)).collect::<Vec<_>>()
        };
        let targets = |writes: bool| {
            let redirects = script.redirects.iter().filter(move |it| it.writes == writes);
            redirects.filter_map(|redirect| redirect.target.as_deref())
        };
        let words = script.commands.iter().flat_map(|command| command.words.iter().flatten());
        let values = words.map(|word| match word.split_once('=') {
            Some((option, value)) if option.starts_with('-') => value,
            _ => word.as_str(),
        });
        let read = values.chain(targets(false)).flat_map(locate).filter(|path| path.exists());
        (read.collect(), targets(true).flat_map(locate).collect())
    }

    /// Roughly where words such as `$HOME/.ssh/id`, `~/.aws/*` and `.e*` lead. `None` if they are
    /// too many to follow.
    pub(super) fn paths_guessed(
        &self,
        script: &Script,
        folder: Option<&Path>,
    ) -> Option<Vec<PathBuf>> {
        let folder = folder.unwrap_or(&self.places.anchors.cwd);
        let unsure = script.commands.iter().filter(|command| command.words.contains(&None));
        let pieces = unsure.flat_map(|command| command.text.split_whitespace());
        let expand = |piece: String| {
            let pattern = self.places.workspace.env.absolute(piece.replace("**", "*"), folder);
            let text = pattern.to_string_lossy();
            // As in bash, only a literal dot matches the one that begins a hidden name.
            let options = glob::MatchOptions {
                require_literal_leading_dot: true,
                ..glob::MatchOptions::new()
            };
            let is_match = |path: &PathBuf| {
                glob::Pattern::new(&text).is_ok_and(|it| it.matches_path_with(path, options))
            };
            let existing = glob::glob(&text).into_iter().flatten().flatten().take(MAX_MATCHES);
            let matches = existing.chain([pattern.with_file_name(".env")]).filter(is_match);
            matches
                .chain([pattern.clone()])
                .filter_map(|path| follow(&path).ok())
                .collect::<Vec<_>>()
        };
        let pieces = pieces.filter(|piece| piece.contains(['$', '*', '?', '[', '{']));
        let plain = pieces.map(|piece| {
            piece.replace(['"', '\''], "").replace("${HOME}", "~").replace("$HOME", "~")
        });
        Some(expand_braces(plain.collect())?.into_iter().flat_map(expand).collect())
    }

    pub(super) fn locate(&self, word: &str, folder: &Path) -> Option<PathBuf> {
        follow(&self.places.workspace.env.absolute(word, folder)).ok()
    }
}

/// The words that bash makes of `a{b,c}`. `None` if they are too many.
fn expand_braces(mut pending: Vec<String>) -> Option<Vec<String>> {
    let (mut done, mut room) = (Vec::new(), MAX_EXPANSION);
    while let Some(word) = pending.pop() {
        let innermost =
            word.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
        let Some(((before, choices), after)) = innermost else {
            done.push(word);
            continue;
        };
        for choice in choices.split(',') {
            room = room.checked_sub(before.len() + choice.len() + after.len() + 1)?;
            pending.push([before, choice, after].concat());
        }
    }
    Some(done)
}
