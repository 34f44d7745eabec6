//! `update_plan`: the model's list of steps, shown to the user.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Call, Context, Output, Tool};
use crate::journal::{Card, Event, Kind, Step};
use crate::model::ToolSpec;
use crate::policy::Access;

pub struct UpdatePlan;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(alias = "plan", alias = "steps", alias = "todos")]
    entries: Vec<Step>,
}

impl Tool for UpdatePlan {
    fn name(&self) -> &str {
        "update_plan"
    }

    fn spec(&self) -> ToolSpec {
        super::spec::<Arguments>(
            self.name(),
            "Show the user your whole plan for a task of several steps.",
        )
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        Ok(Box::new(super::parse::<Arguments>(arguments)?))
    }
}

#[async_trait]
impl Call for Arguments {
    fn card(&self) -> Card {
        Card::new(Kind::Think, "Update the plan")
    }

    fn access(&self) -> Access {
        Access::Session
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        context.host.record(Event::Plan(self.entries))?;
        Ok(Output::text("Plan updated.").showing(Vec::new()))
    }
}
