//! Commands that show or change one of the session's choices.

use anyhow::Result;

use super::reports::bullet;
use super::{Invocation, Outcome};
use crate::base::text::{self, code_span};
use crate::journal::keys;
use crate::model::Part;
use crate::server::options;

pub async fn model(invocation: &mut Invocation<'_>, name: &str) -> Result<Outcome> {
    const LISTED: usize = 40;
    let session = invocation.session();
    if !name.is_empty() {
        options::set(session, options::MODEL, name).await?;
    }
    let mut answer = format!("The model is {}.", code_span(&session.model().await?.info.id()));
    if name.is_empty() {
        let models = options::usable_models(session, &session.project.models().discover().await);
        answer += " Switch with `/model provider/name`.\n\n";
        answer.extend(models.iter().take(LISTED).map(|model| bullet(&model.id(), &model.label)));
        answer.extend(
            (models.len() > LISTED)
                .then(|| format!("\n`kit models` lists {} more.", models.len() - LISTED)),
        );
    }
    Ok(answer.into())
}

pub async fn thinking(invocation: &mut Invocation<'_>, level: &str) -> Result<Outcome> {
    let session = invocation.session();
    if !level.is_empty() {
        options::set(session, options::THINKING, &level.to_lowercase()).await?;
    }
    let model = session.model().await?;
    Ok(format!(
        "Thinking is {}. This model takes: {}.",
        code_span(model.options.thinking_choice()),
        model.info.thinking_choices().join(", ")
    )
    .into())
}

pub async fn plan(invocation: &mut Invocation<'_>, task: &str) -> Result<Outcome> {
    options::set(invocation.session(), options::APPROVAL, "plan").await?;
    Ok(match task {
        "" => String::from(
            "Plan mode is on: kit will explore, and change nothing until you accept its plan. Running `/jobs` go on.",
        )
        .into(),
        task => Outcome::Prompt { parts: vec![Part::Text(task.into())], pinned: false },
    })
}

pub async fn name(invocation: &mut Invocation<'_>, title: &str) -> Result<Outcome> {
    if !title.is_empty() {
        invocation.session().set(keys::TITLE, text::one_line(title, 200))?;
    }
    let title = invocation.session().title();
    Ok(title
        .map_or("This session has no title yet.".into(), |title| {
            format!("This session is called {}.", code_span(&title))
        })
        .into())
}

pub async fn reset_usage(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    invocation.session().set(keys::USAGE_RESET, true)?;
    Ok(String::from("Tokens and cost now count from zero.").into())
}
