//! What a user can choose for a session: its mode, its model, and how hard the model thinks.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::agent::Agent;
use super::{Invalid, LiveUpdate};
use crate::config::{self, Approval, Sandbox};
use crate::journal::Property;
use crate::model::providers::THINKING_LEVELS;
use crate::model::{DEFAULT_THINKING, Model, ModelInfo, NO_THINKING};
use crate::policy::Mode;

pub enum Choice {
    Approval(Approval),
    Sandbox(Sandbox),
    Model(String),
    ThinkingLevel(String),
}

/// What is chosen now, and what could be.
#[derive(PartialEq)]
pub struct Options {
    pub mode: Mode,
    /// Absent while no model is connected.
    pub model: Option<ModelOptions>,
}

#[derive(PartialEq)]
pub struct ModelOptions {
    pub current: ModelInfo,
    pub thinking_level: Option<String>,
    pub usable: Vec<ModelInfo>,
}

impl Options {
    pub(super) fn of(agent: &Agent) -> Self {
        let model = agent.model.info().map(|current| ModelOptions {
            current,
            thinking_level: agent.model.thinking_level(),
            usable: agent.model.usable(),
        });
        Self { mode: agent.project.mode(), model }
    }
}

impl Choice {
    pub(super) async fn apply(self, agent: &Agent) -> Result<()> {
        match self {
            Self::Approval(mode) => agent.project.change_mode(Property::Approval(mode)),
            Self::Sandbox(mode) => agent.project.change_mode(Property::Sandbox(mode)),
            Self::Model(id) => {
                // A trusted project may define the model.
                agent.project.setup().await?;
                let model = choose(agent, Some(&id), None).await?;
                save_preference(agent, &model, "model", &model.info.id());
            }
            Self::ThinkingLevel(level) => {
                let levels =
                    [&[DEFAULT_THINKING, NO_THINKING, "none"][..], &THINKING_LEVELS].concat();
                ensure!(
                    levels.contains(&level.as_str()),
                    Invalid(format!("the thinking levels are {}", levels.join(", ")))
                );
                let model = choose(agent, None, Some(&level)).await?;
                save_preference(agent, &model, "thinking-level", &level);
            }
        }
        Ok(())
    }
}

async fn choose(agent: &Agent, id: Option<&str>, level: Option<&str>) -> Result<Arc<Model>> {
    let model = agent.model.choose(id, level).await.map_err(|it| Invalid(format!("{it:#}")))?;
    agent.conversation.frontend.update(LiveUpdate::OptionsChanged);
    Ok(model)
}

/// Saves a choice for later sessions, unless it depends on an address or a server that they lack.
fn save_preference(agent: &Agent, model: &Model, key: &str, value: &str) {
    let config = agent.project.config();
    let is_for_this_run = agent.project.is_unattended()
        || config.settings.local.is_some()
        || config.has_temporary_address()
        || config.for_model(&model.info.id()).url_from_project;
    if !is_for_this_run && let Err(error) = config::save_preference(&config.env, key, value) {
        agent.conversation.warn(&format!("This choice holds for this session only: {error:#}"));
    }
}
