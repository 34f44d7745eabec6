//! The verdict on a command, from the verdicts on its parts.

mod nested;
mod operands;
mod pattern;
mod programs;
mod syntax;
mod word;

use std::path::{Path, PathBuf};

pub(super) use pattern::CommandPattern;
use pattern::Match;
use syntax::{Command, Redirect, Script};

use super::rules::{List, Rule, Subject};
use super::{Judge, RUN, Verdict};
use crate::base::text::{code_span, one_line};

/// The most rules that one "always" may record, so that the user can read them.
const MAX_SUGGESTED: usize = 6;

/// A part of a command that no rule allows.
struct Unallowed {
    what: String,
    /// The rule that would allow it, if one is safe to suggest.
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
        let folder = self.leading_cd(&script);
        let restricted = is_restricted
            .then(|| self.check_restrictions(&script.with_nested(), folder.as_deref()));
        restricted
            .flatten()
            .or(unasked)
            .unwrap_or_else(|| self.check_allow_rules(&script, folder.as_deref()))
    }

    fn restrictions(&self) -> impl Iterator<Item = &Rule> {
        self.rules.of(List::Deny).chain(self.rules.of(List::Ask))
    }

    /// The verdict of the deny and ask rules, if one covers the script or might.
    fn check_restrictions(&self, script: &Script, folder: Option<&Path>) -> Option<Verdict> {
        let (mut read, written) = self.paths_named(script, folder);
        let mut may_name_any = script.is_incomplete;
        if self.restrictions().any(|rule| matches!(rule.subject, Subject::Read(_))) {
            let guessed = self.paths_guessed(script, folder);
            may_name_any |= guessed.is_none();
            read.extend(guessed.into_iter().flatten());
        }
        let mut doubt = None;
        for rule in self.restrictions() {
            let found = match &rule.subject {
                Subject::Shell(pattern) => pattern.search(script),
                _ if read.iter().chain(&written).any(|path| rule.reads(path)) => Match::Yes,
                _ if written.iter().any(|path| rule.edits(path)) => Match::Yes,
                Subject::Read(_) | Subject::Edit(_) if may_name_any => Match::Maybe,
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

    /// Runs the script if the allow rules cover every part, and otherwise asks.
    fn check_allow_rules(&self, script: &Script, folder: Option<&Path>) -> Verdict {
        let is_plain = !script.is_unusual && !script.is_opaque;
        let Some(guessed) = is_plain.then(|| self.paths_guessed(script, folder)).flatten() else {
            return Verdict::ask("This command has syntax that rules cannot vouch for.", None);
        };
        let (mut read, _) = self.paths_named(script, folder);
        read.extend(guessed);
        if let Some(path) = read.iter().find(|path| self.rules.keeps_secret(self.places, path)) {
            return Verdict::ask(format!("{} may hold secrets.", self.show(path)), None);
        }
        let is_leading_cd = |command: &Command| command.is_first && folder.is_some();
        let commands = script.commands.iter().filter(|command| !is_leading_cd(command));
        let changes_folder = commands.clone().any(programs::changes_folder);
        let folders = [Some(self.places.anchors.cwd.as_path()), folder].into_iter().flatten();
        let redirects = folders.flat_map(|folder| {
            let redirects = script.redirects.iter();
            redirects.filter_map(move |it| self.unallowed_redirect(it, folder, changes_folder))
        });
        let parts: Vec<_> =
            commands.filter_map(|it| self.unallowed_command(it)).chain(redirects).collect();
        if parts.is_empty() {
            return RUN;
        }

        let mut rules: Vec<_> =
            parts.iter().map(|it| it.rule.clone()).collect::<Option<_>>().unwrap_or_default();
        rules.sort();
        rules.dedup();
        let offered = if rules.len() <= MAX_SUGGESTED { rules } else { Vec::new() };
        let is_whole = script.commands.len() == 1 && script.redirects.is_empty();
        let mut named: Vec<_> = parts.iter().map(|part| part.what.as_str()).collect();
        named.dedup();
        named.truncate(MAX_SUGGESTED);
        let reason = if is_whole {
            String::new()
        } else {
            format!("No rule allows {}.", named.join(" or "))
        };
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
        changes_folder: bool,
    ) -> Option<Unallowed> {
        let unknown = || {
            Some(Unallowed { what: "a redirection that could lead anywhere".into(), rule: None })
        };
        let Some(target) = redirect.target.as_deref() else { return unknown() };
        if target == "/dev/null" {
            return None;
        }
        let has_known_folder = !changes_folder || target.starts_with(['/', '~']);
        // Bash opens a connection for `/dev/tcp/…`, and `/dev/fd/…` differs in each process.
        let is_file = |path: &PathBuf| !path.starts_with("/dev") && !path.starts_with("/proc");
        let Some(path) = self
            .locate(target, folder)
            .filter(is_file)
            .filter(|_| has_known_folder && is_file(&target.into()))
        else {
            return unknown();
        };
        let protection = self.places.secret(&path).or_else(|| self.places.protected(&path));
        let is_allowed = match &protection {
            _ if !redirect.writes => true,
            Some(protection) => self.rules.exempts(protection, |rule| rule.edits(&path)),
            None => self.rules.of(List::Allow).any(|rule| rule.edits(&path)),
        };
        (!is_allowed).then(|| Unallowed {
            what: format!("writing to {}", self.show(&path)),
            rule: self.places.rule_for("edit", &path).filter(|_| protection.is_none()),
        })
    }
}
