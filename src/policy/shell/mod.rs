//! The verdict on a command, from the verdicts on its parts.

mod pattern;
mod programs;
mod syntax;
mod word;

use std::path::{Path, PathBuf};

pub(super) use pattern::CommandPattern;
use pattern::Match;
use syntax::{Command, Redirect, Script};

use super::paths::follow;
use super::rules::{List, Rule, Subject};
use super::{Judge, RUN, Verdict};
use crate::base::text::{code_span, one_line};

/// The most rules that one "always" may record, so that the user can read them.
const MAX_SUGGESTED: usize = 6;
/// The most files, or alternatives, to follow one word to.
const MAX_MATCHES: usize = 2_000;

/// A part of a command that no rule allows.
struct Unallowed {
    what: String,
    /// The rule that would.
    rule: Option<String>,
}

impl Judge<'_> {
    pub(super) fn shell(&self, text: &str) -> Verdict {
        let unasked = match self.mode.confinement() {
            Some(confinement) => Some(Verdict::Run(confinement)),
            None => self.rule(List::Allow).map(|_| RUN),
        };
        let is_restricted = self.restrictions().any(|rule| {
            matches!(rule.subject, Subject::Shell(_) | Subject::Read(_) | Subject::Edit(_))
        });
        let unasked = match unasked {
            Some(verdict) if !is_restricted => return verdict,
            other => other,
        };
        let script = Script::parse(text);
        let folder = self.folder_entered(&script);
        let restricted = self.restricted(&script, folder.as_deref());
        restricted.or(unasked).unwrap_or_else(|| self.allowed(&script, folder.as_deref()))
    }

    fn restrictions(&self) -> impl Iterator<Item = &Rule> {
        self.rules.of(List::Deny).chain(self.rules.of(List::Ask))
    }

    /// What the deny and ask rules make of it, if anything.
    fn restricted(&self, script: &Script, folder: Option<&Path>) -> Option<Verdict> {
        let (mut read, written) = self.paths_named(script, folder);
        if self.restrictions().any(|rule| matches!(rule.subject, Subject::Read(_))) {
            read.extend(self.paths_hinted(script, folder.unwrap_or(&self.places.anchors.cwd)));
        }
        let mut doubt = None;
        for rule in self.restrictions() {
            let found = match &rule.subject {
                Subject::Shell(pattern) => pattern.search(script),
                _ if read.iter().chain(&written).any(|path| rule.reads(path)) => Match::Yes,
                _ if written.iter().any(|path| rule.edits(path)) => Match::Yes,
                _ => Match::No,
            };
            match found {
                Match::Yes if rule.list == List::Deny => return Some(Verdict::denied_by(rule)),
                Match::Yes => return Some(Verdict::asked_by(rule)),
                Match::Maybe => doubt = doubt.or(Some(rule)),
                Match::No => {}
            }
        }
        let reason = format!("kit cannot tell whether the rule {} covers this command.", doubt?);
        Some(Verdict::ask(reason, None))
    }

    /// Runs it if the allow rules cover every part.
    fn allowed(&self, script: &Script, folder: Option<&Path>) -> Verdict {
        if script.is_unusual || script.is_opaque {
            return Verdict::ask("This command has syntax that rules cannot vouch for.", None);
        }
        let (mut read, _) = self.paths_named(script, folder);
        read.extend(self.paths_hinted(script, folder.unwrap_or(&self.places.anchors.cwd)));
        let is_secret = |path: &&PathBuf| {
            let guard = self.places.secret(path);
            guard.is_some_and(|guard| !self.rules.lifts(&guard, |rule| rule.reads(path)))
        };
        if let Some(path) = read.iter().find(is_secret) {
            return Verdict::ask(format!("{} may hold secrets.", self.show(path)), None);
        }
        let is_free = |command: &Command| command.is_first && folder.is_some();
        let commands = script.commands.iter().filter(|command| !is_free(command));
        let moves_on = commands.clone().any(programs::changes_folder);
        let folders = [Some(self.places.anchors.cwd.as_path()), folder].into_iter().flatten();
        let redirects = folders.flat_map(|folder| {
            let redirects = script.redirects.iter();
            redirects.filter_map(move |it| self.unallowed_redirect(it, folder, moves_on))
        });
        let parts: Vec<_> =
            commands.filter_map(|it| self.unallowed_command(it)).chain(redirects).collect();
        let Some(first) = parts.first() else { return RUN };

        let mut rules: Vec<_> =
            parts.iter().map(|it| it.rule.clone()).collect::<Option<_>>().unwrap_or_default();
        rules.sort();
        rules.dedup();
        let offered = if rules.len() <= MAX_SUGGESTED { rules } else { Vec::new() };
        let is_whole = script.commands.len() == 1 && script.redirects.is_empty();
        let reason =
            if is_whole { String::new() } else { format!("No rule allows {}.", first.what) };
        Verdict::ask(reason, offered)
    }

    fn unallowed_command(&self, command: &Command) -> Option<Unallowed> {
        let allows =
            |rule: &Rule| matches!(&rule.subject, Subject::Shell(it) if it.allows(command));
        (!self.rules.of(List::Allow).any(allows)).then(|| Unallowed {
            what: code_span(&one_line(&command.text, 60)),
            rule: programs::suggest(command),
        })
    }

    /// Undo cannot take back what a redirection overwrites, so it needs a rule in every mode that
    /// asks about commands.
    fn unallowed_redirect(
        &self,
        redirect: &Redirect,
        folder: &Path,
        moves_on: bool,
    ) -> Option<Unallowed> {
        let unknown = || {
            Some(Unallowed { what: "a redirection that could lead anywhere".into(), rule: None })
        };
        let Some(target) = redirect.target.as_deref() else { return unknown() };
        if target == "/dev/null" {
            return None;
        }
        let is_placed = !moves_on || target.starts_with(['/', '~']);
        // Bash opens a connection for `/dev/tcp/…`, and `/dev/fd/…` differs in each process.
        let is_file = |path: &PathBuf| !path.starts_with("/dev") && !path.starts_with("/proc");
        let Some(path) = self
            .locate(target, folder)
            .filter(is_file)
            .filter(|_| is_placed && is_file(&target.into()))
        else {
            return unknown();
        };
        let guard = self.places.secret(&path).or_else(|| self.places.protected(&path));
        let is_allowed = match &guard {
            _ if !redirect.writes => true,
            Some(guard) => self.rules.lifts(guard, |rule| rule.edits(&path)),
            None => self.rules.of(List::Allow).any(|rule| rule.edits(&path)),
        };
        (!is_allowed).then(|| Unallowed {
            what: format!("writing to {}", self.show(&path)),
            rule: self.places.rule_for("edit", &path).filter(|_| guard.is_none()),
        })
    }

    /// Where a leading `cd` goes, if that is in the workspace. It needs no rule.
    fn folder_entered(&self, script: &Script) -> Option<PathBuf> {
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

    /// The existing files that it names, and the files that it redirects output to.
    fn paths_named(&self, script: &Script, folder: Option<&Path>) -> (Vec<PathBuf>, Vec<PathBuf>) {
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

    /// Roughly where words such as `$HOME/.ssh/id`, `~/.aws/*` and `.e*` lead.
    fn paths_hinted(&self, script: &Script, folder: &Path) -> Vec<PathBuf> {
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
        plain.flat_map(|piece| alternatives(&piece)).flat_map(expand).collect()
    }

    fn locate(&self, word: &str, folder: &Path) -> Option<PathBuf> {
        follow(&self.places.workspace.env.absolute(word, folder)).ok()
    }
}

/// The words that bash makes of `a{b,c}`.
fn alternatives(word: &str) -> Vec<String> {
    let (mut done, mut pending) = (Vec::new(), vec![word.to_owned()]);
    while let Some(word) = pending.pop().filter(|_| done.len() < MAX_MATCHES) {
        let innermost =
            word.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
        match innermost {
            Some(((before, choices), after)) => {
                pending.extend(choices.split(',').map(|choice| [before, choice, after].concat()))
            }
            None => done.push(word),
        }
    }
    done
}
