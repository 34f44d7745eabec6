//! `kit remote`: the client's side of pairing, and the hosts that it knows.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::attach;
use crate::client::console::{print, say};
use crate::daemon::remote;
use crate::protocol::Launch;

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Args {
    /// Pair with a host, by the code that `kit daemon pair` shows there
    #[arg(long, value_name = "CODE", group = "what")]
    pair: Option<String>,
    /// With --pair: save the host under this name, not its own
    #[arg(long, conflicts_with_all = ["host", "list", "forget"])]
    name: Option<String>,
    /// Start a session on a paired host, in the folder that you pick or --workdir names
    #[arg(long, value_name = "NAME", group = "what")]
    pub host: Option<String>,
    /// List the paired hosts
    #[arg(long, group = "what")]
    list: bool,
    /// Forget a host
    #[arg(long, value_name = "NAME", group = "what")]
    forget: Option<String>,
}

pub async fn run(args: Args, launch: Launch, workdir: Option<PathBuf>) -> Result<ExitCode> {
    let env = &launch.env;
    if let Some(host) = args.host {
        return attach::run(attach::Args::new_on(host), launch, workdir).await;
    } else if let Some(code) = args.pair {
        let code = code.parse()?;
        let own = remote::own_fingerprint(env)?;
        say(format!("Accept this machine on the host. Its fingerprint is {own}."));
        let name = remote::pair(&launch, code, args.name).await?;
        print(format!("Paired. To work there: kit attach --host {name}"))?;
    } else if let Some(name) = args.forget {
        remote::forget(env, &name)?;
        let own = remote::own_fingerprint(env)?;
        print(format!("Forgot {name}. To unpair there too: kit daemon pair --revoke {own}"))?;
    } else {
        let hosts = remote::hosts(env)?;
        for host in &hosts {
            print(format!("{}  {}", remote::fingerprint(&host.id), host.name))?;
        }
        if hosts.is_empty() {
            say("No host is paired. Begin with `kit daemon pair` on the host.");
        }
    }
    Ok(ExitCode::SUCCESS)
}
