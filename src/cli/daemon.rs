//! `kit daemon`: run it, look at it, stop it, and have the system start it.

#[cfg(feature = "remote")]
mod pair;

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use crate::base::Environment;
use crate::client::console::print;
use crate::client::daemons::NotRunning;
use crate::config::Config;
use crate::daemon::control::{Control, Status};
use crate::daemon::{self, Shutdown, service};
use crate::platform::process::replace_with;
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// With none, run the daemon here until Ctrl+C
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say what the daemon is doing; exit 1 if none is running
    Status,
    /// Cancel the running turns, and stop. Every session stays stored
    Stop,
    /// Start the daemon at login, with systemd or launchd
    #[command(subcommand)]
    Service(Service),
    /// Let another machine use this one's sessions
    #[cfg(feature = "remote")]
    Pair(pair::Args),
}

#[derive(clap::Subcommand)]
enum Service {
    /// Install the service, and start it
    Install,
    /// Stop the service, and remove it
    Remove,
}

pub async fn run(args: Args, launch: Launch) -> Result<()> {
    let env = &launch.env;
    let report = match args.action {
        None => return serve(launch).await,
        #[cfg(feature = "remote")]
        Some(Action::Pair(args)) => return pair::run(args, launch).await,
        Some(Action::Status) => status(env).await?,
        Some(Action::Stop) => match connect_if_running(env).await? {
            Some(mut control) => {
                control.call::<()>("stop", json!([])).await?;
                control.closed().await;
                "The daemon has stopped.".into()
            }
            None => "No daemon is running.".into(),
        },
        Some(Action::Service(Service::Install)) => {
            let starts_now = connect_if_running(env).await?.is_none();
            let path = service::install(env, starts_now)?;
            let when = if starts_now {
                "now and at each login"
            } else {
                "at your next login, as one is running now"
            };
            format!("Installed {}. The daemon starts {when}.", path.display())
        }
        Some(Action::Service(Service::Remove)) => {
            format!("Removed {}.", service::remove(env)?.display())
        }
    };
    Ok(print(report)?)
}

async fn serve(launch: Launch) -> Result<()> {
    let config = Config::load(&launch)?;
    if config.settings.debug {
        super::log_to_stderr();
    }
    match daemon::run(&config, launch).await? {
        Shutdown::Stop => Ok(()),
        // The new program replaces this process, so that a service manager sees no change.
        Shutdown::Restart(program) => {
            Err(replace_with(Command::new(&program).args(std::env::args_os().skip(1))))
                .with_context(|| format!("cannot restart as {}", program.display()))
        }
    }
}

/// A connection to the daemon, or `None` if none is running.
pub async fn connect_if_running(env: &Environment) -> Result<Option<Control>> {
    match Control::connect(env).await {
        Err(error) if error.is::<NotRunning>() => Ok(None),
        connected => connected.map(Some),
    }
}

async fn status(env: &Environment) -> Result<String> {
    let Status { pid, version, sessions, clients, addresses } =
        Control::connect(env).await?.call("status", json!([])).await?;
    let network = if addresses.is_empty() {
        "not listening".into()
    } else {
        format!("UDP {}", addresses.join(", "))
    };
    let report = format!(
        "version   {version}\nprocess   {pid}\nsockets   {}\nsessions  {sessions}\nclients   {clients}\nnetwork   {network}",
        env.daemon_dir().display()
    );
    #[cfg(feature = "remote")]
    let report = format!("{report}\npaired    {}", daemon::remote::clients(env)?.len());
    Ok(report)
}
