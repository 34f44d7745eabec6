//! Plain `kit`: the terminal UI, and the agent that it drives.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::client::Start;
use crate::protocol::Launch;
use crate::tui::Dial;

#[derive(clap::Args)]
pub struct Args {}

/// `own_server` dials a kit server inside this process.
pub async fn run(
    _args: Args,
    _launch: Launch,
    _cwd: PathBuf,
    _start: Start,
    _pick_session: bool,
    _own_server: Dial,
) -> anyhow::Result<ExitCode> {
    anyhow::bail!("give a prompt, or run `kit acp` from an editor")
}
