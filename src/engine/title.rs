//! A session's title: the first words of its first prompt, until a utility model has a better one.

use std::sync::Arc;

use anyhow::Result;

use super::agent::Agent;
use super::model_selection::ask_once;
use crate::base::text;
use crate::journal::{Event, Property};
use crate::model::{NO_THINKING, Part};

const LENGTH: usize = 60;
const INSTRUCTION: &str =
    "Give this request a title of at most six words. Answer with the title alone.";

pub fn set_from_prompt(agent: &Agent, prompt: String) -> Result<()> {
    // A key is masked first, because one that has been cut short would not be recognised.
    let prompt = agent.project.mask().apply(prompt);
    let first_words = text::one_line(&prompt, LENGTH);
    agent.conversation.set(Property::Title(first_words.clone()))?;

    let utility = agent.project.config().settings.utility_model.clone();
    let Some(utility) = utility.filter(|_| agent.subagent.is_none()) else { return Ok(()) };
    let (conversation, models) = (Arc::downgrade(&agent.conversation), agent.project.models());
    // If this fails, the first words stay.
    tokio::spawn(async move {
        let model = models.resolve(Some(&utility), Some(NO_THINKING), &drop).await?;
        let material = vec![Part::Text(text::head(&prompt, 2_000).into())];
        let (title, usage) = ask_once(&model, INSTRUCTION, material).await?;
        // The user may have named or closed the session meanwhile.
        let Some(conversation) =
            conversation.upgrade().filter(|it| it.title() == Some(first_words))
        else {
            return Ok(());
        };
        conversation.record(Event::Spent(usage))?;
        let title = text::one_line(title.trim_matches(['"', '*', '#']), LENGTH);
        conversation.set(Property::Title(title))
    });
    Ok(())
}
