use std::process::ExitCode;

use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _launch: Launch) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not built yet")
}
