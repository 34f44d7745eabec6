//! The pattern of a `shell(…)` rule. It allows only what it surely covers, and restricts whatever
//! it might.

use anyhow::{Context, Result, bail, ensure};

use super::nested::invocations;
use super::programs;
use super::syntax::{Command, Script};
use super::word::{Word, base_name};
use crate::policy::rules::wildcard;

pub struct CommandPattern {
    /// In each, `*` stands for any characters.
    words: Vec<String>,
    /// It ends in a lone `*`, which stands for any further words, or none.
    is_open: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

impl CommandPattern {
    pub fn new(pattern: &str) -> Result<Self> {
        // Rules copied from a web page or another agent must not quietly match nothing.
        let pattern = pattern.replace('\u{a0}', " ");
        if let Some(start) = pattern.strip_suffix(":*").filter(|start| !start.contains(" run ")) {
            bail!("for any further arguments, write `{start} *`");
        }
        let mut words = shlex::split(&pattern).context("a quote is never closed")?;
        let is_open = words.pop_if(|last| last == "*").is_some();
        ensure!(!words.is_empty(), "it names no program");
        let is_operator = |word: &&str| ["|", "||", "&&", ";", "&", ">", ">>", "<"].contains(word);
        let operator =
            pattern.split(' ').filter(is_operator).find(|it| words.iter().any(|word| word == it));
        ensure!(operator.is_none(), "each command of a pipeline or list needs a rule of its own");
        Ok(Self { words, is_open })
    }

    pub(super) fn allows(&self, command: &Command) -> bool {
        let covers = |words: Vec<&Word>| {
            let Some((named, rest)) = words.split_at_checked(self.words.len()) else {
                return false;
            };
            let is_named =
                self.words.iter().zip(named).all(|(pattern, word)| is_match(pattern, word));
            let reaches_program = rest.len() < command.words.len();
            is_named
                && reaches_program
                && (rest.is_empty()
                    || self.is_open && !programs::may_have_unsafe_option(command, rest))
        };
        covers(programs::significant_words(command).collect())
            || covers(command.assignments.iter().chain(&command.words).collect())
    }

    /// Whether any part of a script is this command, also behind `sudo` or `xargs`.
    pub(super) fn search(&self, script: &Script) -> Match {
        let mut found = if script.is_opaque { Match::Maybe } else { Match::No };
        for command in &script.commands {
            if !command.assignments.is_empty() && self.allows(command) {
                return Match::Yes;
            }
            found = invocations(&command.words).map(|it| self.compare(it)).fold(found, Match::max);
        }
        found
    }

    fn compare(&self, words: &[Word]) -> Match {
        let (Some((name, patterns)), Some((program, arguments))) =
            (self.words.split_first(), words.split_first())
        else {
            return Match::No;
        };
        let Some(program) = program else { return Match::Maybe };
        let is_program = wildcard(name, program) || wildcard(base_name(name), base_name(program));
        if !is_program {
            return Match::No;
        }
        let agreed =
            patterns.iter().zip(arguments).take_while(|(it, word)| is_match(it, word)).count();
        let takes_rest = self.is_open || self.words.last().is_some_and(|last| last.ends_with('*'));
        if agreed == patterns.len() && (takes_rest || agreed == arguments.len()) {
            return Match::Yes;
        }
        // As in `git $verb`, or `git -C folder push`.
        let is_undecided = arguments.get(agreed).is_some_and(Option::is_none);
        let is_reordered =
            patterns.iter().all(|it| arguments.iter().any(|word| is_match(it, word)));
        if is_undecided || is_reordered { Match::Maybe } else { Match::No }
    }
}

fn is_match(pattern: &str, word: &Word) -> bool {
    word.as_deref().is_some_and(|word| wildcard(pattern, word))
}
