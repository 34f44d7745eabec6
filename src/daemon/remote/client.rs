//! Reaching a host.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use iroh::endpoint::{Connection, RecvStream, SendStream};
use iroh::{Endpoint, EndpointAddr, SecretKey, TransportAddr};
use tokio::io::AsyncWriteExt;

use super::code::{Code, Secret};
use super::link::{self, Greeting, NO_RELAY, Verdict};
use super::records::{Record, SavedHost, Visiting, fingerprint};
use crate::client::daemons::HostRefused;
use crate::config::Config;
use crate::protocol::{Launch, Pipe};

const TIME_TO_CONNECT: Duration = Duration::from_secs(12);

struct Visit {
    endpoint: Endpoint,
    connection: Connection,
    outward: SendStream,
    inward: RecvStream,
    host_name: String,
}

/// Asks a host to pair, waits for its user's answer, and returns the name that it is saved under.
pub async fn pair(launch: &Launch, code: Code, name: Option<String>) -> Result<String> {
    let Code { host: id, secret, relay, addresses } = code;
    let is_taken = |own: &Visiting, name: &str| own.host(name).is_ok_and(|host| host.id != id);
    let own = Visiting::update(&launch.env, |own| {
        for name in name.iter() {
            ensure!(*name == link::plain_name(name), "a name may hold letters, digits, - _ and .");
            ensure!(!is_taken(own, name), "another host is saved as {name:?}; choose another name");
        }
        Ok(SecretKey::from_bytes(&own.key))
    })?;
    let mut host = SavedHost { name: "the host".into(), id, relay, addresses };
    let visit = visit(launch, &host, &own, Some(secret)).await?;
    visit.endpoint.close().await;
    Visiting::update(&launch.env, |own| {
        host.name = name.unwrap_or_else(|| link::plain_name(&visit.host_name));
        if is_taken(own, &host.name) {
            host.name = format!("{}-{}", host.name, fingerprint(&id));
        }
        own.hosts.retain(|saved| saved.id != id);
        own.hosts.push(host.clone());
        Ok(host.name)
    })
}

/// A pipe to a paired host's ACP server.
pub async fn connect(launch: &Launch, name: &str) -> Result<Pipe> {
    let own = Visiting::read(&launch.env)?;
    let mut visit = visit(launch, own.host(name)?, &SecretKey::from_bytes(&own.key), None).await?;
    let (near, mut far) = Pipe::pair();
    tokio::spawn(async move {
        let outward = async {
            let _ = tokio::io::copy(&mut far.reader, &mut visit.outward).await;
            let _ = visit.outward.shutdown().await;
            visit.connection.closed().await;
        };
        tokio::select! {
            biased;
            _ = tokio::io::copy(&mut visit.inward, &mut far.writer) => {}
            () = outward => {}
        }
        drop(far);
        visit.endpoint.close().await;
    });
    Ok(near)
}

async fn visit(
    launch: &Launch,
    host: &SavedHost,
    key: &SecretKey,
    secret: Option<Secret>,
) -> Result<Visit> {
    // The host's choice of relay holds, unless this machine wants none.
    let setting = Config::load(launch, None)?.settings.relay.filter(|relay| relay == NO_RELAY);
    let relay = setting.as_deref().unwrap_or(&host.relay);
    let direct = host.addresses.iter().copied().map(TransportAddr::Ip);
    let routes = direct.chain(link::own_relay(relay)?.map(TransportAddr::Relay));
    let address = EndpointAddr::from_parts(host.id, routes);
    let listen = match host.addresses[..] {
        [only] if only.ip().is_loopback() && relay == NO_RELAY => SocketAddr::new(only.ip(), 0),
        _ => ([0, 0, 0, 0], 0).into(),
    };
    let endpoint = link::bind(relay, listen, None).await?;

    let greet = async {
        let connecting =
            tokio::time::timeout(TIME_TO_CONNECT, endpoint.connect(address, link::ALPN));
        let connection = connecting.await.ok().context("it does not answer")??;
        let (mut outward, mut inward) = connection.open_bi().await?;
        let greeting = Greeting {
            key: key.public(),
            signature: key.sign(&link::challenge(&connection)?),
            pairing: secret.map(|secret| (secret, link::machine_name())),
        };
        link::send(&mut outward, &greeting).await?;
        let verdict: Verdict = link::receive(&mut inward).await?;
        anyhow::Ok((connection, outward, inward, verdict))
    };
    let error = match greet.await {
        Ok((connection, outward, inward, Ok(host_name))) => {
            return Ok(Visit { endpoint, connection, outward, inward, host_name });
        }
        Ok((.., Err(reason))) => HostRefused(format!("{} says: {reason}", host.name)).into(),
        Err(error) => {
            let hint = if secret.is_some() {
                "`kit daemon pair` still waiting"
            } else {
                "its daemon running, and this machine still paired"
            };
            anyhow!("cannot reach {}: {error}. Is {hint}?", host.name)
        }
    };
    tokio::spawn(async move { endpoint.close().await });
    Err(error)
}
