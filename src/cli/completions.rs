//! `kit completions`: shell completions and man pages, generated from the command line's grammar.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use super::WrongUsage;
use crate::client::console::print;
use crate::protocol::Launch;

const MAN: &str = "man";

#[derive(clap::Args)]
pub struct Args {
    /// A shell, or `man`
    #[arg(value_name = "FOR", value_parser = targets())]
    target: String,
    /// With `man`: write a page for kit and for each subcommand into this folder
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
}

fn targets() -> PossibleValuesParser {
    let shells = Shell::value_variants().iter().filter_map(Shell::to_possible_value);
    PossibleValuesParser::new(shells.chain([MAN.into()]))
}

pub fn run(Args { target, into }: Args, launch: Launch) -> Result<()> {
    ensure!(target == MAN || into.is_none(), WrongUsage("--into goes with `man` alone".into()));
    // The output is buffered, since clap_complete would panic on a closed pipe.
    let (mut command, mut text) = (super::command(), Vec::new());
    match (target.parse::<Shell>(), into.map(|folder| launch.dir.join(folder))) {
        (Ok(shell), _) => clap_complete::generate(shell, &mut command, "kit", &mut text),
        (_, None) => clap_mangen::Man::new(command).render(&mut text)?,
        (_, Some(folder)) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?,
    }
    if !text.is_empty() {
        print(String::from_utf8_lossy(&text).trim_end())?;
    }
    Ok(())
}
