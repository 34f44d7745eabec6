//! How a client reaches a daemon, and starts this machine's if need be.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::control::{Control, VersionCheck};
use super::{environment, program, socket};
use crate::client::console::say;
use crate::client::daemons::{Autostart, Daemons, Machine, NotRunning};
use crate::platform;
use crate::protocol::persistent::Introduce;
use crate::protocol::{Launch, Pipe};

const START_TIMEOUT: Duration = Duration::from_secs(10);
/// A daemon that exits at once may have lost the lock to another, which will listen within this.
const RACE_TIMEOUT: Duration = Duration::from_secs(1);
const LOG: &str = "daemon.log";

pub struct Connector {
    launch: Launch,
    program: PathBuf,
}

impl Connector {
    pub fn new(launch: Launch) -> Result<Self> {
        Ok(Self { launch, program: program::path()? })
    }

    /// Reaches this machine's daemon, and has an outdated one restart if it can.
    pub async fn control(&self, autostart: Autostart) -> Result<Control> {
        let mut control = self.reach(autostart).await?;
        let this_kit = json!([program::VERSION, self.program.to_string_lossy()]);
        match control.call("refresh", this_kit).await? {
            VersionCheck::Current => {}
            VersionCheck::Outdated => {
                say("The daemon runs an older kit. It restarts once it is idle and has no client.")
            }
            VersionCheck::Restarting => {
                control.closed().await;
                return self.await_daemon(None).await;
            }
        }
        Ok(control)
    }

    async fn reach(&self, autostart: Autostart) -> Result<Control> {
        let may_start = match autostart {
            Autostart::Never => false,
            Autostart::AfterCrash => socket::is_left_behind(&self.launch.env.daemon_dir()),
            Autostart::Always => true,
        };
        match Control::connect(&self.launch.env).await {
            Err(error) if may_start && error.is::<NotRunning>() => {
                self.await_daemon(Some(self.start().context("cannot start the daemon")?)).await
            }
            connected => connected,
        }
    }

    fn start(&self) -> Result<Child> {
        let env = &self.launch.env;
        let mut command = Command::new(&self.program);
        command.arg("daemon").current_dir("/").env_clear();
        command.envs(environment::for_daemon(&self.launch).iter());
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(socket::create_file(&env.daemon_dir(), LOG)?);
        platform::process::detach(&mut command);
        Ok(command.spawn()?)
    }

    async fn await_daemon(&self, mut child: Option<Child>) -> Result<Control> {
        let mut deadline = Instant::now() + START_TIMEOUT;
        loop {
            match Control::connect(&self.launch.env).await {
                Err(error) if error.is::<NotRunning>() => {}
                connected => return connected,
            }
            if child.take_if(|child| !matches!(child.try_wait(), Ok(None))).is_some() {
                deadline = Instant::now() + RACE_TIMEOUT;
            }
            ensure!(Instant::now() < deadline, "the daemon did not start. {}", self.log_text());
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
    }

    fn log_text(&self) -> String {
        let log = std::fs::read_to_string(self.launch.env.daemon_dir().join(LOG));
        log.unwrap_or_default().trim().trim_start_matches("kit: ").into()
    }

    /// A local session gets the client's whole environment. The daemon keeps it in memory only.
    async fn connect_local(&self, autostart: Autostart) -> Result<(Pipe, Launch)> {
        self.reach(autostart).await?;
        let stream = socket::connect(&self.launch.env.daemon_dir(), socket::ACP).await?;
        Ok((stream.into(), self.launch.clone()))
    }

    #[cfg(feature = "remote")]
    async fn connect_remote(&self, name: &str) -> Result<(Pipe, Launch)> {
        let pipe = super::remote::connect(&self.launch, name).await?;
        Ok((pipe, crate::protocol::remote::filter_launch(&self.launch)))
    }

    #[cfg(not(feature = "remote"))]
    async fn connect_remote(&self, _: &str) -> Result<(Pipe, Launch)> {
        anyhow::bail!("this kit was built without the `remote` feature")
    }
}

#[async_trait]
impl Daemons for Connector {
    fn machines(&self) -> Result<Vec<Machine>> {
        #[cfg(feature = "remote")]
        let hosts = super::remote::hosts(&self.launch.env)?.into_iter().map(|host| host.name);
        #[cfg(not(feature = "remote"))]
        let hosts = std::iter::empty();
        Ok(std::iter::once(Machine::Local).chain(hosts.map(Machine::Remote)).collect())
    }

    async fn connect(&self, machine: &Machine, autostart: Autostart) -> Result<Pipe> {
        tracing::debug!(%machine, "connecting to a daemon");
        let (mut pipe, launch) = match machine {
            Machine::Local => self.connect_local(autostart).await?,
            Machine::Remote(host) => self.connect_remote(host).await?,
        };
        let params = serde_json::to_value(Introduce { launch })
            .context("the daemon cannot work in a folder whose name is not Unicode")?;
        let frame = json!({"jsonrpc": "2.0", "method": "_kit/introduce", "params": params});
        pipe.writer.write_all(format!("{frame}\n").as_bytes()).await?;
        Ok(pipe)
    }
}
