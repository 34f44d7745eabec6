//! The terminal UI. It is only an ACP client, and can drive any agent.

use std::path::PathBuf;

use anyhow::Result;
use futures::future::BoxFuture;

use crate::client::Start;
use crate::config::Settings;
use crate::protocol::{Launch, Pipe};

/// Reaches the agent; called again to reconnect.
pub type Dial = Box<dyn Fn() -> BoxFuture<'static, Result<Pipe>> + Send + Sync>;

pub struct Options {
    pub dial: Dial,
    /// The user's own settings, for the theme and keys.
    pub settings: Settings,
    pub launch: Launch,
    /// The agent is kit on this machine, so it is sent `launch`, environment and all.
    pub is_local_kit: bool,
    pub cwd: PathBuf,
    pub start: Start,
    /// Open the session picker first.
    pub pick_session: bool,
    /// Open the folder picker first.
    pub pick_dir: bool,
}

pub async fn run(_options: Options) -> Result<()> {
    Ok(())
}
