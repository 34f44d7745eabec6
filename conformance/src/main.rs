//! The command line.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Args, Parser};
use conformance::check::{self, Level, Schema, Script, Verdict};
use conformance::{Agent, Profile, eval, read_json};

/// Tests an agent against version 1 of the Agent Client Protocol
#[derive(Parser)]
enum Cli {
    /// Give a verdict on each requirement
    Check {
        /// Validate the agent's frames against this JSON Schema of ACP
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
        /// Check only these requirements
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        #[arg(value_parser = PossibleValuesParser::new(check::requirements().map(|it| it.name)))]
        only: Vec<String>,
        /// How long to wait for each thing that the agent owes
        #[arg(long, value_name = "SECONDS", default_value_t = 30)]
        timeout: u16,
        #[command(flatten)]
        launch: Launch,
    },
    /// Measure an agent's speed and size beside its peers'
    #[cfg(target_os = "linux")]
    Bench(conformance::bench::Options),
    /// Give the agent small coding tasks on a real model, and report passes, tokens and time
    Eval {
        #[command(flatten)]
        options: Box<eval::Options>,
        #[command(flatten)]
        launch: Launch,
    },
    /// Run a command, such as another client, with the scripted model in a scratch project
    Run(Launch),
}

#[derive(Args)]
struct Launch {
    /// How the agent finds the scripted model, and which tools to call [default: kit's]
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Launch {
    fn agent(self) -> Result<Agent> {
        let profile = self.profile.as_deref().map_or_else(|| Ok(Profile::kit()), read_json)?;
        Agent::new(self.command, profile)
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            let kind = error.downcast_ref().map(io::Error::kind);
            if kind != Some(io::ErrorKind::BrokenPipe) {
                eprintln!("conformance: {error:#}");
            }
            ExitCode::from(2)
        }
    }
}

fn run(cli: Cli) -> Result<bool> {
    match cli {
        Cli::Check { schema, only, timeout, launch } => {
            let schema = schema.map(|path| Schema::new(&read_json(&path)?)).transpose()?;
            let agent = launch.agent()?.with_timeout(Duration::from_secs(timeout.into()));
            report(&agent, schema.as_ref(), &only)
        }
        #[cfg(target_os = "linux")]
        Cli::Bench(options) => conformance::bench::run(&options, &mut io::stdout()),
        Cli::Eval { options, launch } => {
            eval::run(&launch.agent()?, &options, &mut io::stdout()).map(|()| true)
        }
        Cli::Run(launch) => {
            let script = Script::start(&launch.agent()?)?;
            let status = script.stage.command().current_dir(&script.stage.project).status();
            Ok(status.context("cannot start the command")?.success())
        }
    }
}

/// Prints each verdict as it comes. True unless a MUST is broken.
fn report(agent: &Agent, schema: Option<&Schema>, only: &[String]) -> Result<bool> {
    let mut out = io::stdout();
    let mut marks = Vec::new();
    for outcome in check::run(agent, schema, only) {
        let (requirement, verdict) = outcome?;
        let (mark, reason) = match verdict {
            Verdict::Pass => ("pass", None),
            Verdict::Skip(reason) => ("skip", Some(reason)),
            Verdict::Fail(reason) if requirement.level == Level::Must => ("FAIL", Some(reason)),
            Verdict::Fail(reason) => ("warn", Some(reason)),
        };
        let check::Requirement { name, text, place, .. } = requirement;
        writeln!(out, "{mark}  {name:<20} {text} [{place}]")?;
        if let Some(reason) = reason {
            // It may quote the agent, which must not drive the terminal.
            let reason: String = reason.replace(char::is_control, " ").chars().take(400).collect();
            writeln!(out, "      {reason}")?;
        }
        marks.push(mark);
    }
    let [passed, failed, warned, skipped] = ["pass", "FAIL", "warn", "skip"]
        .map(|wanted| marks.iter().filter(|mark| **mark == wanted).count());
    writeln!(out, "\n{passed} passed, {failed} failed, {warned} warned, {skipped} skipped")?;
    writeln!(out, "Places are under https://agentclientprotocol.com/protocol/v1/")?;
    Ok(failed == 0)
}
