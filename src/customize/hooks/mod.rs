//! Commands that run at set points of a session, and can block or rewrite what happens there.

mod command;
mod compat;
mod event;
mod file;
mod matcher;
mod outcome;
mod stdout;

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
    /// The matchers of `PreToolUse` hooks that could not be read. Their calls are blocked.
    broken_guards: Vec<Matcher>,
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
            broken_guards: [projects.broken_guards, users.broken_guards].concat(),
            projects: projects.hooks,
            users: users.hooks,
            project_root: project_of(cwd, &config.env),
            env: config.env.clone(),
        }
    }

    pub fn project_listens(&self, event: HookEvent<'_>) -> bool {
        self.projects.iter().any(|hook| hook.event == event.name())
    }

    /// Runs the hooks that match the event, one after another, and merges their answers.
    pub async fn fire(&self, event: HookEvent<'_>, session: &HookSession<'_>) -> Outcome {
        if let HookEvent::PreToolUse { tool, .. } = event
            && self.broken_guards.iter().any(|guard| guard.matching_name(tool).is_some())
        {
            let reason = "a PreToolUse hook is broken, so it cannot allow this; `kit hooks validate` says where";
            return Outcome { blocked: Some(reason.into()), ..Outcome::default() };
        }
        let mut outcome = Outcome::default();
        // The user's come last, so that they judge a call as the project's have left it.
        let projects = self.projects.iter().map(|hook| (hook, false));
        let hooks = projects.chain(self.users.iter().map(|hook| (hook, true)));
        let listening: Vec<_> = hooks.filter(|(hook, _)| hook.event == event.name()).collect();
        for (hook, is_users) in listening {
            let name =
                event.subject().map_or(Some(String::new()), |it| hook.matcher.matching_name(it));
            let Some(name) = name else { continue };
            let payload =
                self.payload(event.rewritten_as(outcome.rewritten.as_ref()), &name, session);
            let mut answer =
                command::run(hook, &payload, &self.project_root, session.processes).await;
            if !is_users {
                answer.ignore_allow();
            }
            outcome.merge(answer.with_native_arguments(&payload));
            if outcome.is_final(event.name()) {
                break;
            }
        }
        outcome
    }

    /// The JSON that a listener reads. `tool_name` is the name by which it knows the event's tool.
    pub fn payload(
        &self,
        event: HookEvent<'_>,
        tool_name: &str,
        session: &HookSession<'_>,
    ) -> Value {
        let mut payload = event.payload(session);
        compat::adapt(&mut payload, tool_name.into(), session.cwd, &self.env);
        payload
    }
}
