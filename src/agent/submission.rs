//! A prompt's way into the journal: past the hooks, and with a title if it is the first.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::{Turn, selection};
use crate::base::text;
use crate::customize::hooks::HookEvent;
use crate::journal::{Event, Prompt, keys};
use crate::model::{Part, text_of};

const TITLE_LENGTH: usize = 60;

impl Turn {
    /// Writes the prompt to the journal, or returns the reason that a hook gave for blocking it.
    pub(super) async fn submit(&self, mut prompt: Prompt) -> Result<Option<String>> {
        // With no model, the prompt must stay out of the history: the user will send it again.
        let model = self.session.model().await?;
        if let Some(reason) = self.screen(&mut prompt).await {
            return Ok(Some(reason));
        }
        let untitled = self.session.title().is_none().then(|| prompt.as_typed());
        self.session.record(Event::Prompt(prompt))?;
        self.session.remember_model(&model)?;
        if let Some(opening) = untitled {
            self.profile
                .as_ref()
                .map(|profile| self.session.set(keys::AGENT, &*profile.name))
                .transpose()?;
            self.entitle(opening)?;
        }
        Ok(None)
    }

    /// Lets the hooks rewrite a user's message, or give their reason for blocking it.
    pub async fn screen(&self, prompt: &mut Prompt) -> Option<String> {
        if self.session.delegate.is_some() {
            return None;
        }
        if self.session.starts_now() {
            let is_new = !self
                .session
                .journal()
                .entries()
                .all()
                .iter()
                .any(|entry| entry.turn_start().is_some());
            self.fire(HookEvent::SessionStart {
                source: if is_new { "startup" } else { "resume" },
            })
            .await;
        }
        let hooks =
            self.fire(HookEvent::UserPromptSubmit { prompt: &text_of(&prompt.parts) }).await;
        if let Some(Value::String(rewritten)) = hooks.rewritten {
            prompt.typed = Some(prompt.as_typed());
            let media = prompt.parts.iter().filter(|part| matches!(part, Part::Media(_))).cloned();
            prompt.parts = std::iter::once(Part::Text(rewritten)).chain(media).collect();
        }
        hooks.halt.or(hooks.blocked)
    }

    /// The first words serve as the title, until a utility model, if one is set, has a better one.
    fn entitle(&self, opening: String) -> Result<()> {
        const INSTRUCTION: &str =
            "Give this request a title of at most six words. Answer with the title alone.";
        // Once cut short, a key would no longer be recognised.
        let opening =
            crate::base::Mask::new(&self.session.project.models().secrets().values).apply(opening);
        let first_words = text::one_line(&opening, TITLE_LENGTH);
        self.session.set(keys::TITLE, &*first_words)?;
        let utility = self.setup.config.settings.utility_model.clone();
        let Some(utility) = utility.filter(|_| self.session.delegate.is_none()) else {
            return Ok(());
        };
        let (session, models) = (Arc::downgrade(&self.session), self.session.project.models());
        tokio::spawn(async move {
            let model = models.resolve(Some(&utility), Some("off"), &drop).await?;
            let (title, usage) = selection::ask_once(
                &model,
                INSTRUCTION,
                vec![Part::Text(text::head(&opening, 2_000).into())],
            )
            .await?;
            let Some(session) =
                session.upgrade().filter(|session| session.title() == Some(first_words))
            else {
                return Ok(());
            };
            session.record(Event::Spent(usage))?;
            session
                .set(keys::TITLE, text::one_line(title.trim_matches(['"', '*', '#']), TITLE_LENGTH))
        });
        Ok(())
    }
}
