//! Extensions hear the same events as hooks, and answer in the same terms.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::extension::Listener;
use super::messages::Input;
use super::{Extension, Extensions, Host, Scope};
use crate::customize::hooks::{EventName, HookEvent, HookSession, Hooks, Outcome, Permission};

tokio::task_local! {
    /// The extensions whose listeners have caused the work in hand. They do not hear of it, or one
    /// that runs a command after each command would never finish.
    static CAUSES: Vec<usize>;
}

impl Extensions {
    /// The project's extensions, then the hooks, then the user's extensions: what the user wrote
    /// judges an event as the project has left it.
    pub async fn fire(
        &self,
        hooks: &Hooks,
        event: HookEvent<'_>,
        session: &HookSession<'_>,
        host: &dyn Host,
    ) -> Outcome {
        if self.0.is_empty() {
            return hooks.fire(event, session).await;
        }
        let mut round =
            Round { hooks, event, session, host, outcome: Outcome::default(), payload: None };
        Box::pin(async {
            round.tell(self, true).await;
            if !round.outcome.ends(event.name()) {
                let answer =
                    hooks.fire(event.with(round.outcome.rewritten.as_ref()), session).await;
                round.absorb(answer);
            }
            round.tell(self, false).await;
        })
        .await;
        round.outcome
    }
}

/// One event on its way past the listeners.
struct Round<'a> {
    hooks: &'a Hooks,
    event: HookEvent<'a>,
    session: &'a HookSession<'a>,
    host: &'a dyn Host,
    outcome: Outcome,
    /// Kept until a listener rewrites the event.
    payload: Option<(Value, Input)>,
}

impl Round<'_> {
    async fn tell(&mut self, extensions: &Extensions, of_project: bool) {
        let causes = CAUSES.try_with(Vec::clone).unwrap_or_default();
        for (index, extension) in extensions.0.iter().enumerate() {
            if (extension.source.scope == Scope::Project) != of_project || causes.contains(&index) {
                continue;
            }
            for listener in &extension.offers.listeners {
                if self.concerns(listener) && !self.outcome.ends(listener.event) {
                    let causes = [&causes[..], &[index]].concat();
                    let mut answer = CAUSES.scope(causes, self.ask(extension, listener)).await;
                    answer.permission.take_if(|it| *it == Permission::Allow && of_project);
                    self.absorb(answer);
                }
            }
        }
    }

    fn concerns(&self, listener: &Listener) -> bool {
        listener.event == self.event.name()
            && self.event.subject().is_none_or(|it| listener.matcher.spelling_of(it).is_some())
    }

    async fn ask(&mut self, extension: &Extension, listener: &Listener) -> Outcome {
        if extension.why_stopped().is_some() {
            // The user stands in for a guard that has stopped.
            let is_guard = listener.event == EventName::PreToolUse;
            return Outcome {
                permission: is_guard.then_some(Permission::Ask),
                ..Outcome::default()
            };
        }
        let (host, event) = (self.host, listener.event);
        let answer = async {
            let (payload, input) = self.payload()?;
            let understand = |reply| understand(event, &reply);
            let outcome = extension.call_or_stop(listener.handler, input.clone(), host, understand);
            anyhow::Ok(outcome.await?.restored(payload))
        };
        answer.await.unwrap_or_else(|error| Outcome::unanswered(event, &error.to_string()))
    }

    fn payload(&mut self) -> Result<&(Value, Input)> {
        let made = match self.payload.take() {
            Some(made) => made,
            None => {
                let event = self.event.with(self.outcome.rewritten.as_ref());
                let tool = event.subject().unwrap_or_default();
                let payload = self.hooks.payload(event, tool, self.session);
                let input = to_raw_value(&payload)?.into();
                (payload, input)
            }
        };
        Ok(self.payload.insert(made))
    }

    fn absorb(&mut self, answer: Outcome) {
        self.payload.take_if(|_| answer.rewritten.is_some());
        self.outcome.absorb(answer);
    }
}

/// A misspelt field is an error, since it may have been meant to block.
fn understand(event: EventName, reply: &Value) -> Result<Outcome> {
    match reply {
        Value::Null => Ok(Outcome::default()),
        Value::Object(_) => Outcome::of_reply(event, reply)
            .and_then(|(outcome, unknown)| unknown.into_iter().next().map_or(Ok(outcome), Err))
            .with_context(|| format!("its answer to {event:?} is wrong")),
        _ => bail!("its {event:?} listener must return a table of fields, or nothing"),
    }
}
