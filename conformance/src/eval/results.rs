//! The results file, a line of JSON for each attempt, and the table that sums it up.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::task::SETS;
use super::usage::Usage;

const HEADER: &str = "\
| Agent | Tuning | Unseen | Requests | Input tokens | of which cached | Output tokens | Seconds |
|---|--:|--:|--:|--:|--:|--:|--:|
";

#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    pub label: String,
    pub set: String,
    pub task: String,
    pub passed: bool,
    /// The turn's stop reason, or what ended it instead.
    pub ending: String,
    pub seconds: f64,
    pub requests: usize,
    /// The requests for which the server reported no tokens.
    pub uncounted: usize,
    pub tokens: Usage,
}

impl fmt::Display for Record {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { task, requests, seconds, ending, .. } = self;
        let Usage { input, output, .. } = self.tokens;
        let mark = if self.passed { "pass" } else { "FAIL" };
        write!(out, "{mark}  {task:<16} {requests:>2} requests {input:>7} in {output:>5} out ")?;
        write!(out, "{seconds:>4.0} s  {ending:?}")
    }
}

pub struct Results {
    file: File,
    records: Vec<Record>,
}

impl Results {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            let mut file = File::options().read(true).append(true).create(true).open(path)?;
            let text = io::read_to_string(&file)?;
            let lines = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
            let records = lines.into_iter().collect::<Result<_, _>>()?;
            if !text.is_empty() && !text.ends_with('\n') {
                writeln!(file)?;
            }
            Ok(Self { file, records })
        };
        open().with_context(|| format!("cannot read the results in {}", path.display()))
    }

    pub fn has(&self, label: &str, task: &str) -> bool {
        self.records.iter().any(|record| record.label == label && record.task == task)
    }

    pub fn add(&mut self, record: &Record) -> Result<()> {
        self.records.push(record.clone());
        let line = serde_json::to_string(record)? + "\n";
        self.file.write_all(line.as_bytes()).context("cannot add to the results")
    }

    /// In Markdown, with a row for each label.
    pub fn table(&self) -> String {
        let mut by_label = BTreeMap::<_, Vec<_>>::new();
        for record in &self.records {
            by_label.entry(&record.label).or_default().push(record);
        }
        HEADER.to_owned() + &by_label.iter().map(|(label, all)| row(label, all)).collect::<String>()
    }
}

fn row(label: &str, records: &[&Record]) -> String {
    let [tuning, unseen] = SETS.map(|(set, _)| {
        let tried = records.iter().filter(|record| record.set == set);
        format!("{}/{}", tried.clone().filter(|record| record.passed).count(), tried.count())
    });
    let mut requests = records.iter().map(|record| record.requests).sum::<usize>().to_string();
    if let uncounted @ 1.. = records.iter().map(|record| record.uncounted).sum::<usize>() {
        requests += &format!(" ({uncounted} without a token count)");
    }
    let Usage { input, cached, output } = records.iter().map(|record| record.tokens).sum();
    let seconds: f64 = records.iter().map(|record| record.seconds).sum();
    let label = label.replace('|', "\\|").replace(char::is_control, " ");
    format!(
        "| {label} | {tuning} | {unseen} | {requests} | {input} | {cached} | {output} | {seconds:.0} |\n"
    )
}
