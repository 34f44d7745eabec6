//! `activate_skill`: gives the model a skill's instructions.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Skill;
use crate::base::text;
use crate::journal::{Card, Kind};
use crate::model::ToolSpec;
use crate::policy::Access;
use crate::tool_registry::ACTIVATE_SKILL;
use crate::tools::{self, Call, Context, Output, Tool};

/// Holds the skills that the model can see.
pub struct ActivateSkill(pub Arc<[Skill]>);

#[derive(Serialize, Deserialize, JsonSchema)]
struct Arguments {
    #[serde(alias = "skill", alias = "skill_name")]
    name: String,
}

impl Tool for ActivateSkill {
    fn name(&self) -> &str {
        ACTIVATE_SKILL
    }

    fn spec(&self) -> ToolSpec {
        tools::spec::<Arguments>(self.name(), "Load the instructions of an available skill.")
    }

    fn normalize(&self, arguments: Value) -> Value {
        tools::canonical::<Arguments>(arguments)
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        let Arguments { name } = tools::parse(arguments)?;
        let skill = self.0.iter().find(|skill| skill.name == name).ok_or_else(|| {
            match text::nearest(&name, self.0.iter().map(|skill| skill.name.as_str())) {
                Some(nearest) => anyhow!("There is no skill `{name}`. Did you mean `{nearest}`?"),
                None => anyhow!("There is no skill `{name}`. Use a name from <available_skills>."),
            }
        })?;
        Ok(Box::new(skill.clone()))
    }
}

#[async_trait]
impl Call for Skill {
    fn card(&self) -> Card {
        Card::new(Kind::Read, format!("Activate skill {}", text::code_span(&self.name)))
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::Session]
    }

    async fn run(self: Box<Self>, _: &Context) -> Result<Output> {
        let content = tokio::task::spawn_blocking(move || self.content()).await??;
        Ok(Output::text(content).showing(Vec::new()))
    }
}
