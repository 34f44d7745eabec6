//! `kit acp`: the server, on standard input and output.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::Config;
use crate::protocol::{Launch, Pipe};
use crate::server::Server;

#[derive(clap::Args)]
pub struct Args {
    /// Run `kit auth login` instead; editors add this to sign you in
    #[arg(long)]
    login: bool,
}

pub async fn run(args: Args, launch: Launch) -> Result<ExitCode> {
    if args.login {
        return Box::pin(super::run(super::Cli::parse_from(["kit", "auth", "login"]))).await;
    }
    // A broken config is reported at `session/new`, where an editor shows it.
    if Config::load(&launch, None).is_ok_and(|config| config.settings.debug) {
        super::log_to_stderr();
    }
    let server = Server::new(launch);
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        _ = tokio::spawn(server.clone().serve(Pipe::stdio()?)) => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    server.close_all().await;
    Ok(ExitCode::SUCCESS)
}
