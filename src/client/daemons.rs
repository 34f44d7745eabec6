//! The daemons that a front end can reach: this machine's, and those of paired hosts.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::Connection;
use crate::protocol::Pipe;
use crate::protocol::persistent::{ListLiveSessions, LiveSession};

/// A host that is asleep must not hold up a list for long.
const LIST_TIMEOUT: Duration = Duration::from_secs(8);

/// Where a daemon runs.
#[derive(Clone, PartialEq)]
pub enum Machine {
    Local,
    /// A paired host, by the name that it is saved under.
    Remote(String),
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("this machine"),
            Self::Remote(name) => f.write_str(name),
        }
    }
}

/// When to start this machine's daemon, if it is not running.
#[derive(Clone, Copy, PartialEq)]
pub enum Autostart {
    Never,
    /// Only if it died, not if the user stopped it.
    AfterCrash,
    Always,
}

/// Implemented in `daemon`, which front ends may not import since it holds the server.
#[async_trait]
pub trait Daemons: Send + Sync {
    /// This machine, and then each paired host.
    fn machines(&self) -> Result<Vec<Machine>>;

    async fn connect(&self, machine: &Machine, autostart: Autostart) -> Result<Pipe>;
}

#[derive(Debug, thiserror::Error)]
#[error("no daemon is running; `kit attach` or `kit daemon` starts one")]
pub struct NotRunning;

/// The host was reached and refused this client, so trying again is of no use.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HostRefused(pub String);

/// The live sessions on each machine, all asked at once. A daemon that is not running has none.
pub async fn list_sessions(
    daemons: &dyn Daemons,
    machines: Vec<Machine>,
) -> Vec<(Machine, Result<Vec<LiveSession>>)> {
    let ask = |machine: Machine| async move {
        let list = async {
            let pipe = match daemons.connect(&machine, Autostart::Never).await {
                Err(error) if error.is::<NotRunning>() => return Ok(Vec::new()),
                connected => connected?,
            };
            let (agent, _) = Connection::open_headless(pipe, None).await?;
            anyhow::Ok(agent.request(ListLiveSessions {}).await?.sessions)
        };
        let listed = tokio::time::timeout(LIST_TIMEOUT, list).await;
        (machine, listed.ok().context("it does not answer").flatten())
    };
    futures::future::join_all(machines.into_iter().map(ask)).await
}
