//! Which calls a hook is for.

use std::fmt;

use anyhow::{Context, Result, bail};
use regex::Regex;

use super::EventName;
use crate::base::text;
use crate::tool_registry;

#[derive(Clone)]
pub enum Matcher {
    Everything,
    /// A list such as `Edit|Write`.
    Names(Vec<String>),
    /// A regular expression as written, and then the same ignoring case.
    Pattern(Box<[Regex; 2]>),
}

impl Matcher {
    /// Refuses what looks as if it matched a tool and never would, since that guards nothing.
    pub fn new(written: &str, event: EventName) -> Result<Self> {
        let is_for_tools = matches!(event, EventName::PreToolUse | EventName::PostToolUse);
        let is_plain = |c: char| c.is_alphanumeric() || "_-|, ".contains(c);
        Ok(match written.trim() {
            "" | "*" => Self::Everything,
            names if names.chars().all(is_plain) => {
                let names = names.split(['|', ',', ' ']).filter(|name| !name.is_empty());
                let mut typos =
                    names.clone().filter_map(|it| Some((it, tool_registry::misspelt(it)?)));
                if is_for_tools && let Some((name, meant)) = typos.next() {
                    bail!("did you mean `{meant}`? For a tool named {name}, write `^{name}$`");
                }
                Self::Names(names.map(String::from).collect())
            }
            pattern if is_for_tools && let Some(tool) = tool_with_arguments(pattern) => bail!(
                "a matcher sees only the tool's name: write `{tool}` and check `tool_input` in \
                 the hook, or use a rule under `permissions`"
            ),
            pattern => {
                let compile = |it: &str| {
                    Regex::new(it).ok().context("expected names or a regular expression")
                };
                Self::Pattern([compile(pattern)?, compile(&format!("(?i){pattern}"))?].into())
            }
        })
    }

    /// The name by which it matches `subject`, which is the one that its script will look for.
    pub fn matching_name(&self, subject: &str) -> Option<String> {
        let spellings = tool_registry::spellings(subject);
        let found = match self {
            Self::Everything => spellings.first(),
            Self::Names(names) => {
                let is_spelling =
                    |name: &&String| spellings.iter().any(|it| it.eq_ignore_ascii_case(name));
                // As in a rule, `mcp__github` stands for all the tools of that server.
                let is_server = |name: &String| {
                    let prefix = format!("{}__", name.trim_end_matches('_'));
                    text::head(subject, prefix.len()).eq_ignore_ascii_case(&prefix)
                };
                let named = names.iter().find(is_spelling);
                named.or(spellings.first().filter(|_| names.iter().any(is_server)))
            }
            Self::Pattern(patterns) => {
                patterns.iter().find_map(|pattern| spellings.iter().find(|it| pattern.is_match(it)))
            }
        };
        found.cloned()
    }
}

/// The `Bash` of `Bash(rm:*)`, which is a rule's syntax. `Bash(Output)?` is a regular expression's.
fn tool_with_arguments(pattern: &str) -> Option<&str> {
    pattern.match_indices('(').find_map(|(at, _)| {
        let (before, group) = pattern.split_at(at);
        let mut words = before.trim_end_matches(['\\', ' ']).rsplit(['|', ',', ' ', '(', '^']);
        let tool = words.next().filter(|name| tool_registry::find(name).is_some())?;
        let (inside, after) = group.split_once(')')?;
        let whole = Regex::new(&format!("(?i){tool}{inside})"));
        let can_match = after.starts_with(['?', '*'])
            || whole.is_ok_and(|whole| tool_registry::all_names().any(|name| whole.is_match(name)));
        (!can_match).then_some(tool)
    })
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("*"),
            Self::Names(names) => f.write_str(&names.join("|")),
            Self::Pattern(patterns) => patterns[0].fmt(f),
        }
    }
}
