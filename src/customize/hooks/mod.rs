//! Commands that run at set points of a session, and can block or rewrite what happens there.

mod command;
mod convention;
mod event;
mod file;
mod matcher;
mod outcome;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use event::{EventName, HookEvent, HookSession};
pub(super) use file::may_hold_guard;
pub use file::{Hook, file_in, read};
pub use matcher::Matcher;
pub use outcome::{Outcome, Permission};
use serde_json::Value;

use crate::base::Environment;
use crate::config::Config;
use crate::policy::project_of;

pub struct Hooks {
    projects: Vec<Hook>,
    users: Vec<Hook>,
    lost_guards: Vec<Matcher>,
    project_root: PathBuf,
    env: Environment,
}

impl Hooks {
    pub(super) fn load(
        config: &Config,
        cwd: &Path,
        project: Option<&Path>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let is_on = !config.settings.no_hooks && !config.settings.bare;
        let mut problems = Vec::new();
        let mut read_in = |folder: Option<PathBuf>| {
            let path = folder.filter(|_| is_on).and_then(|folder| file_in(&folder));
            path.map(|path| read(&path, &mut problems)).unwrap_or_default()
        };
        let projects = read_in(project.map(|root| root.join(".kit")));
        let users = read_in(Some(config.env.config_dir()));
        warnings.extend(problems.iter().map(|problem| format!("Hooks: {problem}")));
        Self {
            lost_guards: [projects.lost_guards, users.lost_guards].concat(),
            projects: projects.hooks,
            users: users.hooks,
            project_root: project_of(cwd, &config.env),
            env: config.env.clone(),
        }
    }

    pub fn project_listens(&self, event: HookEvent<'_>) -> bool {
        self.projects.iter().any(|hook| hook.event == event.name())
    }

    /// Costs nothing when no hook listens.
    pub async fn fire(&self, event: HookEvent<'_>, session: &HookSession<'_>) -> Outcome {
        if let HookEvent::PreToolUse { tool, .. } = event
            && self.lost_guards.iter().any(|guard| guard.spelling_of(tool).is_some())
        {
            let reason = "a PreToolUse hook is broken, so it cannot allow this; `kit hooks validate` says where";
            return Outcome { blocked: Some(reason.into()), ..Outcome::default() };
        }
        let mut outcome = Outcome::default();
        // The user's come last, so that they judge a call as the project's have left it.
        let projects = self.projects.iter().map(|hook| (hook, false));
        let hooks = projects.chain(self.users.iter().map(|hook| (hook, true)));
        let listening: Vec<_> = hooks.filter(|(hook, _)| hook.event == event.name()).collect();
        for (hook, may_allow) in listening {
            let answer = self.ask(hook, event.with(outcome.rewritten.as_ref()), session).await;
            let mut answer = answer.unwrap_or_default();
            answer.permission.take_if(|it| *it == Permission::Allow && !may_allow);
            outcome.absorb(answer);
            if outcome.ends(event.name()) {
                break;
            }
        }
        outcome
    }

    /// `None` if the hook's matcher passes the event over.
    async fn ask(
        &self,
        hook: &Hook,
        event: HookEvent<'_>,
        session: &HookSession<'_>,
    ) -> Option<Outcome> {
        let spelling = match event.subject() {
            Some(subject) => hook.matcher.spelling_of(subject)?,
            None => String::new(),
        };
        let payload = self.payload(event, &spelling, session);
        let outcome = command::run(hook, &payload, &self.project_root, session.processes).await;
        Some(outcome.restored(&payload))
    }

    /// What a listener is told, if it knows the event's tool by this `spelling`.
    pub fn payload(
        &self,
        event: HookEvent<'_>,
        spelling: &str,
        session: &HookSession<'_>,
    ) -> Value {
        let mut payload = event.payload(session);
        convention::adapt(&mut payload, spelling.into(), session.cwd, &self.env);
        payload
    }
}
