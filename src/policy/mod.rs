//! What may run: modes, rules, shell analysis and project trust.
//!
//! A `deny` rule always wins and an `ask` rule always asks. An `allow` rule spares a question, but
//! never lifts the sandbox or plan mode.

mod files;
pub mod network;
mod paths;
mod places;
mod rules;
mod shell;
pub mod store;
pub mod trust;

#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::RwLock;
pub use paths::{project_of, resolve, without_dots};
use places::Places;
pub use rules::check_rule;
use rules::{List, Rule, Rules};
use url::Url;

use crate::config::{Approval, Config, Sandbox};
use crate::workspace::Workspace;
use crate::workspace::process::Confinement;

/// One thing that a call wants to do. Paths come from [`resolve`].
#[derive(Clone, Debug)]
pub enum Access {
    /// It touches only the session itself, as the plan does.
    Session,
    /// A file, or a folder to list or search.
    Read(PathBuf),
    Edit(PathBuf),
    Shell(String),
    Fetch(Url),
    /// The agent's name.
    Subagent(String),
    /// An MCP or extension tool, which rules know by its name alone.
    External,
}

impl Access {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Read(path) | Self::Edit(path) => Some(path),
            _ => None,
        }
    }

    /// Whether it could change anything outside the session.
    pub fn may_change(&self) -> bool {
        !matches!(self, Self::Session | Self::Read(_) | Self::Fetch(_))
    }
}

#[derive(Debug)]
pub enum Verdict {
    Run(Confinement),
    /// `reason` is empty when the mode alone explains the question.
    /// `rules` are what "always" would record; with none, it is not offered.
    Ask {
        reason: String,
        rules: Vec<String>,
    },
    /// The reason is for the model and the user, and names what would lift it.
    /// `needs_approval` is false for a deny rule, which no answer could lift.
    Refuse {
        reason: String,
        needs_approval: bool,
    },
}

const RUN: Verdict = Verdict::Run(Confinement::None);

impl Verdict {
    pub fn ask(reason: impl Into<String>, rules: impl IntoIterator<Item = String>) -> Self {
        Self::Ask { reason: reason.into(), rules: rules.into_iter().collect() }
    }

    fn refuse(reason: impl Into<String>) -> Self {
        Self::Refuse { reason: reason.into(), needs_approval: true }
    }

    /// A refusal that no answer could lift.
    pub fn forbid(reason: impl Into<String>) -> Self {
        Self::Refuse { reason: reason.into(), needs_approval: false }
    }

    fn denied_by(rule: &Rule) -> Self {
        Self::forbid(format!("The deny rule {rule} forbids this. Do not try another way."))
    }

    fn asked_by(rule: &Rule) -> Self {
        Self::ask(format!("The ask rule {rule} covers this."), None)
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Ask { reason, .. } | Self::Refuse { reason, .. } if !reason.is_empty() => {
                Some(reason)
            }
            _ => None,
        }
    }

    /// The verdict on a call that does both things: the stricter one, or one question for both.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (denied @ Self::Refuse { needs_approval: false, .. }, _)
            | (_, denied @ Self::Refuse { needs_approval: false, .. }) => denied,
            (refused @ Self::Refuse { .. }, _) | (_, refused @ Self::Refuse { .. }) => refused,
            (Self::Ask { reason, mut rules }, Self::Ask { reason: more, rules: needed }) => {
                // "Always" is offered only if it would spare the whole question next time.
                if rules.is_empty() || needed.is_empty() {
                    rules.clear();
                } else {
                    rules.retain(|rule| !needed.contains(rule));
                    rules.extend(needed);
                }
                Self::ask(format!("{reason} {more}").trim(), rules)
            }
            (asked @ Self::Ask { .. }, _) | (_, asked @ Self::Ask { .. }) => asked,
            (Self::Run(Confinement::None), run) | (run, _) => run,
        }
    }
}

/// The verdict without its reason.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(Confinement::None) => write!(f, "runs"),
            Self::Run(Confinement::ReadOnly) => write!(f, "runs in a read-only, offline sandbox"),
            Self::Run(Confinement::Workspace { online: true }) => write!(f, "runs in the sandbox"),
            Self::Run(Confinement::Workspace { .. }) => write!(f, "runs in the sandbox, offline"),
            Self::Ask { .. } => write!(f, "asks."),
            Self::Refuse { .. } => write!(f, "refused."),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    pub approval: Approval,
    pub sandbox: Sandbox,
}

/// The rules of one session and its subagents.
pub struct Policy {
    places: Places,
    rules: RwLock<Rules>,
}

impl Policy {
    /// A malformed rule is an error that names it.
    pub fn new(workspace: Arc<Workspace>, config: &Config) -> Result<Self> {
        config.check_restrictions()?;
        let places = Places::new(workspace, config);
        let (given, mut rules) = (&config.settings.permissions, Rules::default());
        for (list, key, texts) in [
            (List::Allow, "permissions.allow", &given.allow),
            (List::Ask, "permissions.ask", &given.ask),
            (List::Deny, "permissions.deny", &given.deny),
        ] {
            rules.add(list, texts, &places.anchors).context(key)?;
        }
        let store = store::remembered_rules(&places.workspace.env);
        let remembered = store.get(&places.anchors.project)?.unwrap_or_default();
        rules
            .add(List::Allow, &remembered, &places.anchors)
            .with_context(|| store.path.display().to_string())?;
        Ok(Self { places, rules: RwLock::new(rules) })
    }

    /// The verdict on a call with all of these accesses.
    pub fn judge_all(&self, mode: Mode, tool: &str, accesses: &[Access]) -> Verdict {
        let verdicts = accesses.iter().map(|access| self.judge(mode, tool, access));
        verdicts.reduce(Verdict::and).unwrap_or_else(|| self.judge(mode, tool, &Access::Session))
    }

    pub fn judge(&self, mode: Mode, tool: &str, access: &Access) -> Verdict {
        let rules = self.rules.read();
        let judge = Judge { places: &self.places, rules: &rules, mode, tool, access };
        if let Some(rule) = judge.rule(List::Deny) {
            return Verdict::denied_by(rule);
        }
        let verdict = judge.by_mode();
        let verdict = match judge.rule(List::Ask) {
            Some(rule) if !matches!(verdict, Verdict::Refuse { .. }) => Verdict::asked_by(rule),
            _ => verdict,
        };
        match (verdict, access) {
            (Verdict::Ask { reason, rules }, Access::Shell(_))
                if mode.confinement().is_some_and(|usual| usual != Confinement::None) =>
            {
                Verdict::ask(format!("{reason} If approved, it runs outside the sandbox."), rules)
            }
            (verdict, _) => verdict,
        }
    }

    /// Records the rules of an "always" answer, for this project, in the user's own files.
    pub fn remember(&self, rules: &[String]) -> Result<()> {
        self.rules.write().add(List::Allow, rules, &self.places.anchors)?;
        store::remember(&self.places.workspace.env, &self.places.anchors.project, rules)
    }
}

impl Mode {
    /// What confines the commands that run unasked. `None` if this mode asks about commands.
    fn confinement(self) -> Option<Confinement> {
        match (self.approval, self.sandbox) {
            (Approval::Ask | Approval::AutoEdit, _) => None,
            (Approval::Plan, _) => Some(Confinement::ReadOnly),
            (Approval::Auto, Sandbox::Offline) => Some(Confinement::Workspace { online: false }),
            (Approval::Auto, Sandbox::Online) => Some(Confinement::Workspace { online: true }),
            (Approval::Auto, Sandbox::Off) => Some(Confinement::None),
        }
    }
}

/// One call under judgement.
struct Judge<'a> {
    places: &'a Places,
    rules: &'a Rules,
    mode: Mode,
    tool: &'a str,
    access: &'a Access,
}

impl Judge<'_> {
    /// The first rule of `list` that covers the whole call.
    fn rule(&self, list: List) -> Option<&Rule> {
        let rule = self.rules.of(list).find(|rule| rule.covers(self.tool, self.access))?;
        tracing::debug!(?list, "a rule covers the call");
        Some(rule)
    }

    fn by_mode(&self) -> Verdict {
        let Mode { approval, sandbox } = self.mode;
        match self.access {
            Access::Session => RUN,
            Access::Read(path) => self.read(path),
            Access::Edit(path) => self.edit(path),
            Access::Shell(command) => self.shell(command),
            Access::Fetch(_) if approval == Approval::Auto && sandbox == Sandbox::Offline => {
                Verdict::refuse("The sandbox is offline; `--sandbox online` lets kit fetch pages.")
            }
            // It inherits the mode, so it can change nothing either.
            Access::Subagent(_) if approval == Approval::Plan => RUN,
            _ if approval == Approval::Auto || self.rule(List::Allow).is_some() => RUN,
            Access::Fetch(url) => Verdict::ask("", rules::suggest("fetch", &network::site(url))),
            Access::Subagent(agent) => Verdict::ask("", rules::suggest("subagent", agent)),
            Access::External => {
                Verdict::ask("", check_rule(self.tool).is_ok().then(|| self.tool.to_owned()))
            }
        }
    }
}

/// Whether `name` is one of the words of `list`.
fn is_in(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}
