//! `kit attach`: the terminal UI, in one of a daemon's sessions.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::interactive;
use crate::client::daemons::{Autostart, Machine};
use crate::daemon::Connector;
use crate::protocol::Launch;
use crate::tui::Destination;

#[derive(clap::Args, Default)]
pub struct Args {
    /// A number from `kit ls`, or a session's id; with none, pick one
    #[arg(value_name = "ID", conflicts_with_all = ["new", "all"])]
    session: Option<String>,
    /// Start a new session, in a folder that you pick
    #[arg(long)]
    new: bool,
    /// On this paired host
    #[arg(long, value_name = "NAME")]
    pub host: Option<String>,
    /// Pick among all hosts' sessions, without starting a daemon here
    #[arg(long, conflicts_with_all = ["new", "host"])]
    all: bool,
}

#[cfg(feature = "remote")]
impl Args {
    pub fn new_on(host: String) -> Self {
        Self { new: true, host: Some(host), ..Self::default() }
    }
}

pub async fn run(args: Args, launch: Launch, hosts_folder: Option<PathBuf>) -> Result<ExitCode> {
    let (settings, connector) = (interactive::prepare(&launch)?, Connector::new(launch.clone())?);
    if args.host.is_none() && !args.all {
        connector.control(Autostart::Always).await?;
    }
    let destination = match args.session {
        Some(name) => Destination::Join(name),
        None if args.new || hosts_folder.is_some() => Destination::New(hosts_folder),
        None => Destination::Choose { everywhere: args.host.is_none() },
    };
    let machine = args.host.map_or(Machine::Local, Machine::Remote);
    interactive::in_daemon(connector, machine, destination, launch, settings).await
}
