//! The command line: one file per subcommand.

mod acp;
mod auth;
mod connect;
mod hooks;
mod interactive;
mod mcp;
mod models;
mod permissions;
mod prompt;
mod sessions;
mod settings;
mod skill;
mod trust;
mod update_models;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::base::Environment;
use crate::config::Settings;
use crate::headless::say;
use crate::protocol::Launch;
use crate::workspace::process;

const WRONG_USAGE: u8 = 64;

/// A small, fast coding agent. Plain `kit` opens the terminal UI; with a prompt it runs once.
#[derive(Parser)]
#[command(name = "kit", version, max_term_width = 100, disable_help_subcommand = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    prompt: prompt::Args,
    /// Work in this folder, not the current one
    #[arg(long, global = true, value_name = "DIR")]
    workdir: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Serve an editor over the Agent Client Protocol, on stdin and stdout
    Acp(acp::Args),
    /// Add, remove and list keys and sign-ins
    Auth(auth::Args),
    /// Add a provider of your own, with its address, model and key
    Connect(connect::Args),
    /// List the known models
    Models(models::Args),
    /// Refresh the list of models
    UpdateModels(update_models::Args),
    /// List, search and delete stored sessions
    Sessions(sessions::Args),
    /// Show each setting's value and where it comes from
    Settings(settings::Args),
    /// List and remove rules, and explain a verdict
    Permissions(permissions::Args),
    /// List, grant and revoke trust in projects
    Trust(trust::Args),
    /// List, add, remove and sign in to MCP servers
    Mcp(mcp::Args),
    /// List and check skills
    Skill(skill::Args),
    /// Create, list and check hooks
    Hooks(hooks::Args),
}

/// The command line cannot mean anything.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongUsage(String);

pub fn main() -> ExitCode {
    process::launch_if_asked();
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { WRONG_USAGE } else { 0 });
        }
    };
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(run(cli));
            // A thread that waits for input must not keep kit from leaving.
            runtime.shutdown_background();
            outcome
        });
    outcome.unwrap_or_else(|error| {
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        say(&format!("kit: {error:#}"));
        ExitCode::from(if error.is::<WrongUsage>() { WRONG_USAGE } else { 1 })
    })
}

/// Every setting is a flag of every subcommand.
fn command() -> clap::Command {
    <Cli as clap::CommandFactory>::command().mut_args(|flag| match flag.get_help_heading() {
        Some("Settings") => {
            let is_common = ["model", "approval", "sandbox", "local", "quiet"]
                .contains(&flag.get_id().as_str());
            flag.global(true).hide_short_help(!is_common)
        }
        _ => flag,
    })
}

fn parse() -> Result<Cli, clap::Error> {
    clap::FromArgMatches::from_arg_matches_mut(&mut command().try_get_matches()?)
}

async fn run(Cli { command, prompt, workdir, settings }: Cli) -> Result<ExitCode> {
    let env = Environment::of_this_process();
    let launch = Launch { flags: settings.given(), dir: folder(workdir)?, env, unattended: false };
    let Some(command) = command else { return prompt::run(prompt, launch).await };
    ensure!(
        prompt.is_empty(),
        WrongUsage("a subcommand takes no prompt; put a prompt in quotes".into())
    );
    match command {
        Command::Acp(args) => acp::run(args, launch).await,
        Command::Auth(args) => auth::run(args, launch).await,
        Command::Connect(args) => connect::run(args, launch).await,
        Command::Models(args) => models::run(args, launch).await,
        Command::UpdateModels(args) => update_models::run(args, launch).await,
        Command::Sessions(args) => sessions::run(args, &launch),
        Command::Settings(args) => settings::run(args, launch).await,
        Command::Permissions(args) => permissions::run(args, launch).await,
        Command::Trust(args) => trust::run(args, launch).await,
        Command::Mcp(args) => mcp::run(args, launch).await,
        Command::Skill(args) => skill::run(args, launch).await,
        Command::Hooks(args) => hooks::run(args, launch).await,
    }
}

fn folder(workdir: Option<PathBuf>) -> Result<PathBuf> {
    let Some(workdir) = workdir else {
        return std::env::current_dir()
            .context("the current folder is gone; change to another, or use --workdir");
    };
    let folder = workdir.canonicalize().ok().filter(|folder| folder.is_dir());
    folder.with_context(|| WrongUsage(format!("--workdir {} is not a folder", workdir.display())))
}

/// Only kit's own events: its libraries would log frames and headers, which can hold keys.
fn log_to_stderr() {
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("kit", LevelFilter::DEBUG))
        .try_init();
}
