//! Keys and pairings. They lie in the daemon's folder, which tools and the sandbox cannot read.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail};
use iroh::{PublicKey, SecretKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::{Environment, files, text};

/// A file that holds one value.
pub(super) trait Record: Serialize + DeserializeOwned + Default {
    const FILE: &str;

    fn read(env: &Environment) -> Result<Self> {
        Self::parse(env, files::read_text(&env.daemon_dir().join(Self::FILE))?)
    }

    fn update<T>(env: &Environment, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut outcome = None;
        files::update(&env.daemon_dir().join(Self::FILE), |stored| {
            let mut record = Self::parse(env, stored)?;
            outcome = Some(change(&mut record)?);
            Ok(serde_json::to_string(&record)? + "\n")
        })?;
        outcome.context("the file was not changed")
    }

    fn parse(env: &Environment, stored: Option<String>) -> Result<Self> {
        stored.map_or_else(|| Ok(Self::default()), |text| serde_json::from_str(&text)).with_context(
            || {
                let path = env.daemon_dir().join(Self::FILE);
                format!("{} is damaged; delete it and pair again", path.display())
            },
        )
    }
}

/// This machine as a host.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Hosting {
    pub key: [u8; 32],
    /// The port is kept, since a client without a relay has no way to learn a new one.
    pub listen: SocketAddr,
    pub relay: String,
    pub clients: Vec<Client>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub name: String,
    pub key: PublicKey,
}

/// This machine as a client.
#[derive(Serialize, Deserialize)]
pub(super) struct Visiting {
    pub key: [u8; 32],
    pub hosts: Vec<SavedHost>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedHost {
    pub name: String,
    pub id: PublicKey,
    /// The host's `relay` setting.
    pub relay: String,
    pub addresses: Vec<SocketAddr>,
}

impl Record for Hosting {
    const FILE: &str = "host.json";
}

impl Record for Visiting {
    const FILE: &str = "client.json";
}

impl Default for Hosting {
    fn default() -> Self {
        Self {
            key: SecretKey::generate().to_bytes(),
            listen: ([0, 0, 0, 0], 0).into(),
            relay: super::link::PUBLIC_RELAYS.into(),
            clients: Vec::new(),
        }
    }
}

impl Default for Visiting {
    fn default() -> Self {
        Self { key: SecretKey::generate().to_bytes(), hosts: Vec::new() }
    }
}

pub fn clients(env: &Environment) -> Result<Vec<Client>> {
    Ok(Hosting::read(env)?.clients)
}

pub fn hosts(env: &Environment) -> Result<Vec<SavedHost>> {
    Ok(Visiting::read(env)?.hosts)
}

/// What the host will show when this machine asks to pair.
pub fn own_fingerprint(env: &Environment) -> Result<String> {
    Visiting::update(env, |own| Ok(fingerprint(&SecretKey::from_bytes(&own.key).public())))
}

pub fn fingerprint(key: &PublicKey) -> String {
    text::head(&files::digest(key.as_bytes()), 16).into()
}

pub fn revoke(env: &Environment, wanted: &str) -> Result<Client> {
    Hosting::update(env, |hosting| {
        let is_it = |client: &mut Client| fingerprint(&client.key).eq_ignore_ascii_case(wanted);
        let revoked = hosting.clients.extract_if(.., is_it).next();
        revoked.with_context(|| {
            format!("no client has the fingerprint {wanted:?}; `kit daemon pair --list` lists them")
        })
    })
}

pub fn forget(env: &Environment, name: &str) -> Result<()> {
    Visiting::update(env, |own| {
        let id = own.host(name)?.id;
        own.hosts.retain(|host| host.id != id);
        Ok(())
    })
}

impl Visiting {
    pub fn host(&self, name: &str) -> Result<&SavedHost> {
        match self.hosts.iter().find(|host| host.name.eq_ignore_ascii_case(name)) {
            Some(host) => Ok(host),
            None => bail!("there is no paired host {name:?}; `kit remote --list` lists them"),
        }
    }
}
