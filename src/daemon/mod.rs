//! The daemon: the same ACP server, but persistent, so that sessions outlive their clients.
//!
//! It listens on two Unix sockets: one speaks ACP, and the other takes [`control`] calls.

mod connector;
pub mod control;
mod environment;
pub mod program;
#[cfg(feature = "remote")]
pub mod remote;
pub mod service;
pub mod session_list;
mod socket;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use connector::Connector;
use program::Program;
use socket::Listeners;
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use crate::client::console::say;
use crate::config::Config;
use crate::platform::{self, StopSignal};
use crate::protocol::{Launch, Pipe};
use crate::server::Server;

/// How often the daemon looks for idle sessions, and for an upgrade of itself.
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(60);

pub enum Shutdown {
    Stop,
    /// Run this program in place of the daemon, in the same process.
    Restart(PathBuf),
}

struct Daemon {
    server: Arc<Server>,
    /// The ACP connections, local and remote.
    clients: TaskTracker,
    program: Program,
    end: mpsc::UnboundedSender<Shutdown>,
    #[cfg(feature = "remote")]
    host: Arc<remote::Host>,
}

impl Daemon {
    /// The newer kit to restart as, if there is one and a restart would interrupt nobody.
    fn pending_upgrade(&self) -> Option<PathBuf> {
        self.program
            .successor()
            .filter(|_| self.clients.is_empty() && self.server.sessions().can_close_unnoticed())
    }
}

/// Serves until it is told to stop, or is due for an upgrade.
pub async fn run(config: &Config, launch: Launch) -> Result<Shutdown> {
    let mut stop = StopSignal::catch()?;
    let folder = config.env.daemon_dir();
    let listeners = Listeners::bind(&folder)?;
    // Each open session holds its journal, and a shell's usual limit is 1,024 files, or less.
    platform::process::raise_open_file_limit(10_240)?;

    let (server, clients) = (Server::persistent(launch), TaskTracker::new());
    let saver = session_list::Saver::start(server.clone(), &config.env);
    let (end, mut ended) = mpsc::unbounded_channel();
    let daemon = Arc::new(Daemon {
        #[cfg(feature = "remote")]
        host: remote::Host::start(config, server.clone(), clients.clone()),
        server,
        clients,
        program: Program::running()?,
        end,
    });
    say(format!("kit's daemon is listening in {}", folder.display()));

    let mut housekeeping = tokio::time::interval(HOUSEKEEPING_INTERVAL);
    housekeeping.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let shutdown = loop {
        tokio::select! {
            stream = socket::accept(&listeners.acp) => {
                let serving = daemon.server.clone().serve(Pipe::from(stream));
                let (serving, saver) = (daemon.clients.track_future(serving), saver.clone());
                tokio::spawn(async move {
                    serving.await;
                    saver.save().await;
                });
            }
            stream = socket::accept(&listeners.control) => {
                tokio::spawn(control::serve(daemon.clone(), stream));
            }
            _ = housekeeping.tick() => {
                if let Some(program) = daemon.pending_upgrade() {
                    break Shutdown::Restart(program);
                }
                let (server, saver) = (daemon.server.clone(), saver.clone());
                tokio::spawn(async move {
                    server.sessions().unload_idle().await;
                    saver.save().await;
                });
            }
            Some(shutdown) = ended.recv() => break shutdown,
            () = stop.recv() => break Shutdown::Stop,
        }
    };
    let _lock = listeners.close();
    saver.finish().await;
    daemon.server.close_all().await;
    #[cfg(feature = "remote")]
    daemon.host.stop().await;
    Ok(shutdown)
}
