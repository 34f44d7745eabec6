//! `kit update-models`: refreshes the catalogue of models.

use anyhow::Result;

use crate::client::console::say;
use crate::config::Config;
use crate::model::providers::update_catalogue;
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// An address or a file in the format of models.dev, or `embedded` to undo every update
    #[arg(default_value = "https://models.dev/api.json")]
    source: String,
}

pub async fn run(args: Args, launch: Launch) -> Result<()> {
    let network = Config::load(&launch)?.network();
    say(update_catalogue(&args.source, &launch.dir, &network).await?);
    Ok(())
}
