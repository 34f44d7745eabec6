//! Rules such as `shell(cargo test *)`: their syntax, and what each covers.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Access;
use super::network::SitePattern;
use super::paths::{Anchors, PathPattern, is_within};
use super::places::Protection;
use super::shell::CommandPattern;
use crate::base::text;
use crate::tool_registry::{self, EDIT, READ, SHELL};

const KINDS: [&str; 5] = ["shell", "read", "edit", "fetch", "subagent"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum List {
    Allow,
    Ask,
    Deny,
}

#[derive(Default)]
pub(super) struct Rules(Vec<Rule>);

pub(super) struct Rule {
    text: String,
    pub list: List,
    pub subject: Subject,
}

pub(super) enum Subject {
    /// Every call of the tools that match this name, as it was written.
    Tool(String),
    Read(PathPattern),
    Edit(PathPattern),
    Shell(CommandPattern),
    Fetch(SitePattern),
    Subagent(String),
}

impl Rules {
    pub fn add(&mut self, list: List, texts: &[String], anchors: &Anchors) -> Result<()> {
        for text in texts {
            self.0.push(Rule::parse(list, text, anchors)?);
        }
        Ok(())
    }

    pub fn of(&self, list: List) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(move |rule| rule.list == list)
    }
}

/// Says what is wrong with a rule, if anything.
pub fn check_rule(text: &str) -> Result<()> {
    Rule::parse(List::Allow, text, &Anchors::default()).map(drop)
}

/// The rule for exactly `name`, if there is one.
pub(super) fn suggest(kind: &str, name: &str) -> Option<String> {
    Some(format!("{kind}({name})")).filter(|rule| !name.contains('*') && check_rule(rule).is_ok())
}

impl Rule {
    fn parse(list: List, text: &str, anchors: &Anchors) -> Result<Self> {
        let text = text.trim();
        let subject = Subject::parse(text, anchors, list != List::Allow).with_context(|| {
            format!("the rule {} is malformed", text::code_span(&text::one_line(text, 200)))
        })?;
        Ok(Self { text: text.into(), list, subject })
    }

    /// A command's parts are judged one by one, so no pattern covers a whole command.
    pub fn covers(&self, tool: &str, access: &Access) -> bool {
        match (&self.subject, access) {
            (Subject::Tool(name), _) => {
                let is_its_kind = match (self.tool_meant_by(name), access) {
                    (READ, Access::Read(_)) | (EDIT, Access::Edit(_)) => true,
                    (meant, _) => meant == tool,
                };
                let tool = tool.to_lowercase();
                // `mcp__github` stands for all the tools of that server.
                let is_its_server = tool.strip_prefix(name).is_some_and(|it| it.starts_with("__"));
                is_its_kind || is_its_server || wildcard(name, &tool)
            }
            (Subject::Read(pattern), Access::Read(path)) => pattern.matches(path),
            // An edit shows what the file holds, so a rule against reading covers it too.
            (Subject::Read(pattern), Access::Edit(path)) => {
                self.list != List::Allow && pattern.matches(path)
            }
            (Subject::Edit(pattern), Access::Edit(path)) => pattern.matches(path),
            (Subject::Fetch(pattern), Access::Fetch(url)) => pattern.matches(url),
            (Subject::Subagent(name), Access::Subagent(agent)) => {
                wildcard(name, &agent.to_lowercase())
            }
            _ => false,
        }
    }

    /// An alias such as `task` may be the name of a client's tool, so allowing it must not allow
    /// kit's. `bash` is common enough to be safe.
    fn tool_meant_by<'a>(&self, name: &'a str) -> &'a str {
        let meant = tool_registry::canonical(name);
        if self.list != List::Allow || meant == SHELL { meant } else { name }
    }

    /// Whether its pattern covers reading `path`. What may be edited may be read.
    pub fn reads(&self, path: &Path) -> bool {
        match &self.subject {
            Subject::Read(pattern) => pattern.matches(path),
            _ => self.list == List::Allow && self.edits(path),
        }
    }

    /// Whether its pattern covers editing `path`.
    pub fn edits(&self, path: &Path) -> bool {
        matches!(&self.subject, Subject::Edit(pattern) if pattern.matches(path))
    }

    /// Whether it spells out what is protected, rather than reaching it by a wildcard.
    pub fn names(&self, protection: &Protection) -> bool {
        match (protection, &self.subject) {
            (Protection::Name(name), _) => self.text.to_lowercase().contains(name),
            (Protection::Place(place), Subject::Read(pattern) | Subject::Edit(pattern)) => {
                pattern.bases.iter().any(|base| is_within(base, place))
            }
            _ => false,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::code_span(&self.text))
    }
}

impl Subject {
    fn parse(text: &str, anchors: &Anchors, restricts: bool) -> Result<Self> {
        let (name, pattern) = match text.split_once('(') {
            Some((name, rest)) => {
                (name, Some(rest.strip_suffix(')').context("it must end with `)`")?.trim()))
            }
            None => (text, None),
        };
        let written = name.trim_end().to_lowercase();
        let name = tool_registry::canonical(&written);
        ensure!(
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.:*".contains(c)),
            "write a tool's name, or a rule such as `shell(cargo test *)`"
        );
        if let Some(meant) = text::nearest(name, KINDS).filter(|meant| *meant != name)
            && !name.contains('*')
        {
            bail!("did you mean `{meant}`?");
        }
        Ok(match (name, pattern) {
            (_, Some("")) => bail!("its pattern is empty; `{name}` alone covers every call"),
            (_, None) | ("shell", Some("*")) => Self::Tool(written.clone()),
            ("shell", Some(command)) => Self::Shell(CommandPattern::new(command)?),
            ("read", Some(path)) => Self::Read(PathPattern::new(path, anchors, restricts)?),
            ("edit" | "write", Some(path)) => {
                Self::Edit(PathPattern::new(path, anchors, restricts)?)
            }
            ("fetch", Some(site)) => Self::Fetch(SitePattern::new(site, restricts)?),
            ("subagent", Some(agent)) => Self::Subagent(agent.to_lowercase()),
            _ => bail!("only {} take a pattern", KINDS.join(", ")),
        })
    }
}

/// Whether `text` matches a pattern in which `*` stands for any characters.
pub(super) fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}
