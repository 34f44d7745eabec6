//! Keys and pairings. They lie in the daemon's folder, which tools and the sandbox cannot read.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail};
use iroh::{PublicKey, SecretKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::base::{Environment, files, text};

/// A JSON file in the daemon's folder.
pub(super) trait StateFile: Serialize + DeserializeOwned + Default {
    const FILE: &str;

    fn read(env: &Environment) -> Result<Self> {
        Self::parse(env, files::read_text(&env.daemon_dir().join(Self::FILE))?)
    }

    fn update<T>(env: &Environment, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut outcome = None;
        files::update(&env.daemon_dir().join(Self::FILE), |stored| {
            let mut state = Self::parse(env, stored)?;
            outcome = Some(change(&mut state)?);
            Ok(serde_json::to_string(&state)? + "\n")
        })?;
        outcome.context("the file was not changed")
    }

    fn parse(env: &Environment, stored: Option<String>) -> Result<Self> {
        let Some(text) = stored else { return Ok(Self::default()) };
        let path = env.daemon_dir().join(Self::FILE);
        serde_json::from_str(&text)
            .with_context(|| format!("{} is damaged; delete it and pair again", path.display()))
    }
}

/// This machine as a host.
#[derive(Clone, SmartDefault, Serialize, Deserialize)]
pub(super) struct HostState {
    #[default(SecretKey::generate().to_bytes())]
    pub key: [u8; 32],
    /// The port is kept, since a client without a relay has no way to learn a new one.
    #[default(([0, 0, 0, 0], 0).into())]
    pub listen: SocketAddr,
    #[default(super::link::PUBLIC_RELAYS.into())]
    pub relay: String,
    pub clients: Vec<Client>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub name: String,
    pub key: PublicKey,
}

/// This machine as a client.
#[derive(SmartDefault, Serialize, Deserialize)]
pub(super) struct ClientState {
    #[default(SecretKey::generate().to_bytes())]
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

impl StateFile for HostState {
    const FILE: &str = "host.json";
}

impl StateFile for ClientState {
    const FILE: &str = "client.json";
}

pub fn clients(env: &Environment) -> Result<Vec<Client>> {
    Ok(HostState::read(env)?.clients)
}

pub fn hosts(env: &Environment) -> Result<Vec<SavedHost>> {
    Ok(ClientState::read(env)?.hosts)
}

/// What the host will show when this machine asks to pair.
pub fn own_fingerprint(env: &Environment) -> Result<String> {
    ClientState::update(env, |own| Ok(fingerprint(&SecretKey::from_bytes(&own.key).public())))
}

pub fn fingerprint(key: &PublicKey) -> String {
    text::head(&files::digest(key.as_bytes()), 16).into()
}

pub fn revoke(env: &Environment, wanted: &str) -> Result<Client> {
    HostState::update(env, |state| {
        let is_it = |client: &mut Client| fingerprint(&client.key).eq_ignore_ascii_case(wanted);
        let revoked = state.clients.extract_if(.., is_it).next();
        revoked.with_context(|| {
            format!("no client has the fingerprint {wanted:?}; `kit daemon pair --list` lists them")
        })
    })
}

pub fn forget(env: &Environment, name: &str) -> Result<()> {
    ClientState::update(env, |own| {
        let id = own.host(name)?.id;
        own.hosts.retain(|host| host.id != id);
        Ok(())
    })
}

impl ClientState {
    pub fn host(&self, name: &str) -> Result<&SavedHost> {
        match self.hosts.iter().find(|host| host.name.eq_ignore_ascii_case(name)) {
            Some(host) => Ok(host),
            None => bail!("there is no paired host {name:?}; `kit remote --list` lists them"),
        }
    }
}
