//! The host's side of a link. It listens only while a client is paired, or a pairing is under way.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use iroh::endpoint::{Connection, Incoming};
use iroh::{Endpoint, PublicKey, SecretKey};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::link::{self, Handshake, HandshakeReply};
use super::pairing::PendingCode;
use super::state::{HostState, StateFile, clients};
use crate::base::Environment;
use crate::client::console::say;
use crate::config::Config;
use crate::protocol::Pipe;
use crate::server::Server;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How many connections may be open that have not yet proved a key.
const MAX_HANDSHAKES: usize = 64;

pub struct Host {
    pub(super) env: Environment,
    server: Arc<Server>,
    clients: TaskTracker,
    endpoint: Mutex<Option<Endpoint>>,
    /// Held while the endpoint opens or closes.
    changing: tokio::sync::Mutex<()>,
    connections: Mutex<Vec<(PublicKey, Connection)>>,
    /// Cancels a client's turns. They outlast its connections, so there is one token for each key.
    revocations: Mutex<HashMap<PublicKey, CancellationToken>>,
    pub(super) pending_code: Mutex<Option<PendingCode>>,
    /// The pairings under way.
    pairings: TaskTracker,
}

/// Keeps the endpoint open while a pairing is under way.
pub(super) struct KeepListening {
    host: Arc<Host>,
    pairing: Option<TaskTrackerToken>,
}

impl Drop for KeepListening {
    fn drop(&mut self) {
        // The pairing must no longer count by the time of the check.
        self.pairing = None;
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let host = self.host.clone();
            runtime.spawn(async move { host.enforce_pairings().await });
        }
    }
}

impl Host {
    pub fn start(config: &Config, server: Arc<Server>, clients: TaskTracker) -> Arc<Self> {
        let host = Arc::new(Self {
            env: config.env.clone(),
            server,
            clients,
            endpoint: Mutex::default(),
            changing: Default::default(),
            connections: Mutex::default(),
            revocations: Mutex::default(),
            pending_code: Mutex::default(),
            pairings: TaskTracker::new(),
        });
        let (opening, relay) = (host.clone(), config.settings.relay.clone());
        tokio::spawn(async move {
            let opened = match self::clients(&opening.env) {
                Ok(paired) if paired.is_empty() => return,
                Ok(_) => opening.open(None, relay).await.map(drop),
                Err(error) => Err(error),
            };
            if let Err(error) = opened {
                say(format!("Paired clients cannot connect: {error:#}"));
            }
        });
        host
    }

    pub fn addresses(&self) -> Vec<String> {
        let bound = self.endpoint.lock().as_ref().map(Endpoint::bound_sockets);
        bound.iter().flatten().map(ToString::to_string).collect()
    }

    pub async fn stop(&self) {
        let endpoint = self.endpoint.lock().take();
        if let Some(endpoint) = endpoint {
            let _ = timeout(CLOSE_TIMEOUT, endpoint.close()).await;
        }
    }

    pub(super) fn keep_listening(self: &Arc<Self>) -> KeepListening {
        KeepListening { host: self.clone(), pairing: Some(self.pairings.token()) }
    }

    /// Starts to listen. An address or relay that is given replaces the stored one.
    pub(super) async fn open(
        self: &Arc<Self>,
        listen: Option<SocketAddr>,
        relay: Option<String>,
    ) -> Result<(Endpoint, HostState)> {
        let _changing = self.changing.lock().await;
        let stored = HostState::update(&self.env, |stored| Ok(stored.clone()))?;
        let relay = relay.unwrap_or_else(|| stored.relay.clone());
        let is_as_before =
            |listen: &SocketAddr| listen.port() == 0 && listen.ip() == stored.listen.ip();
        let mut listen = listen.filter(|it| !is_as_before(it)).unwrap_or(stored.listen);
        let open = self.endpoint.lock().clone();
        if let Some(endpoint) = open {
            ensure!(
                (listen, &relay) == (stored.listen, &stored.relay),
                "the daemon is listening on {} with the relay `{}`; to change that, run `kit daemon \
                 stop`, and pair with --listen ADDRESS and the `relay` setting",
                stored.listen,
                stored.relay
            );
            return Ok((endpoint, stored));
        }
        let endpoint = link::bind(&relay, listen, Some(SecretKey::from_bytes(&stored.key))).await?;
        let bound = endpoint.bound_sockets().into_iter().find(|it| it.ip() == listen.ip());
        listen = bound.unwrap_or(listen);
        let stored = HostState::update(&self.env, |stored| {
            stored.listen = listen;
            stored.relay = relay;
            Ok(stored.clone())
        })?;
        *self.endpoint.lock() = Some(endpoint.clone());
        tokio::spawn(self.clone().accept(endpoint.clone()));
        Ok((endpoint, stored))
    }

    /// Cuts off whoever is no longer paired, and stops listening if nobody is.
    pub(super) async fn enforce_pairings(&self) {
        let _changing = self.changing.lock().await;
        let paired = clients(&self.env).unwrap_or_default();
        let is_revoked = |key: &PublicKey| paired.iter().all(|client| client.key != *key);
        for (_, turns) in self.revocations.lock().extract_if(|key, _| is_revoked(key)) {
            turns.cancel();
        }
        for (key, connection) in self.connections.lock().iter() {
            if is_revoked(key) {
                connection.close(1u8.into(), b"revoked");
            }
        }
        if paired.is_empty() && self.pairings.is_empty() {
            self.stop().await;
        }
    }

    async fn accept(self: Arc<Self>, endpoint: Endpoint) {
        let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
        while let Some(incoming) = endpoint.accept().await {
            match handshakes.clone().try_acquire_owned() {
                Ok(permit) => _ = tokio::spawn(self.clone().receive(incoming, permit)),
                Err(_) => incoming.ignore(),
            }
        }
    }

    async fn receive(
        self: Arc<Self>,
        incoming: Incoming,
        permit: OwnedSemaphorePermit,
    ) -> Result<()> {
        let shake_hands = async {
            let connection = incoming.await?;
            let (sender, mut receiver) = connection.accept_bi().await?;
            let handshake: Handshake = link::receive(&mut receiver).await?;
            handshake.key.verify(&link::challenge(&connection)?, &handshake.signature)?;
            anyhow::Ok((connection, sender, receiver, handshake))
        };
        let (connection, mut sender, receiver, Handshake { key, pairing, .. }) =
            timeout(HANDSHAKE_TIMEOUT, shake_hands).await??;

        let keep_listening = self.pending_code.lock().is_some().then(|| self.keep_listening());
        let wants_session = pairing.is_none();
        let decision = match pairing {
            Some((secret, name)) => self.ask_user(key, secret, &name).await,
            None if clients(&self.env)?.iter().any(|client| client.key == key) => Ok(()),
            None => Err("this machine is not paired; run `kit daemon pair` on the host"),
        };
        let decision: HandshakeReply =
            decision.map(|()| link::machine_name()).map_err(String::from);
        if wants_session && decision.is_ok() {
            // Nothing is awaited between the check of the key and here, so no revocation is missed.
            self.connections.lock().push((key, connection.clone()));
            let server =
                self.server.for_remote(self.revocations.lock().entry(key).or_default().clone());
            drop((permit, keep_listening));
            if link::send(&mut sender, &decision).await.is_ok() {
                let pipe = Pipe::new(receiver, sender);
                self.clients.track_future(server.serve(pipe)).await;
            }
            self.connections.lock().retain(|(_, it)| it.stable_id() != connection.stable_id());
        } else {
            link::send(&mut sender, &decision).await?;
        }
        // Closing first would throw away what the client has yet to read.
        let _ = timeout(HANDSHAKE_TIMEOUT, connection.closed()).await;
        Ok(())
    }
}
