//! Commands that show or change one of the session's choices.

use anyhow::Result;

use super::{CommandContext, CommandResult, answer, bullet};
use crate::base::text::{self, code_span};
use crate::config::Approval;
use crate::engine::Choice;
use crate::journal::Property;

const MODELS_LISTED: usize = 40;

pub async fn model(context: &mut CommandContext<'_>, name: &str) -> Result<CommandResult> {
    let agent = context.agent();
    if !name.is_empty() {
        Choice::Model(name.into()).apply(agent).await?;
    }
    let mut text = format!("The model is {}.", code_span(&agent.model.current().await?.info.id()));
    if name.is_empty() {
        agent.model.discover_local_servers().await;
        let models = agent.model.usable();
        text += " Switch with `/model provider/name`.\n\n";
        text.extend(models.iter().take(MODELS_LISTED).map(|it| bullet(&it.id(), &it.label)));
        if models.len() > MODELS_LISTED {
            text += &format!("\n`kit models` lists {} more.", models.len() - MODELS_LISTED);
        }
    }
    answer(text)
}

pub async fn thinking(context: &mut CommandContext<'_>, level: &str) -> Result<CommandResult> {
    if !level.is_empty() {
        Choice::ThinkingLevel(level.to_lowercase()).apply(context.agent()).await?;
    }
    let model = context.agent().model.current().await?;
    answer(format!(
        "Thinking is {}. This model takes: {}.",
        code_span(model.options.thinking_choice()),
        model.info.thinking_choices().join(", ")
    ))
}

pub async fn plan(context: &mut CommandContext<'_>, task: &str) -> Result<CommandResult> {
    Choice::Approval(Approval::Plan).apply(context.agent()).await?;
    if !task.is_empty() {
        return Ok(CommandResult::prompt(task));
    }
    answer(
        "Plan mode is on: kit will explore, and change nothing until you accept its plan. \
         Running `/jobs` go on.",
    )
}

pub async fn name(context: &mut CommandContext<'_>, title: &str) -> Result<CommandResult> {
    let conversation = &context.agent().conversation;
    if !title.is_empty() {
        conversation.set(Property::Title(text::one_line(title, 200)))?;
    }
    match conversation.title() {
        Some(title) => answer(format!("This session is called {}.", code_span(&title))),
        None => answer("This session has no title yet."),
    }
}

pub async fn reset_usage(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    context.agent().conversation.set(Property::UsageReset(true))?;
    answer("Tokens and cost now count from zero.")
}
