//! What both ends of a link share: the endpoint, and the handshake that comes before any ACP.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, anyhow, ensure};
use iroh::endpoint::{Connection, QuicTransportConfig, RecvStream, SendStream, presets};
use iroh::{Endpoint, PublicKey, RelayMode, RelayUrl, SecretKey, Signature};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::code::Secret;
use crate::base::text;
use crate::platform::system;

pub const ALPN: &[u8] = b"kit/1";
pub const PUBLIC_RELAYS: &str = "public";
pub const NO_RELAY: &str = "none";
const MAX_MESSAGE: u16 = 4096;

/// What a client sends first. An iroh relay serves one connection per endpoint key, and a client
/// may have many windows, so each uses a throwaway key and proves the paired one by a signature.
#[derive(Serialize, Deserialize)]
pub struct Handshake {
    pub key: PublicKey,
    pub signature: Signature,
    /// The secret of a pairing code, and the client's name.
    pub pairing: Option<(Secret, String)>,
}

/// The host's name, or its reason for refusing.
pub type HandshakeReply = Result<String, String>;

/// Bytes that only the two ends of this connection know, so that a signature fits no other.
pub fn challenge(connection: &Connection) -> Result<[u8; 32]> {
    let mut challenge = [0; 32];
    let exported = connection.export_keying_material(&mut challenge, b"kit client key", ALPN);
    exported.ok().context("the connection has no keys")?;
    Ok(challenge)
}

/// The address in a `relay` setting, unless that is `public` or `none`.
pub fn custom_relay(setting: &str) -> Result<Option<RelayUrl>> {
    if [PUBLIC_RELAYS, NO_RELAY].contains(&setting) {
        return Ok(None);
    }
    let is_address = ["http://", "https://"].iter().any(|scheme| setting.starts_with(scheme));
    let url = setting.parse().ok().filter(|_| is_address && !setting.contains(' '));
    url.map(Some).with_context(|| {
        format!("`relay` must be an https:// address, `none` or `public`, not {setting:?}")
    })
}

/// Only an endpoint with a `key` takes connections. Only the public relays come with iroh's
/// lookup service; otherwise nobody is contacted but the peer and the relay named.
pub async fn bind(relay: &str, listen: SocketAddr, key: Option<SecretKey>) -> Result<Endpoint> {
    let mut builder = match custom_relay(relay)? {
        None if relay == PUBLIC_RELAYS => Endpoint::builder(presets::N0),
        None => Endpoint::builder(presets::Minimal).relay_mode(RelayMode::Disabled),
        Some(url) => Endpoint::builder(presets::Minimal).relay_mode(RelayMode::custom([url])),
    };
    if listen.ip() != Ipv4Addr::UNSPECIFIED {
        builder = builder.clear_ip_transports();
    }
    if let Some(key) = key {
        builder = builder.secret_key(key).alpns(vec![ALPN.into()]);
    }
    let one_stream = QuicTransportConfig::builder()
        .max_concurrent_bidi_streams(1u8.into())
        .max_concurrent_uni_streams(0u8.into());
    let bound = builder.transport_config(one_stream.build()).bind_addr(listen)?.bind().await;
    bound.map_err(|error| anyhow!("cannot listen on {listen}: {error:#}"))
}

pub async fn send(stream: &mut SendStream, message: &impl Serialize) -> Result<()> {
    let bytes = serde_json::to_vec(message)?;
    stream.write_u16(bytes.len().try_into()?).await?;
    Ok(stream.write_all(&bytes).await?)
}

pub async fn receive<T: DeserializeOwned>(stream: &mut RecvStream) -> Result<T> {
    let length = stream.read_u16().await?;
    ensure!(length <= MAX_MESSAGE, "the greeting is too long");
    let mut bytes = vec![0; length.into()];
    stream.read_exact(&mut bytes).await?;
    Ok(serde_json::from_slice(&bytes)?)
}

pub fn machine_name() -> String {
    plain_name(&system::host_name())
}

/// The other machine chooses its name, which this one shows and has the user type.
pub fn plain_name(name: &str) -> String {
    let plain = name.chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c));
    match text::head(plain.collect::<String>().trim_start_matches('-'), 64) {
        "" => "unnamed".into(),
        name => name.into(),
    }
}
