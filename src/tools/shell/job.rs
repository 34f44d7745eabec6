//! `job`: reads or stops a background command.

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::with_notes;
use crate::journal::{Card, Kind};
use crate::policy::Access;
use crate::tool_registry;
use crate::tools::built_in::plain_call;
use crate::tools::{BuiltIn, Call, Context, Output};
use crate::workspace::process::Jobs;

/// Waiting a little for output spares the model a run of empty calls.
const OUTPUT_WAIT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Job {
    #[serde(alias = "job", alias = "job_id")]
    id: usize,
    #[serde(alias = "kill")]
    stop: Option<bool>,
}

impl BuiltIn for Job {
    const NAME: &str = tool_registry::JOB;
    const DESCRIPTION: &str = "Get a background job's new output, or stop it.";

    fn call(self, _: &Context) -> Result<Box<dyn Call>> {
        let verb = if self.stop == Some(true) { "Stop" } else { "Check on" };
        let card = Card::new(Kind::Other, format!("{verb} job {}", self.id));
        Ok(plain_call(card, Access::Session, |context| self.run(context)))
    }
}

impl Job {
    async fn run(self, context: Context) -> Result<Output> {
        let job = context.processes.jobs().get(self.id)?;
        if self.stop == Some(true) && !job.is_finished() {
            job.stop();
            job.finished().await;
        } else {
            let _ = timeout(OUTPUT_WAIT, job.wait_for_output()).await;
        }
        let (output, mut notes) = job.take_output();
        let nothing_new = match (output.is_empty(), job.is_finished()) {
            (false, _) => String::new(),
            (true, true) => " No new output.".into(),
            // The time also tells waiting apart from a model that repeats itself.
            (true, false) => format!(" No new output, {} s after it started.", job.age().as_secs()),
        };
        notes.insert(0, format!("{}.{nothing_new}", Jobs::status(self.id, &job)));
        Ok(Output::text(with_notes(output, &notes)))
    }
}
