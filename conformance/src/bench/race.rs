//! Agents side by side.

use std::io::Write;
use std::time::Instant;
use std::{fs, iter};

use anyhow::Result;

use super::contestants::Contestant;
use super::inputs::Tree;
use super::rig::{History, Rig};
use super::scenarios::{SCENARIOS, Scenario, Trial};
use super::table::{Results, number, write_table};
use super::{Options, floor};

/// What one agent keeps from run to run.
pub struct Lane {
    pub contestant: Contestant,
    pub rig: Rig,
    pub history: Option<History>,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<bool> {
    let scenarios = options.choose(SCENARIOS, |scenario| scenario.name)?;
    let lanes = Contestant::all(options)?.into_iter().map(|it| Lane::open(it, options));
    let mut lanes = lanes.collect::<Result<Vec<_>>>()?;
    let tree = scenarios.iter().find(|scenario| scenario.name == "search");
    let tree = tree.map(|it| Tree::grow(options.size(it.size), &mut options.words("tree", 0)));
    let tree = tree.transpose()?;

    let mut results = Results::default();
    // Agents take turns at each scenario, so that a slow minute falls on all alike.
    for run in 1..=options.runs {
        for &Scenario { name, size, measure, .. } in scenarios.iter().copied() {
            let (start, size, tree) = (Instant::now(), options.size(size), tree.as_ref());
            for (column, lane) in lanes.iter_mut().enumerate() {
                lane.empty_project()?;
                let outcome = measure(Trial { lane, tree, size, words: options.words(name, run) });
                results.add(name, column, &lane.contestant.name, outcome);
            }
            results.add(name, lanes.len(), "the floor", floor::measure(name, size, tree, options));
            eprintln!("run {run}: {name} took {:.1?}", start.elapsed());
        }
    }

    let names = lanes.iter().map(|lane| lane.contestant.name.clone());
    let ratio = format!("Best peer ÷ {}", lanes[0].contestant.name);
    let heading = iter::once("Measure".into()).chain(names).chain(["Floor".into(), ratio]);
    let rows = scenarios.iter().flat_map(|it| rows(it, &results, lanes.len(), options));
    write_table(out, &iter::once(heading.collect()).chain(rows).collect::<Vec<_>>())?;
    results.write_failures(out)?;
    Ok(scenarios.iter().all(|scenario| !results.has_failed(scenario.name, 0)))
}

impl Lane {
    fn open(contestant: Contestant, options: &Options) -> Result<Self> {
        let rig = Rig::new(&contestant.agent)?;
        // This gets a first run's set-up over with. What fails here fails in the scenarios too.
        let _ = rig.history(1, &mut options.words("first run", 0));
        Ok(Self { contestant, rig, history: None })
    }

    /// Some agents list the project's files in each request.
    fn empty_project(&self) -> Result<()> {
        fs::remove_dir_all(&self.rig.stage.project)?;
        Ok(fs::create_dir(&self.rig.stage.project)?)
    }
}

fn rows(
    scenario: &Scenario,
    results: &Results,
    agents: usize,
    options: &Options,
) -> Vec<Vec<String>> {
    let (name, size) = (scenario.name, number(options.size(scenario.size) as f64));
    let row = |(figure, label): (usize, &&str)| {
        let peers = (1..agents).filter_map(|column| results.median(name, column, figure));
        let own = results.median(name, 0, figure);
        let own = own.filter(|own| *own > 0.0 && !results.has_failed(name, 0));
        let ratio = peers.reduce(f64::min).zip(own).map(|(best, own)| number(best / own) + "×");
        let cells = (0..=agents).map(|column| results.cell(name, column, figure));
        let ratio = ratio.unwrap_or("–".into());
        iter::once(label.replace("{n}", &size)).chain(cells).chain([ratio]).collect()
    };
    scenario.figures.iter().enumerate().map(row).collect()
}
