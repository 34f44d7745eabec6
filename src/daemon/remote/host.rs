//! The daemon's door to the network. It is open only while a client is paired, or about to be.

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

use super::link::{self, Greeting, Verdict};
use super::pairing::Window;
use super::records::{Hosting, Record, clients};
use crate::base::Environment;
use crate::client::console::say;
use crate::config::Config;
use crate::protocol::Pipe;
use crate::server::Server;

const TIME_TO_GREET: Duration = Duration::from_secs(10);
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);
/// So many connections may be yet to show a key.
const MAX_STRANGERS: usize = 64;

pub struct Host {
    pub(super) env: Environment,
    server: Arc<Server>,
    clients: TaskTracker,
    endpoint: Mutex<Option<Endpoint>>,
    /// Held while the endpoint opens or closes.
    changing: tokio::sync::Mutex<()>,
    admitted: Mutex<Vec<(PublicKey, Connection)>>,
    /// One for each key, since a client's turns outlast its connections.
    revocations: Mutex<HashMap<PublicKey, CancellationToken>>,
    pub(super) window: Mutex<Option<Window>>,
    /// The pairings under way.
    holds: TaskTracker,
}

/// Keeps the door open for a pairing.
pub(super) struct Hold(Arc<Host>, Option<TaskTrackerToken>);

impl Drop for Hold {
    fn drop(&mut self) {
        self.1.take();
        self.0.review_soon();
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
            admitted: Mutex::default(),
            revocations: Mutex::default(),
            window: Mutex::default(),
            holds: TaskTracker::new(),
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
            let _ = timeout(TIME_TO_LEAVE, endpoint.close()).await;
        }
    }

    pub(super) fn hold(self: &Arc<Self>) -> Hold {
        Hold(self.clone(), Some(self.holds.token()))
    }

    /// Listens as it last did, or as it is now told to, which it then remembers.
    pub(super) async fn open(
        self: &Arc<Self>,
        listen: Option<SocketAddr>,
        relay: Option<String>,
    ) -> Result<(Endpoint, Hosting)> {
        let _changing = self.changing.lock().await;
        let stored = Hosting::update(&self.env, |stored| Ok(stored.clone()))?;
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
        let stored = Hosting::update(&self.env, |stored| {
            (stored.listen, stored.relay) = (listen, relay);
            Ok(stored.clone())
        })?;
        *self.endpoint.lock() = Some(endpoint.clone());
        tokio::spawn(self.clone().accept(endpoint.clone()));
        Ok((endpoint, stored))
    }

    /// Cuts off whoever is no longer paired, and stops listening if nobody is.
    pub(super) async fn review(&self) {
        let _changing = self.changing.lock().await;
        let paired = clients(&self.env).unwrap_or_default();
        let is_revoked = |key: &PublicKey| paired.iter().all(|client| client.key != *key);
        self.revocations
            .lock()
            .extract_if(|key, _| is_revoked(key))
            .for_each(|(_, turns)| turns.cancel());
        for (key, connection) in self.admitted.lock().iter() {
            if is_revoked(key) {
                connection.close(1u8.into(), b"revoked");
            }
        }
        if paired.is_empty() && self.holds.is_empty() {
            self.stop().await;
        }
    }

    fn review_soon(self: &Arc<Self>) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let host = self.clone();
            runtime.spawn(async move { host.review().await });
        }
    }

    async fn accept(self: Arc<Self>, endpoint: Endpoint) {
        let strangers = Arc::new(Semaphore::new(MAX_STRANGERS));
        while let Some(incoming) = endpoint.accept().await {
            match strangers.clone().try_acquire_owned() {
                Ok(permit) => _ = tokio::spawn(self.clone().receive(incoming, permit)),
                Err(_) => incoming.ignore(),
            }
        }
    }

    async fn receive(
        self: Arc<Self>,
        incoming: Incoming,
        stranger: OwnedSemaphorePermit,
    ) -> Result<()> {
        let greet = async {
            let connection = incoming.await?;
            let (outward, mut inward) = connection.accept_bi().await?;
            let greeting: Greeting = link::receive(&mut inward).await?;
            greeting.key.verify(&link::challenge(&connection)?, &greeting.signature)?;
            anyhow::Ok((connection, outward, inward, greeting))
        };
        let (connection, mut outward, inward, Greeting { key, pairing, .. }) =
            timeout(TIME_TO_GREET, greet).await??;

        let hold = self.window.lock().is_some().then(|| self.hold());
        let is_visit = pairing.is_none();
        let verdict = match pairing {
            Some((secret, name)) => self.ask_user(key, secret, &name).await,
            None if clients(&self.env)?.iter().any(|client| client.key == key) => Ok(()),
            None => Err("this machine is not paired; run `kit daemon pair` on the host"),
        };
        let verdict: Verdict = verdict.map(|()| link::machine_name()).map_err(String::from);
        if is_visit && verdict.is_ok() {
            // With no wait since the check, so that a revocation cannot slip in between.
            self.admitted.lock().push((key, connection.clone()));
            let server =
                self.server.for_remote(self.revocations.lock().entry(key).or_default().clone());
            drop((stranger, hold));
            if link::send(&mut outward, &verdict).await.is_ok() {
                let pipe = Pipe::new(inward, outward);
                self.clients.track_future(server.serve(pipe)).await;
            }
            self.admitted.lock().retain(|(_, it)| it.stable_id() != connection.stable_id());
        } else {
            link::send(&mut outward, &verdict).await?;
        }
        // Closing first would throw away what the client has yet to read.
        let _ = timeout(TIME_TO_GREET, connection.closed()).await;
        Ok(())
    }
}
