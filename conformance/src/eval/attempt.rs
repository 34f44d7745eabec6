//! One agent's go at one task, in a fresh home and project.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tempfile::TempDir;

use super::meter::Meter;
use super::results::Record;
use super::{Options, Task};
use crate::{Agent, Driver, Stage, stage};

/// Fails if the model could not be asked, which says nothing about the agent.
pub fn run(agent: &Agent, task: &Task, scratch: &Path, options: &Options) -> Result<Record> {
    let _folders = (fresh_folder(scratch, "home")?, fresh_folder(scratch, "project")?);
    let meter = Meter::start(options)?;
    let timeout = Duration::from_secs(options.timeout.into());
    let agent = agent.clone().unattended().with_timeout(timeout);
    let stage = Stage::at(scratch, &agent, meter.endpoint())?;
    task.lay_out(&stage.project)?;

    let mut driver = Driver::start(&stage)?;
    let session = driver.open()?;
    let began = Instant::now();
    let prompt = driver.begin(&session, &task.prompt);
    let ending = driver.wait_for("the end of the turn", |driver| {
        let response = driver.transcript.responses().find(|frame| frame["id"] == prompt);
        meter.reason_to_stop().or_else(|| response.map(stop_reason))
    });
    let ending = ending.unwrap_or_else(|error| error.to_string());
    let seconds = began.elapsed().as_secs_f64();
    drop(driver);

    let reading = meter.finish();
    if let Some(folder) = &options.transcripts {
        let path = folder.join(format!("{}.json", task.name));
        stage::write(&path, serde_json::to_string_pretty(&reading.exchanges)?)?;
    }
    if let Some(fault) = reading.fault {
        bail!("{fault}");
    } else if reading.exchanges.is_empty() {
        bail!("the agent asked the model nothing, so check its profile; it ended with {ending:?}");
    }
    let usages = || reading.exchanges.iter().map(|exchange| exchange.usage);
    Ok(Record {
        label: options.label.clone(),
        set: task.set.into(),
        task: task.name.clone(),
        passed: task.is_done(&stage.project)?,
        ending,
        seconds,
        requests: reading.exchanges.len(),
        uncounted: usages().filter(Option::is_none).count(),
        tokens: usages().flatten().sum(),
    })
}

/// It is deleted when dropped, so one that is already there is refused.
fn fresh_folder(scratch: &Path, name: &str) -> Result<TempDir> {
    let made = fs::create_dir_all(scratch)
        .and_then(|()| tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir_in(scratch));
    made.with_context(|| {
        format!(
            "cannot make {}; if an earlier run left it, delete it",
            scratch.join(name).display()
        )
    })
}

fn stop_reason(response: &Value) -> String {
    let reason = response["result"]["stopReason"].as_str();
    reason.or(response["error"]["message"].as_str()).unwrap_or_default().into()
}
