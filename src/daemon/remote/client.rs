//! The client's side of a link: pairing with a host, and connecting to one that is paired.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use iroh::endpoint::{Connection, RecvStream, SendStream};
use iroh::{Endpoint, EndpointAddr, SecretKey, TransportAddr};
use tokio::io::AsyncWriteExt;

use super::code::{Code, Secret};
use super::link::{self, Handshake, HandshakeReply, NO_RELAY};
use super::state::{ClientState, SavedHost, StateFile, fingerprint};
use crate::client::daemons::HostRefused;
use crate::config::Config;
use crate::protocol::{Launch, Pipe};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(12);

struct HostConnection {
    endpoint: Endpoint,
    connection: Connection,
    sender: SendStream,
    receiver: RecvStream,
    host_name: String,
}

/// Asks a host to pair, waits for its user's answer, and returns the name that it is saved under.
pub async fn pair(launch: &Launch, code: Code, name: Option<String>) -> Result<String> {
    let Code { host: id, secret, relay, addresses } = code;
    let is_taken =
        |state: &ClientState, name: &str| state.host(name).is_ok_and(|host| host.id != id);
    let key = ClientState::update(&launch.env, |state| {
        if let Some(name) = &name {
            ensure!(*name == link::plain_name(name), "a name may hold letters, digits, - _ and .");
            ensure!(
                !is_taken(state, name),
                "another host is saved as {name:?}; choose another name"
            );
        }
        Ok(SecretKey::from_bytes(&state.key))
    })?;
    let mut host = SavedHost { name: "the host".into(), id, relay, addresses };
    let remote = open(launch, &host, &key, Some(secret)).await?;
    remote.endpoint.close().await;
    ClientState::update(&launch.env, |state| {
        host.name = name.unwrap_or_else(|| link::plain_name(&remote.host_name));
        if is_taken(state, &host.name) {
            host.name = format!("{}-{}", host.name, fingerprint(&id));
        }
        state.hosts.retain(|saved| saved.id != id);
        state.hosts.push(host.clone());
        Ok(host.name)
    })
}

/// A pipe to a paired host's ACP server.
pub async fn connect(launch: &Launch, name: &str) -> Result<Pipe> {
    let state = ClientState::read(&launch.env)?;
    let mut remote =
        open(launch, state.host(name)?, &SecretKey::from_bytes(&state.key), None).await?;
    let (near, mut far) = Pipe::pair();
    tokio::spawn(async move {
        let upload = async {
            let _ = tokio::io::copy(&mut far.reader, &mut remote.sender).await;
            let _ = remote.sender.shutdown().await;
            remote.connection.closed().await;
        };
        tokio::select! {
            biased;
            _ = tokio::io::copy(&mut remote.receiver, &mut far.writer) => {}
            () = upload => {}
        }
        drop(far);
        remote.endpoint.close().await;
    });
    Ok(near)
}

/// Connects and shakes hands. With a pairing `secret`, it waits for the host's user to decide.
async fn open(
    launch: &Launch,
    host: &SavedHost,
    key: &SecretKey,
    secret: Option<Secret>,
) -> Result<HostConnection> {
    // The host's choice of relay holds, unless this machine wants none.
    let setting = Config::load(launch)?.settings.relay.filter(|relay| relay == NO_RELAY);
    let relay = setting.as_deref().unwrap_or(&host.relay);
    let direct = host.addresses.iter().copied().map(TransportAddr::Ip);
    let routes = direct.chain(link::custom_relay(relay)?.map(TransportAddr::Relay));
    let address = EndpointAddr::from_parts(host.id, routes);
    let listen = match host.addresses[..] {
        [only] if only.ip().is_loopback() && relay == NO_RELAY => SocketAddr::new(only.ip(), 0),
        _ => ([0, 0, 0, 0], 0).into(),
    };
    let endpoint = link::bind(relay, listen, None).await?;

    let shake_hands = async {
        let connecting =
            tokio::time::timeout(CONNECT_TIMEOUT, endpoint.connect(address, link::ALPN));
        let connection = connecting.await.ok().context("it does not answer")??;
        let (mut sender, mut receiver) = connection.open_bi().await?;
        let handshake = Handshake {
            key: key.public(),
            signature: key.sign(&link::challenge(&connection)?),
            pairing: secret.map(|secret| (secret, link::machine_name())),
        };
        link::send(&mut sender, &handshake).await?;
        let decision: HandshakeReply = link::receive(&mut receiver).await?;
        anyhow::Ok((connection, sender, receiver, decision))
    };
    let error = match shake_hands.await {
        Ok((connection, sender, receiver, Ok(host_name))) => {
            return Ok(HostConnection { endpoint, connection, sender, receiver, host_name });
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
