//! Figures, their medians, and Markdown.

use std::collections::HashMap;
use std::io::{self, Write};

use anyhow::Result;

/// Each scenario's figures in each column, run after run.
#[derive(Default)]
pub struct Results {
    runs: HashMap<(String, usize), Vec<Option<Vec<f64>>>>,
    failures: Vec<String>,
}

impl Results {
    /// `who` names the column.
    pub fn add(&mut self, scenario: &str, column: usize, who: &str, outcome: Result<Vec<f64>>) {
        if let Err(error) = &outcome {
            let failure =
                format!("- {} failed {scenario}: `{}`", plain(who), plain(&format!("{error:#}")));
            eprintln!("{failure}");
            if !self.failures.contains(&failure) {
                self.failures.push(failure);
            }
        }
        self.runs.entry((scenario.into(), column)).or_default().push(outcome.ok());
    }

    pub fn has_failed(&self, scenario: &str, column: usize) -> bool {
        self.runs.get(&(scenario.into(), column)).is_some_and(|runs| runs.contains(&None))
    }

    pub fn is_clean(&self) -> bool {
        self.failures.is_empty()
    }

    /// Of the runs that passed.
    pub fn median(&self, scenario: &str, column: usize, figure: usize) -> Option<f64> {
        let runs = self.runs.get(&(scenario.into(), column))?;
        median(runs.iter().flatten().filter_map(|figures| figures.get(figure).copied()).collect())
    }

    pub fn cell(&self, scenario: &str, column: usize, figure: usize) -> String {
        match (self.median(scenario, column, figure), self.has_failed(scenario, column)) {
            (Some(value), false) => number(value),
            (Some(value), true) => format!("{} (failed at times)", number(value)),
            (None, true) => "failed".into(),
            (None, false) => "–".into(),
        }
    }

    pub fn write_failures(&self, out: &mut impl Write) -> io::Result<()> {
        self.failures.iter().try_for_each(|failure| writeln!(out, "{failure}"))
    }
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let (low, high) = (values.len().checked_sub(1)? / 2, values.len() / 2);
    Some(values[low].midpoint(values[high]))
}

/// Two significant digits, or all the whole ones.
pub fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { 1.0 - value.log10().floor() };
    if decimals > 0.0 {
        return format!("{value:.*}", decimals as usize);
    }
    let digits = format!("{value:.0}");
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// The first row is the heading, and the first column the only one of words.
pub fn write_table(out: &mut impl Write, rows: &[Vec<String>]) -> io::Result<()> {
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().map(|cell| plain(cell)).collect();
        writeln!(out, "| {} |", cells.join(" | "))?;
        if index == 0 {
            writeln!(out, "|---|{}", "--:|".repeat(row.len() - 1))?;
        }
    }
    writeln!(out)
}

/// What an agent or a file name says must not drive the terminal, or break the Markdown.
fn plain(text: &str) -> String {
    let tame = |c: char| if c.is_control() || "`|".contains(c) { ' ' } else { c };
    text.chars().map(tame).take(400).collect()
}
