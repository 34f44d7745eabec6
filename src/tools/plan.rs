//! `update_plan`: the model's list of steps, shown to the user.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::built_in::plain_call;
use super::{BuiltIn, Call, Context, Output};
use crate::journal::{Card, Event, Kind, Step};
use crate::policy::Access;
use crate::tool_registry;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UpdatePlan {
    #[serde(alias = "plan", alias = "steps", alias = "todos")]
    entries: Vec<Step>,
}

impl BuiltIn for UpdatePlan {
    const NAME: &str = tool_registry::UPDATE_PLAN;
    const DESCRIPTION: &str = "Show the user your whole plan for a task of several steps.";

    fn call(self, _: &Context) -> Result<Box<dyn Call>> {
        let card = Card::new(Kind::Think, "Update the plan");
        Ok(plain_call(card, Access::Session, async |context| {
            context.host.record(Event::Plan(self.entries))?;
            Ok(Output::text("Plan updated.").showing(Vec::new()))
        }))
    }
}
