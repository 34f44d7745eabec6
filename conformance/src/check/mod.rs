//! Verdicts on an agent, one for each requirement of ACP v1.

mod connection;
mod probe;
mod schema;
mod script;
mod sessions;
mod traffic;
mod turns;

use std::fmt;

use anyhow::Result;

use probe::Probe;
pub use schema::Schema;
pub use script::Script;

use crate::{Agent, Transcript, items};

pub struct Requirement {
    pub name: &'static str,
    pub level: Level,
    /// A page of the specification, and a heading on it.
    pub place: &'static str,
    pub text: &'static str,
    test: Test,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Must,
    /// Recommended, or described without a MUST.
    Should,
}

enum Test {
    /// Drives an agent process of its own.
    Scenario(fn(&mut Probe) -> Result<()>),
    /// Holds for all that the agent sent, in every scenario.
    Traffic(fn(&Transcript) -> Result<()>),
    Schema,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Fail(String),
    Skip(String),
}

/// The error with which a test says that it does not apply.
#[derive(Debug)]
struct Skip(String);

impl fmt::Display for Skip {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl From<Result<()>> for Verdict {
    fn from(outcome: Result<()>) -> Self {
        match outcome {
            Ok(()) => Self::Pass,
            Err(error) if error.is::<Skip>() => Self::Skip(error.to_string()),
            Err(error) => Self::Fail(format!("{error:#}")),
        }
    }
}

/// Scenarios come first, since the rest judge their traffic.
pub fn requirements() -> impl Iterator<Item = &'static Requirement> {
    [connection::REQUIREMENTS, sessions::REQUIREMENTS, turns::REQUIREMENTS, traffic::REQUIREMENTS]
        .into_iter()
        .flatten()
}

/// Checks the requirements named in `only`, or all if it is empty, as the iterator advances. An
/// error means that the agent could not be started.
pub fn run<'a>(
    agent: &'a Agent,
    schema: Option<&'a Schema>,
    only: &'a [String],
) -> impl Iterator<Item = Result<(&'static Requirement, Verdict)>> {
    let mut run = Run { agent, schema, transcripts: Vec::new(), tour: None };
    requirements()
        .filter(move |it| only.is_empty() || only.iter().any(|name| name == it.name))
        .map(move |requirement| Ok((requirement, run.judge(&requirement.test)?)))
}

struct Run<'a> {
    agent: &'a Agent,
    schema: Option<&'a Schema>,
    transcripts: Vec<Transcript>,
    /// How the turns went that give the rules on traffic something to judge.
    tour: Option<Result<()>>,
}

impl Run<'_> {
    fn judge(&mut self, test: &Test) -> Result<Verdict> {
        match (test, self.schema) {
            (Test::Scenario(scenario), _) => Ok(self.play(*scenario)?.into()),
            (Test::Traffic(rule), _) => self.inspect(rule),
            (Test::Schema, Some(schema)) => self.inspect(|transcript| schema.validate(transcript)),
            (Test::Schema, None) => Ok(Verdict::Skip("needs --schema FILE".into())),
        }
    }

    fn play(&mut self, scenario: fn(&mut Probe) -> Result<()>) -> Result<Result<()>> {
        let mut probe = Probe::start(self.agent)?;
        let outcome = scenario(&mut probe);
        self.transcripts.push(std::mem::take(&mut probe.transcript));
        Ok(outcome)
    }

    fn inspect(&mut self, rule: impl Fn(&Transcript) -> Result<()>) -> Result<Verdict> {
        if self.tour.is_none() {
            self.tour = Some(self.play(turns::use_tools)?.and(self.play(turns::use_editor)?));
        }
        Ok(match (self.transcripts.iter().try_for_each(rule), &self.tour) {
            (Ok(()), Some(Err(error))) => Verdict::Skip(format!("too little traffic: {error:#}")),
            (outcome, _) => outcome.into(),
        })
    }
}
