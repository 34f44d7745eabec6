//! Sends an event to the extensions' listeners and to the hooks. Both get the same events, and
//! answer with the same fields.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::extension::Listener;
use super::{Extension, Extensions, Host, Scope};
use crate::customize::hooks::{EventName, HookEvent, HookSession, Hooks, Outcome, Permission};

tokio::task_local! {
    /// The indexes of the extensions whose listeners caused the current work. They are not told of
    /// it, or one that runs a command after each command would never finish.
    static CAUSES: Vec<usize>;
}

impl Extensions {
    /// Runs the project's extensions, then the hooks, then the user's extensions, so that what the
    /// user wrote judges an event as the project has left it.
    pub async fn fire(
        &self,
        hooks: &Hooks,
        event: HookEvent<'_>,
        session: &HookSession<'_>,
        host: &dyn Host,
    ) -> Outcome {
        let mut dispatch = Dispatch { hooks, event, session, host, outcome: Outcome::default() };
        dispatch.run_listeners(self, Scope::Project).await;
        if !dispatch.outcome.is_final(event.name()) {
            let answer = hooks.fire(dispatch.current_event(), session).await;
            dispatch.outcome.merge(answer);
        }
        dispatch.run_listeners(self, Scope::User).await;
        dispatch.outcome
    }
}

/// The state of one event while its listeners run.
struct Dispatch<'a> {
    hooks: &'a Hooks,
    event: HookEvent<'a>,
    session: &'a HookSession<'a>,
    host: &'a dyn Host,
    outcome: Outcome,
}

impl Dispatch<'_> {
    async fn run_listeners(&mut self, extensions: &Extensions, scope: Scope) {
        let causes = CAUSES.try_with(Vec::clone).unwrap_or_default();
        for (index, extension) in extensions.0.iter().enumerate() {
            if extension.source.scope != scope || causes.contains(&index) {
                continue;
            }
            for listener in &extension.offers.listeners {
                if self.matches(listener) && !self.outcome.is_final(listener.event) {
                    let causes = [&causes[..], &[index]].concat();
                    let running = Box::pin(self.run_listener(extension, listener));
                    let mut answer = CAUSES.scope(causes, running).await;
                    if scope == Scope::Project {
                        answer.ignore_allow();
                    }
                    self.outcome.merge(answer);
                }
            }
        }
    }

    fn matches(&self, listener: &Listener) -> bool {
        listener.event == self.event.name()
            && self.event.subject().is_none_or(|it| listener.matcher.matching_name(it).is_some())
    }

    async fn run_listener(&self, extension: &Extension, listener: &Listener) -> Outcome {
        if extension.why_stopped().is_some() {
            // The user stands in for a guard that has stopped.
            let is_guard = listener.event == EventName::PreToolUse;
            return Outcome {
                permission: is_guard.then_some(Permission::Ask),
                ..Outcome::default()
            };
        }
        let (event, started) = (listener.event, Instant::now());
        let tool = self.event.subject().unwrap_or_default();
        let payload = self.hooks.payload(self.current_event(), tool, self.session);
        let returned = extension.run_handler(listener.handler, payload.clone(), self.host, None);
        let answer = returned.await.and_then(|reply| parse_reply(event, &reply));
        tracing::debug!(
            ?event,
            extension = extension.source.name,
            outcome = answer.as_ref().map_or("failed", Outcome::label),
            elapsed = ?started.elapsed(),
            "extension listener ran"
        );
        match answer {
            Ok(outcome) => outcome.with_native_arguments(&payload),
            Err(error) => {
                Outcome::failed(event, &extension.stop(format!("{error:#}"), self.host).to_string())
            }
        }
    }

    /// The event as the listeners so far have rewritten it.
    fn current_event(&self) -> HookEvent<'_> {
        self.event.rewritten_as(self.outcome.rewritten.as_ref())
    }
}

/// A misspelt field is an error, since it may have been meant to block.
fn parse_reply(event: EventName, reply: &Value) -> Result<Outcome> {
    match reply {
        Value::Null => Ok(Outcome::default()),
        Value::Object(_) => Outcome::of_reply(event, reply)
            .and_then(|(outcome, unknown)| unknown.into_iter().next().map_or(Ok(outcome), Err))
            .with_context(|| format!("its answer to {event:?} is wrong")),
        _ => bail!("its {event:?} listener must return a table of fields, or nothing"),
    }
}
