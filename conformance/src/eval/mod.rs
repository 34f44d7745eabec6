//! Does an agent get the job done? It is given small tasks on a real model, and a command judges each.

mod attempt;
mod meter;
mod results;
mod task;
mod usage;

use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use reqwest::Url;
use serde_json::{Map, Value};

use results::Results;
pub use task::Task;

use crate::Agent;

#[derive(Args, Clone)]
pub struct Options {
    /// The model server, with its /v1. Its key, if it needs one, is read from EVAL_API_KEY
    #[arg(long)]
    url: Url,
    /// The model's name on that server [default: the profile's]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The agent's name in the table
    #[arg(long, value_name = "NAME")]
    label: String,
    /// Results are added to this file, and a task that it holds for this label is not run again
    #[arg(long, value_name = "FILE", default_value = "eval.jsonl")]
    results: PathBuf,
    /// Run only these tasks, or the set "tuning" or "unseen"
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// The most model requests that offer tools, for each task
    #[arg(long, value_name = "COUNT", default_value = "20")]
    max_steps: NonZeroU32,
    /// The most output tokens for each request
    #[arg(long, value_name = "COUNT", default_value = "8192")]
    max_output: NonZeroU32,
    /// Fields to set in every request, such as {"temperature": 0}
    #[arg(long, value_name = "JSON", default_value = "{}")]
    fields: Map<String, Value>,
    /// How long a task may take
    #[arg(long, value_name = "SECONDS", default_value_t = 1800)]
    timeout: u16,
    /// Make each task's home and project here, so that prompts stay cached from run to run
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
    /// Keep each task's model requests and replies here
    #[arg(long, value_name = "FOLDER")]
    transcripts: Option<PathBuf>,
}

/// Runs the tasks that have no result yet, and then prints the table of all results.
pub fn run(agent: &Agent, options: &Options, out: &mut impl Write) -> Result<()> {
    let tasks = chosen(&options.only)?;
    let mut results = Results::open(&options.results)?;
    let temporary = tempfile::TempDir::with_prefix("conformance-")?;
    let scratch = options.scratch.as_deref().unwrap_or(temporary.path());
    for task in &tasks {
        if !results.has(&options.label, &task.name) {
            let record = attempt::run(agent, task, scratch, options)?;
            results.add(&record)?;
            writeln!(out, "{record}")?;
        }
    }
    Ok(write!(out, "\n{}", results.table())?)
}

fn chosen(names: &[String]) -> Result<Vec<Task>> {
    let mut tasks = Task::all()?;
    let is_named = |task: &Task, name: &String| task.name == *name || task.set == name;
    for name in names {
        let known: Vec<_> = tasks.iter().map(|task| task.name.as_str()).collect();
        ensure!(
            tasks.iter().any(|task| is_named(task, name)),
            "there is no task {name:?}; choose tuning, unseen, or from {}",
            known.join(", ")
        );
    }
    tasks.retain(|task| names.is_empty() || names.iter().any(|name| is_named(task, name)));
    Ok(tasks)
}
