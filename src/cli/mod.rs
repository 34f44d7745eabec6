//! The command line: one file per subcommand.

mod acp;
mod arguments;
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
mod programs;
mod project;
mod prompt;
#[cfg(feature = "remote")]
mod remote;
mod script;
mod sessions;
mod settings;
mod setup;
mod skill;
mod terminal;
mod trust;
mod update;
mod update_models;

// The manual describes the default build.
#[cfg(all(test, feature = "remote"))]
mod tests;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use arguments::{Cli, Command, command};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::base::Environment;
use crate::client::console::say;
use crate::protocol::Launch;

const WRONG_USAGE: u8 = 64;

/// The command line cannot mean anything.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongUsage(String);

/// Runs kit's command line. It is all of the `kit` binary.
pub fn main() -> ExitCode {
    crate::launch_if_asked();
    let cli = match arguments::parse(std::env::args_os()) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { WRONG_USAGE } else { 0 });
        }
    };
    crate::block_on(run(cli)).unwrap_or_else(|error| {
        say(format!("kit: {error:#}"));
        ExitCode::from(if error.is::<WrongUsage>() { WRONG_USAGE } else { 1 })
    })
}

async fn run(Cli { command, prompt, mut workdir, flags, .. }: Cli) -> Result<ExitCode> {
    if let Some(argument) = std::env::args_os().skip(1).find(|it| it.to_str().is_none()) {
        bail!(WrongUsage(format!("the argument {} is not UTF-8", argument.display())));
    }
    Environment::check_folder_variables()?;
    let env = Environment::of_this_process();
    let names_host = command.as_ref().is_some_and(Command::names_host);
    let hosts_folder = workdir.take_if(|_| names_host);
    ensure!(
        !names_host || !flags.contains_key("provider-api-key"),
        WrongUsage("keys stay on this machine: add --provider-api-key on the host instead".into())
    );
    let launch = Launch { flags, dir: folder(workdir)?, env, ..Launch::default() };
    let Some(command) = command else { return prompt::run(prompt, launch).await };
    const STRAY: &str =
        "a subcommand takes no prompt, and its flags come after it; put a prompt in quotes";
    ensure!(prompt == prompt::Args::default(), WrongUsage(STRAY.into()));
    match command {
        Command::Acp(args) => acp::run(args, launch, hosts_folder).await?,
        Command::Auth(args) => auth::run(args.action, launch).await?,
        Command::Connect(args) => connect::run(args, launch)?,
        Command::Models(args) => models::run(args, launch).await?,
        Command::UpdateModels(args) => update_models::run(args, launch).await?,
        Command::Sessions(args) => sessions::run(args, &launch)?,
        Command::Settings(args) => settings::run(args, launch)?,
        Command::Permissions(args) => permissions::run(args.action, launch)?,
        Command::Trust(args) => trust::run(args.action, launch)?,
        Command::Mcp(args) => return mcp::run(args.action, launch).await,
        Command::Skill(args) => return skill::run(args.action, launch),
        Command::Hooks(args) => return hooks::run(args.action, launch),
        Command::Script(args) => return script::run(args, launch).await,
        Command::Daemon(args) => daemon::run(args, launch).await?,
        Command::Attach(args) => return attach::run(args, launch, hosts_folder).await,
        Command::Ls(args) => return ls::run(args, launch).await,
        #[cfg(feature = "remote")]
        Command::Remote(args) => return remote::run(args, launch, hosts_folder).await,
        Command::Extensions(args) => return extensions::run(args.action, launch).await,
        Command::Install(args) => install::run(args, launch).await?,
        Command::Github(args) => return github::run(args, launch).await,
        Command::Setup(args) => setup::run(args, launch)?,
        Command::Doctor(args) => return doctor::run(args, launch).await,
        Command::Update(args) => return update::run(args, launch).await,
        Command::Completions(args) => completions::run(args, launch)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn folder(workdir: Option<PathBuf>) -> Result<PathBuf> {
    let Some(workdir) = workdir else {
        return std::env::current_dir()
            .context("the current folder is gone; change to another, or use --workdir");
    };
    let folder = workdir.canonicalize().ok().filter(|folder| folder.is_dir());
    folder.with_context(|| WrongUsage(format!("--workdir {} is not a folder", workdir.display())))
}

/// Logs kit's own events, and each span's duration as it ends. Its libraries are left out, since
/// they would log frames and headers, which can hold keys.
fn log_to_stderr() {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .with_span_events(FmtSpan::CLOSE);
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("kit", LevelFilter::DEBUG))
        .try_init();
}
