//! Speed and size. The model is scripted, so only an agent's own cost shows, and a figure counts
//! only if the work behind it was right.

mod contestants;
mod floor;
mod growth;
mod inputs;
mod link;
mod network;
mod prefix;
mod process;
mod race;
mod rig;
mod scenarios;
mod table;
mod usage;

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;

use inputs::Words;

#[derive(Args)]
pub struct Options {
    /// Profiles, by name or file. The first is compared with the rest [default: kit, and each
    /// installed peer]
    #[arg(value_name = "AGENT")]
    agents: Vec<String>,
    /// Measure kit alone, on every wire and front end, at two sizes a factor of ten apart
    #[arg(long, conflicts_with = "agents")]
    growth: bool,
    /// kit's binary
    #[arg(long, value_name = "FILE", default_value = "target/release/kit")]
    kit: PathBuf,
    /// A build of examples/chat.rs, which adds the SDK to the front ends
    #[arg(long, value_name = "FILE", requires = "growth")]
    sdk: Option<PathBuf>,
    /// Where conformance/install-peers has put the peers
    #[arg(long, value_name = "FOLDER", default_value = "target/peers")]
    peers: PathBuf,
    /// Take the median of this many runs
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Chooses the inputs
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Run only these scenarios
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Divide every size by this
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    shrink: u32,
    /// Leave the agents this machine's network, in place of a namespace with loopback only
    #[arg(long)]
    keep_network: bool,
}

/// Writes Markdown tables, and tells of its progress on stderr. True unless the agent that is
/// being compared failed a scenario. Call it before any thread starts.
pub fn run(options: &Options, out: &mut impl Write) -> Result<bool> {
    if !options.keep_network {
        network::isolate()?;
    }
    if options.growth { growth::run(options, out) } else { race::run(options, out) }
}

impl Options {
    fn size(&self, usual: usize) -> usize {
        (usual / self.shrink as usize).max(2)
    }

    /// The same for every agent.
    fn words(&self, scenario: &str, run: u16) -> Words {
        Words::new((self.seed, scenario, run))
    }

    fn choose<'a, T>(&self, all: &'a [T], name: fn(&T) -> &str) -> Result<Vec<&'a T>> {
        let known: Vec<_> = all.iter().map(name).collect();
        for wanted in &self.only {
            let is_known = known.contains(&wanted.as_str());
            ensure!(is_known, "there is no scenario {wanted:?}; choose from {}", known.join(", "));
        }
        let is_wanted = |it: &&T| self.only.is_empty() || self.only.iter().any(|n| n == name(it));
        Ok(all.iter().filter(is_wanted).collect())
    }
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

/// How many milliseconds the work takes.
fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_| milliseconds_since(start))
}
