//! `kit daemon pair`: the host's side of pairing.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cli::terminal::confirm;
use crate::client::console::{print, say};
use crate::client::daemons::Autostart;
use crate::config::Config;
use crate::daemon::Connector;
use crate::daemon::remote::{self, Client, fingerprint};
use crate::protocol::Launch;

#[derive(clap::Args)]
#[group(id = "pairing", multiple = false)]
pub struct Args {
    /// List the paired clients
    #[arg(long)]
    list: bool,
    /// Unpair a client, and cut its connections
    #[arg(long, value_name = "FINGERPRINT")]
    revoke: Option<String>,
    /// Listen only on this address, or address:port, from now on [default: all]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    listen: Option<SocketAddr>,
}

pub async fn run(args: Args, launch: Launch) -> Result<()> {
    let env = &launch.env;
    if args.list {
        let clients = remote::clients(env)?;
        for client in &clients {
            print(format!("{}  {}", fingerprint(&client.key), client.name))?;
        }
        if clients.is_empty() {
            say("No client is paired. `kit daemon pair` pairs one.");
        }
    } else if let Some(wanted) = args.revoke {
        let client = remote::revoke(env, &wanted)?;
        if let Some(mut control) = super::connect_if_running(env).await? {
            control.call::<()>("pair.review", json!([])).await?;
        }
        print(format!("Revoked {}.", client.name))?;
    } else {
        pair(args.listen, launch).await?;
    }
    Ok(())
}

async fn pair(listen: Option<SocketAddr>, launch: Launch) -> Result<()> {
    let relay = Config::load(&launch)?.settings.relay;
    let mut control = Connector::new(launch)?.control(Autostart::Always).await?;
    let code: String = control.call("pair.begin", json!([listen, relay])).await?;
    say("Within 10 minutes, run this on the other machine:\n");
    print(format!("kit remote --pair {code}"))?;

    let client: Client = control.wait_for("pair.wait", json!([])).await?;
    let (name, fingerprint) = (&client.name, fingerprint(&client.key));
    say(format!("\n{name} asks to pair. Its fingerprint is {fingerprint}."));
    let accepts = confirm("It will be able to run any command here, as you. Accept?")?;
    control.call::<()>("pair.decide", json!([accepts])).await?;
    ensure!(accepts, "{name} was not paired");
    Ok(print(format!("Paired with {name}."))?)
}

fn parse_address(typed: &str) -> Result<SocketAddr, &'static str> {
    let without_port = typed.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 0));
    without_port
        .or_else(|_| typed.parse())
        .or(Err("give an IP address, such as 192.0.2.1 or 0.0.0.0:7400"))
}
