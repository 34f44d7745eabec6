//! `kit acp`: the server, on standard input and output.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{WrongUsage, auth};
use crate::client::daemons::{Autostart, Machine};
use crate::client::relay;
use crate::config::Config;
use crate::daemon::Connector;
use crate::platform::StopSignal;
use crate::protocol::{Launch, Pipe};
use crate::server::Server;

#[derive(clap::Args)]
pub struct Args {
    /// Run `kit auth login` instead; editors add this to sign you in
    #[arg(long)]
    login: bool,
    /// Run the sessions in this machine's daemon, so that they outlive the editor
    #[arg(long, conflicts_with = "host")]
    daemon: bool,
    /// Run the sessions on a paired host, in the folder that --workdir names there
    #[arg(long, value_name = "NAME")]
    pub host: Option<String>,
}

pub async fn run(args: Args, launch: Launch, hosts_folder: Option<PathBuf>) -> Result<()> {
    if args.login {
        let login = auth::Action::Login(auth::Login::default());
        return Box::pin(auth::run(Some(login), launch)).await;
    }
    if args.daemon || args.host.is_some() {
        let machine = args.host.map_or(Machine::Local, Machine::Remote);
        return Box::pin(relay_to(machine, launch, hosts_folder)).await;
    }
    // A broken config is reported at `session/new`, where an editor shows it.
    if Config::load(&launch).is_ok_and(|config| config.settings.debug) {
        super::log_to_stderr();
    }
    let server = Server::new(launch);
    let mut stop = StopSignal::catch()?;
    tokio::select! {
        _ = tokio::spawn(server.clone().serve(Pipe::stdio()?)) => {}
        () = stop.recv() => {}
    }
    server.close_all().await;
    Ok(())
}

/// Connects the editor to a daemon's server. `folder` is where a paired host is to work.
async fn relay_to(machine: Machine, launch: Launch, folder: Option<PathBuf>) -> Result<()> {
    ensure!(
        folder.as_ref().is_none_or(|folder| folder.is_absolute()),
        WrongUsage("with --host, --workdir must be an absolute path on the host".into())
    );
    let connector = Connector::new(launch)?;
    if machine == Machine::Local {
        connector.control(Autostart::Always).await?;
    }
    relay::serve_editor(Pipe::stdio()?, Arc::new(connector), machine, folder).await?;
    Ok(())
}
