//! The verdicts on reads and edits.

use std::path::Path;

use super::places::{Places, Protection};
use super::rules::{List, Rule, Rules};
use super::{Judge, Policy, RUN, Verdict};
use crate::base::text::code_span;
use crate::config::{Approval, Sandbox};

impl Policy {
    /// Whether listings, searches and mentions must leave out this resolved path.
    /// It is called for every file of a search, so it touches the disk only the first time.
    pub fn hides(&self, path: &Path) -> bool {
        let rules = self.rules.read();
        rules.restriction_on_reading(path).is_some()
            || !self.places.is_readable(path)
            || rules.keeps_secret(&self.places, path)
    }
}

impl Rules {
    /// Whether `path` is a secret that no rule allows reading.
    pub(super) fn keeps_secret(&self, places: &Places, path: &Path) -> bool {
        places.secret(path).is_some_and(|it| !self.exempts(&it, |rule| rule.reads(path)))
    }

    /// The deny or ask rule that names this path for reading.
    pub(super) fn restriction_on_reading(&self, path: &Path) -> Option<&Rule> {
        self.of(List::Deny).chain(self.of(List::Ask)).find(|rule| rule.reads(path))
    }

    /// Whether an allow rule exempts a path from its protection. The rule has to name what is
    /// protected: `edit(**)` does not reach `.git`.
    pub(super) fn exempts(&self, protection: &Protection, covers: impl Fn(&Rule) -> bool) -> bool {
        self.of(List::Allow).any(|rule| covers(rule) && rule.names(protection))
    }
}

impl Judge<'_> {
    pub(super) fn read(&self, path: &Path) -> Verdict {
        if !self.places.is_readable(path) {
            return self.not_in_allowed_directories(path);
        }
        if self.rules.keeps_secret(self.places, path) {
            self.refuse_secret("read", path)
        } else {
            RUN
        }
    }

    pub(super) fn edit(&self, path: &Path) -> Verdict {
        let approval = self.mode.approval;
        let is_exempt =
            |protection: &Protection| self.rules.exempts(protection, |rule| rule.edits(path));
        if approval == Approval::Plan {
            return Verdict::refuse(
                "Plan mode changes no files. Finish the plan; the user can then have it carried \
                 out in another mode.",
            );
        }
        if !self.places.is_in_allowed_directories(path) {
            return self.not_in_allowed_directories(path);
        }
        if self.places.secret(path).is_some_and(|protection| !is_exempt(&protection)) {
            return self.refuse_secret("edit", path);
        }
        let (shown, protected) = (self.show(path), self.places.protected(path));
        let is_inside = self.places.is_in_workspace(path);
        match (approval, protected) {
            (Approval::Auto, _) if self.mode.sandbox == Sandbox::Off => RUN,
            (Approval::Auto, Some(_)) => Verdict::refuse(format!(
                "{shown} controls git or kit, so the sandbox protects it. `--sandbox off` lifts \
                 this, and `--approval auto_edit` asks."
            )),
            (Approval::Auto, None) if is_inside || self.places.is_sandbox_writable(path) => RUN,
            (Approval::Auto, None) => Verdict::refuse(format!(
                "{shown} is outside the workspace{}. Check the path: the working directory is {}. \
                 The user can lift this with `--sandbox-write PATH` or `--sandbox off`.",
                if self.places.has_workspace() { "" } else { ", which is never the home folder" },
                code_span(&self.places.anchors.cwd.to_string_lossy())
            )),
            (_, Some(protection)) if is_exempt(&protection) => RUN,
            (_, Some(_)) => Verdict::ask(format!("{shown} controls git or kit."), None),
            (Approval::AutoEdit, None) if is_inside => RUN,
            _ if self.rule(List::Allow).is_some_and(|rule| is_inside || rule.edits(path)) => RUN,
            _ if is_inside => Verdict::ask("", self.places.rule_for_folder_of(path)),
            _ => Verdict::ask(
                format!("{shown} is outside the workspace."),
                self.places.rule_for("edit", path),
            ),
        }
    }

    pub(super) fn show(&self, path: &Path) -> String {
        code_span(&crate::base::text::relative(path, &self.places.anchors.cwd))
    }

    fn refuse_secret(&self, action: &str, path: &Path) -> Verdict {
        let rule = self.places.rule_for(action, path).unwrap_or_else(|| format!("{action}(…)"));
        Verdict::refuse(format!(
            "{} may hold secrets, so kit leaves it alone. The user can lift this by adding {} to \
             `permissions.allow`.",
            self.show(path),
            code_span(&rule)
        ))
    }

    fn not_in_allowed_directories(&self, path: &Path) -> Verdict {
        let reason = format!(
            "{} is outside the `allowed_directories` of the built-in `fs` entry in `mcpServers`.",
            self.show(path)
        );
        Verdict::forbid(reason)
    }
}
