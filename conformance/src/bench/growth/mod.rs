//! How kit's time and memory grow with the job, on each wire and through each front end.

mod cases;
mod fronts;

use std::io::Write;
use std::time::Instant;
use std::{fs, iter, path};

use anyhow::{Context, Result, ensure};

use super::contestants::Contestant;
use super::inputs::Words;
use super::rig::{Plan, Rig};
use super::table::{Results, number, write_table};
use super::{Options, milliseconds_since};
use cases::{CASES, Case, FILE, Job, Work};
use fronts::{Door, Front, Route};

const FACTOR: usize = 10;
const FIGURES: [&str; 3] = ["Time (ms)", "CPU time (ms)", "Peak memory (MB)"];
const WIRES: [(&str, &str); 5] = [
    ("chat", "/chat/completions"),
    ("responses", "/responses"),
    ("anthropic", "/messages"),
    ("gemini", ":streamGenerateContent"),
    ("ollama", "/api/chat"),
];

pub fn run(options: &Options, out: &mut impl Write) -> Result<bool> {
    let cases = options.choose(CASES, |case| case.name)?;
    let mut agent = Contestant::named("kit", options)?.agent;
    let roomy = r#"{"custom": {"limit": {"context": 10000000}}}"#;
    // The longest session must not be compacted, and the daemon must look for no relay.
    let settings = [("KIT_CUSTOM_MODELS", roomy), ("KIT_RELAY", "none")];
    agent.profile.env.extend(settings.map(|(name, value)| (name.into(), value.into())));
    let routes = routes(options)?;

    let mut results = Results::default();
    for case in &cases {
        let start = Instant::now();
        for (key, size) in sizes(case, options) {
            let (rig, mut words) = (Rig::new(&agent)?, options.words(&key, 0));
            let job = (case.prepare)(&rig, size, &mut words);
            let mut job = job.with_context(|| format!("cannot prepare {key}"))?;
            for _ in 0..options.runs {
                for (column, route) in routes.iter().enumerate() {
                    if job.work.suits(route) {
                        job.work.renew(&mut words);
                        let outcome = measure(&rig, route, &job, &mut words);
                        results.add(&key, column, &route.name, outcome);
                    }
                }
            }
        }
        eprintln!("{} took {:.1?}", case.name, start.elapsed());
    }

    for (figure, title) in FIGURES.into_iter().enumerate() {
        let heading = iter::once(title.into()).chain(routes.iter().map(|it| it.name.clone()));
        let rows = cases.iter().map(|case| row(case, figure, routes.len(), &results, options));
        write_table(out, &iter::once(heading.collect()).chain(rows).collect::<Vec<_>>())?;
    }
    results.write_failures(out)?;
    Ok(results.is_clean())
}

/// Every wire through ACP, and the first through the other front ends.
fn routes(options: &Options) -> Result<Vec<Route>> {
    let sdk = options.sdk.as_ref().map(path::absolute).transpose()?;
    let others = [("One-shot", Door::OneShot), ("TUI", Door::Tui), ("Daemon", Door::Daemon)];
    let others = others.into_iter().chain(sdk.map(|program| ("SDK", Door::Sdk(program))));
    let others = others.map(|(name, door)| Route { name: name.into(), wire: WIRES[0], door });
    let wires = WIRES.map(|wire| Route { name: format!("ACP, {}", wire.0), wire, door: Door::Acp });
    Ok(wires.into_iter().chain(others).collect())
}

/// Each size, after the key to its results.
fn sizes(case: &Case, options: &Options) -> [(String, usize); 2] {
    let small = options.size(case.size);
    [small, small * FACTOR].map(|size| (format!("{} at {size}", case.name), size))
}

fn row(
    case: &Case,
    figure: usize,
    columns: usize,
    results: &Results,
    options: &Options,
) -> Vec<String> {
    let sizes = sizes(case, options);
    let label = sizes.each_ref().map(|(_, size)| number(*size as f64)).join(" → ");
    let cells = (0..columns).map(|column| {
        let [small, large] = sizes.each_ref().map(|(key, _)| results.cell(key, column, figure));
        if small == "–" { small } else { format!("{small} → {large}") }
    });
    iter::once(case.label.replace("{n}", &label)).chain(cells).collect()
}

/// One of each of [`FIGURES`].
fn measure(rig: &Rig, route: &Route, job: &Job, words: &mut Words) -> Result<Vec<f64>> {
    let file = rig.stage.project.join(FILE);
    match job.change.as_ref().map(|change| &change.before) {
        Some(Some(text)) => fs::write(&file, text)?,
        Some(None) if file.exists() => fs::remove_file(&file)?,
        _ => {}
    }
    let mut front = Front::new(rig, route, job.session.as_deref())?;
    if !matches!(job.work, Work::Start(_)) {
        front.open()?;
        let warm_up = Plan::short(words);
        rig.cue(&warm_up);
        front.turn(&warm_up)?;
        front.settle()?;
    }
    if let Some(plan) = job.work.plan() {
        rig.cue(plan);
    }

    let (before, start) = (front.usage(), Instant::now());
    match &job.work {
        Work::Turn(plan) => front.turn(plan)?,
        Work::Start(plan) => front.open().and_then(|()| front.turn(plan))?,
        Work::List { title } => front.list(title)?,
        Work::Complete { typed, offered } => front.complete(typed, offered)?,
    }
    let (took, after) = (milliseconds_since(start), front.usage());

    if let Some(plan) = job.work.plan() {
        let requests = rig.check_requests(plan)?;
        ensure!(requests[0].request.path.contains(route.wire.1), "it took another wire");
        ensure!(job.sent.iter().all(|text| requests[0].holds(text)), "the request lacks a part");
        let media = requests.last().map(|heard| heard.request.parse().media().len());
        ensure!(media == Some(job.attachments), "the request lacks an attachment");
        // A terminal wraps and redraws lines, so only the order of the words is sure.
        let shown = front.shown();
        let mut words = plan.deltas.iter().map(|delta| delta.trim());
        let rest = words.try_fold(shown.as_str(), |rest, word| Some(rest.split_once(word)?.1));
        ensure!(rest.is_some(), "some of the reply was not shown");
    }
    if let Some(change) = &job.change {
        ensure!(fs::read_to_string(&file)? == change.after, "the file is not as it should be");
    }
    Ok(vec![took, after.cpu_ms - before.cpu_ms, after.peak_mb])
}
