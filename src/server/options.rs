//! A session's config options and modes.

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::methods::Invalid;
use crate::agent::{Live, Session};
use crate::base::text;
use crate::config::{self, Approval, Sandbox};
use crate::journal::keys;
use crate::model::providers::THINKING_LEVELS;
use crate::model::{DEFAULT_THINKING, ModelInfo, NO_THINKING};
use crate::protocol::acp::{
    self, SessionConfigOptionCategory as Category, SessionConfigSelectOption as Choice,
};

pub const APPROVAL: &str = "approval";
pub const MODEL: &str = "model";
pub const THINKING: &str = "thinking_level";
const SANDBOX: &str = "sandbox";

pub fn modes(session: &Session) -> acp::SessionModeState {
    let mode = |choice: Choice| {
        acp::SessionMode::new(choice.value.0, choice.name).description(choice.description)
    };
    acp::SessionModeState::new(
        id_of(&session.project.mode().approval),
        choices::<Approval>().into_iter().map(mode).collect(),
    )
}

pub fn all(session: &Session, discovered: &[ModelInfo]) -> Vec<acp::SessionConfigOption> {
    let mode = session.project.mode();
    let mut options = vec![
        acp::SessionConfigOption::select(
            APPROVAL,
            "Approval",
            id_of(&mode.approval),
            choices::<Approval>(),
        )
        .category(Category::Mode),
    ];
    if let Some(current) = current_model(session, discovered) {
        let groups = by_provider(usable_models(session, discovered));
        options.push(
            acp::SessionConfigOption::select(MODEL, "Model", current.id(), groups)
                .category(Category::Model),
        );
        if !current.thinking_levels.is_empty() {
            let levels = current.thinking_choices();
            let level = session
                .thinking_level()
                .filter(|level| levels.contains(&level.as_str()))
                .unwrap_or(DEFAULT_THINKING.into());
            let levels: Vec<_> = levels
                .iter()
                .map(|level| Choice::new(level.to_string(), format!("Thinking: {level}")))
                .collect();
            options.push(
                acp::SessionConfigOption::select(THINKING, "Thinking", level, levels)
                    .category(Category::ThoughtLevel),
            );
        }
    }
    let named = |choice: Choice| {
        Choice::new(choice.value.clone(), format!("Sandbox: {}", choice.value))
            .description(choice.description)
    };
    let sandboxes: Vec<_> = choices::<Sandbox>().into_iter().map(named).collect();
    options.push(acp::SessionConfigOption::select(
        SANDBOX,
        "Sandbox",
        id_of(&mode.sandbox),
        sandboxes,
    ));
    options
}

pub async fn set(session: &Session, option: &str, value: &str) -> Result<()> {
    let invalid = |error: anyhow::Error| Invalid(format!("{error:#}"));
    match option {
        APPROVAL => session.project.set_approval(parse(value)?),
        SANDBOX => session.project.set_sandbox(parse(value)?),
        MODEL => {
            // A trusted project may define the model.
            session.project.setup().await?;
            let model = session.choose(Some(value), None).await.map_err(invalid)?;
            prefer(session, keys::MODEL, &model.info.id());
        }
        THINKING => {
            let levels = [&[DEFAULT_THINKING, NO_THINKING, "none"][..], &THINKING_LEVELS].concat();
            ensure!(
                levels.contains(&value),
                Invalid(format!("the thinking levels are {}", levels.join(", ")))
            );
            session.choose(None, Some(value)).await.map_err(invalid)?;
            prefer(session, keys::THINKING, value);
        }
        _ => bail!(Invalid(format!("there is no option {:?}", text::one_line(option, 80)))),
    }
    session.frontend.live(Live::OptionsChanged);
    Ok(())
}

pub fn current_model(session: &Session, discovered: &[ModelInfo]) -> Option<ModelInfo> {
    let described = || session.project.models().describe(&session.model_id()?).ok();
    session
        .ready_model()
        .map(|model| model.info.clone())
        .or_else(described)
        .or_else(|| discovered.first().cloned())
}

/// The current model is always among them.
pub fn usable_models(session: &Session, discovered: &[ModelInfo]) -> Vec<ModelInfo> {
    let mut models = session.project.models().usable();
    for model in discovered.iter().cloned().chain(current_model(session, discovered)) {
        if !models
            .iter()
            .any(|listed| listed.provider == model.provider && listed.name == model.name)
        {
            models.push(model);
        }
    }
    models
}

/// A choice that depends on this run's address or server would not work in the next.
fn prefer(session: &Session, key: &str, value: &str) {
    let config = session.project.config();
    let is_one_off = session.project.is_unattended()
        || config.settings.provider_url.is_some()
        || config.settings.local.is_some();
    if !is_one_off && let Err(error) = config::save_preference(&config.env, key, value) {
        session.warn(&format!("This choice holds for this session only: {error:#}"));
    }
}

fn by_provider(models: Vec<ModelInfo>) -> Vec<acp::SessionConfigSelectGroup> {
    let mut groups: Vec<acp::SessionConfigSelectGroup> = Vec::new();
    for model in models {
        let choice = Choice::new(model.id(), model.label);
        match groups.iter_mut().rfind(|group| group.name == model.provider) {
            Some(group) => group.options.push(choice),
            None => groups.push(acp::SessionConfigSelectGroup::new(
                model.provider.clone(),
                model.provider,
                vec![choice],
            )),
        }
    }
    groups
}

pub fn id_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

fn choices<T: ValueEnum>() -> Vec<Choice> {
    let values = T::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    let choices = values.map(|value| {
        let mut name = value.get_name().replace('_', " ");
        name.get_mut(..1).map(str::make_ascii_uppercase);
        Choice::new(value.get_name().to_owned(), name)
            .description(value.get_help().map(ToString::to_string))
    });
    choices.collect()
}

fn parse<T: ValueEnum>(value: &str) -> Result<T, Invalid> {
    T::from_str(value, true).map_err(|_| {
        let known: Vec<_> = T::value_variants().iter().map(id_of).collect();
        Invalid(format!("{:?} is not one of {}", text::one_line(value, 80), known.join(", ")))
    })
}
