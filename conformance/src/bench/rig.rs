//! An agent's home, project and model, and the checked turns that scenarios are made of.

use std::cell::Cell;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::inputs::Words;
use super::link::{AGENT_TEXT, Link};
use super::time;
use crate::agent::{Call, Tools};
use crate::model::rapid::{Heard, RapidModel};
use crate::{Agent, Endpoint, Reply, Stage};

pub struct Rig {
    pub stage: Stage,
    pub model: RapidModel,
    calls_made: Cell<usize>,
}

/// A call of the model's, and the texts that the next request must hold.
pub struct Step {
    pub call: Call,
    pub expected: Vec<String>,
}

/// What the user and the model say in a turn.
pub struct Plan {
    pub prompt: String,
    pub steps: Vec<Step>,
    pub deltas: Vec<String>,
}

pub struct Turn {
    pub milliseconds: f64,
    pub requests: Vec<Heard>,
}

/// A stored session.
pub struct History {
    pub session: String,
    pub turns: Vec<Plan>,
}

impl Plan {
    pub fn short(words: &mut Words) -> Self {
        Self::saying(5, words)
    }

    pub fn saying(deltas: usize, words: &mut Words) -> Self {
        Self { prompt: words.prompt(8), steps: Vec::new(), deltas: words.deltas(deltas) }
    }

    pub fn taking(steps: impl Into<Vec<Step>>, words: &mut Words) -> Self {
        Self { steps: steps.into(), ..Self::short(words) }
    }

    pub fn last_word(&self) -> &str {
        self.deltas.last().map_or("", String::as_str)
    }
}

impl Rig {
    pub fn new(agent: &Agent) -> Result<Self> {
        let model = RapidModel::start()?;
        let stage = Stage::new(agent, Endpoint::scripted(model.address))?;
        fs::create_dir(stage.home.join("tmp"))?;
        Ok(Self { stage, model, calls_made: Cell::new(0) })
    }

    pub fn tools(&self) -> Result<&Tools> {
        self.stage.agent.profile.tools.as_ref().context("its profile has no tools")
    }

    pub fn command(&self) -> Command {
        let mut command = self.stage.command();
        command.current_dir(&self.stage.project).env("TMPDIR", self.stage.home.join("tmp"));
        command.envs([("SHELL", "/bin/bash"), ("LANG", "C.UTF-8"), ("DO_NOT_TRACK", "1")]);
        command
    }

    /// A session that has had a turn, in a new process that has gone quiet.
    pub fn warm(&self, command: Command, words: &mut Words) -> Result<(Link, String)> {
        let mut link = Link::start(command)?;
        let session = link.new_session()?;
        self.turn(&mut link, &session, &Plan::short(words))?;
        link.settle()?;
        Ok((link, session))
    }

    pub fn turn(&self, link: &mut Link, session: &str, plan: &Plan) -> Result<Turn> {
        self.cue(plan);
        let milliseconds = time(|| {
            link.begin(session, &plan.prompt)?;
            link.finish("end_turn")
        })?;
        Ok(Turn { milliseconds, requests: self.check(plan, &link.text(AGENT_TEXT))? })
    }

    /// Stores a session of this many turns, each of about 500 bytes.
    pub fn history(&self, count: usize, words: &mut Words) -> Result<History> {
        let mut link = Link::start(self.command())?;
        let session = link.new_session()?;
        let mut turns = Vec::new();
        for _ in 0..count {
            let mut plan = Plan::saying(1, words);
            plan.deltas.splice(..0, (0..7).map(|_| words.lines(1)));
            self.turn(&mut link, &session, &plan)?;
            turns.push(plan);
        }
        link.settle()?;
        link.process.hang_up()?;
        Ok(History { session, turns })
    }

    /// Gives the model its part.
    pub fn cue(&self, plan: &Plan) {
        let calls = plan.steps.iter().map(|step| self.reply(&step.call));
        self.model.say(calls.chain([Reply::chunks(&plan.deltas)]));
    }

    pub fn reply(&self, call: &Call) -> Reply {
        Reply::numbered_call(self.calls_made.replace(self.calls_made.get() + 1), call)
    }

    /// The turn's requests, if they hold each result and the user was shown the reply once.
    pub fn check(&self, plan: &Plan, shown: &str) -> Result<Vec<Heard>> {
        let reply = plan.deltas.concat();
        let start: String = shown.chars().take(100).collect();
        ensure!(shown.matches(&reply).count() == 1, "it did not relay the reply once: {start}");
        self.check_requests(plan)
    }

    pub fn check_requests(&self, plan: &Plan) -> Result<Vec<Heard>> {
        let (requests, due) = (self.model.take_heard(), plan.steps.len() + 1);
        ensure!(requests.len() == due, "it made {} requests, not {due}", requests.len());
        ensure!(requests[0].holds(&plan.prompt), "the model was not sent the prompt");
        for (step, heard) in plan.steps.iter().zip(&requests[1..]) {
            ensure!(
                step.expected.iter().all(|text| heard.holds(text)),
                "the result of {} is wrong: {}",
                step.call.tool,
                heard.request.parse().messages().last().cloned().unwrap_or_default()
            );
        }
        Ok(requests)
    }
}
