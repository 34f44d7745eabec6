//! The pairing code. It holds the host's key and addresses, so that no service has to look it up.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use iroh::PublicKey;

const PREFIX: &str = "kit";

pub(super) type Secret = [u8; 16];

#[derive(Debug, PartialEq)]
pub struct Code {
    pub host: PublicKey,
    pub secret: Secret,
    pub relay: String,
    pub addresses: Vec<SocketAddr>,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: String = self.addresses.iter().map(|it| format!(" {it}")).collect();
        // The full stop shows that none of it was cut off.
        let route = format!("{}{addresses} .", self.relay);
        let bytes = [self.host.as_bytes(), &self.secret[..], route.as_bytes()].concat();
        write!(f, "{PREFIX}{}", BASE64.encode(bytes))
    }
}

impl FromStr for Code {
    type Err = anyhow::Error;

    fn from_str(typed: &str) -> anyhow::Result<Self> {
        let parse = || {
            // A terminal may have wrapped it.
            let joined: String = typed.split_whitespace().collect();
            let bytes = BASE64.decode(joined.strip_prefix(PREFIX)?).ok()?;
            let (host, rest) = bytes.split_first_chunk()?;
            let (secret, route) = rest.split_first_chunk()?;
            let mut words = str::from_utf8(route).ok()?.strip_suffix(" .")?.split(' ');
            Some(Self {
                host: PublicKey::from_bytes(host).ok()?,
                secret: *secret,
                relay: words.next()?.into(),
                addresses: words.map(|address| address.parse().ok()).collect::<Option<_>>()?,
            })
        };
        parse()
            .context("that is not a whole pairing code; copy it from `kit daemon pair` on the host")
    }
}
