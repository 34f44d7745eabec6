//! The command line: one file per subcommand.

mod acp;
mod attach;
mod auth;
mod background;
mod completions;
mod connect;
mod daemon;
mod doctor;
mod extensions;
mod github;
mod hooks;
mod install;
mod interactive;
mod ls;
mod mcp;
mod models;
mod permissions;
mod prompt;
#[cfg(feature = "remote")]
mod remote;
mod script;
mod sessions;
mod settings;
mod setup;
mod skill;
mod trust;
mod update;
mod update_models;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::base::Environment;
use crate::config::Settings;
use crate::headless::say;
use crate::protocol::Launch;

const WRONG_USAGE: u8 = 64;

/// A small, fast coding agent. Plain `kit` opens the terminal UI; with a prompt it runs once.
#[derive(Parser)]
#[command(name = "kit", version, max_term_width = 100, disable_help_subcommand = true)]
struct Cli {
    #[arg(skip)]
    command: Option<Command>,
    #[command(flatten)]
    prompt: prompt::Args,
    /// Work in this folder, not the current one; with --host, a folder of the host's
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
    /// Install kit's own skills, and list and check skills
    Skill(skill::Args),
    /// Create, list and check hooks
    Hooks(hooks::Args),
    /// Run a file that holds a prompt and its settings
    Script(script::Args),
    /// Host sessions that outlive their window
    Daemon(daemon::Args),
    /// Join one of the daemon's sessions, or start one there
    Attach(attach::Args),
    /// List the daemon's sessions
    Ls(ls::Args),
    /// Pair with another machine, and work there
    #[cfg(feature = "remote")]
    Remote(remote::Args),
    /// Create, list and check Lua extensions
    Extensions(extensions::Args),
    /// Install extensions from a git repository
    Install(install::Args),
    /// Answer /kit comments on GitHub
    Github(github::Args),
    /// Add kit to an editor's settings
    Setup(setup::Args),
    /// Check that kit can work, and name the first fix
    Doctor(doctor::Args),
    /// Update kit the way that it was installed
    Update(update::Args),
    /// Print shell completions or the man page
    Completions(completions::Args),
}

impl Command {
    fn names_host(&self) -> bool {
        match self {
            Self::Acp(args) => args.host.is_some(),
            Self::Attach(args) => args.host.is_some(),
            #[cfg(feature = "remote")]
            Self::Remote(args) => args.host.is_some(),
            _ => false,
        }
    }
}

/// The command line cannot mean anything.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongUsage(String);

pub fn main() -> ExitCode {
    crate::launch_if_asked();
    let cli = match parse(std::env::args_os()) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { WRONG_USAGE } else { 0 });
        }
    };
    crate::block_on(run(cli)).unwrap_or_else(|error| {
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

/// The whole command line.
fn command() -> clap::Command {
    command_with(|_| true)
}

/// Every setting is a flag of every subcommand. Copying them into each takes clap longer than the
/// rest of start-up together, so parsing leaves out the subcommands that are not `wanted`.
fn command_with(wanted: impl Fn(&str) -> bool) -> clap::Command {
    let all = Command::augment_subcommands(clap::Command::new("kit"));
    let subcommands = all.get_subcommands().filter(|it| wanted(it.get_name())).cloned();
    Cli::command().subcommands(subcommands).mut_args(|flag| match flag.get_help_heading() {
        Some("Settings") => {
            let is_common = ["model", "approval", "sandbox", "local", "quiet"]
                .contains(&flag.get_id().as_str());
            flag.global(true).hide_short_help(!is_common)
        }
        _ => flag,
    })
}

fn parse(words: impl Iterator<Item = OsString>) -> Result<Cli, clap::Error> {
    let words: Vec<_> = script::respell(words).collect();
    let is_given = |name: &str| words.iter().any(|word| word == name);
    let command = command_with(|name| is_given(name) || is_given("-h") || is_given("--help"));
    let matches = command.try_get_matches_from(&words)?;
    let command = matches.subcommand().map(|_| Command::from_arg_matches(&matches)).transpose()?;
    Ok(Cli { command, ..Cli::from_arg_matches(&matches)? })
}

async fn run(Cli { command, prompt, mut workdir, settings }: Cli) -> Result<ExitCode> {
    let env = Environment::of_this_process();
    let names_host = command.as_ref().is_some_and(Command::names_host);
    let hosts_folder = workdir.take_if(|_| names_host);
    ensure!(
        !names_host || settings.provider_api_key.is_none(),
        WrongUsage("keys stay on this machine: add --provider-api-key on the host instead".into())
    );
    let launch =
        Launch { flags: settings.given(), dir: folder(workdir)?, env, ..Launch::default() };
    let Some(command) = command else { return prompt::run(prompt, launch).await };
    ensure!(
        prompt.is_empty(),
        WrongUsage("a subcommand takes no prompt; put a prompt in quotes".into())
    );
    match command {
        Command::Acp(args) => acp::run(args, launch, hosts_folder).await,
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
        Command::Script(args) => script::run(args, launch).await,
        Command::Daemon(args) => daemon::run(args, launch).await,
        Command::Attach(args) => attach::run(args, launch, hosts_folder).await,
        Command::Ls(args) => ls::run(args, launch).await,
        #[cfg(feature = "remote")]
        Command::Remote(args) => remote::run(args, launch, hosts_folder).await,
        Command::Extensions(args) => extensions::run(args, launch).await,
        Command::Install(args) => install::run(args, launch).await,
        Command::Github(args) => github::run(args, launch).await,
        Command::Setup(args) => setup::run(args, launch).await,
        Command::Doctor(args) => doctor::run(args, launch).await,
        Command::Update(args) => update::run(args, launch).await,
        Command::Completions(args) => completions::run(args, launch).await,
    }
}

/// `kit auth login`, for an editor that can only add words to `kit acp`.
async fn log_in() -> Result<ExitCode> {
    Box::pin(run(parse(["kit", "auth", "login"].into_iter().map(OsString::from))?)).await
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
