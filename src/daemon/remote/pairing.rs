//! Letting a new client in: it shows the code, and the user at the host says yes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use iroh::{Endpoint, PublicKey, SecretKey, Watcher};
use jsonrpsee::RpcModule;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};

use super::code::{Code, Secret};
use super::host::{Hold, Host};
use super::link;
use super::records::{Client, Hosting, Record};
use crate::base::files;
use crate::daemon::control::{Caller, reply};

const LIFETIME: Duration = Duration::from_secs(10 * 60);
const ATTEMPTS: u8 = 3;
const TIME_TO_FIND_ADDRESSES: Duration = Duration::from_secs(5);
const MOST_ADDRESSES: usize = 4;

/// A client that has shown the code, and the way to tell it whether it was accepted.
type Candidate = (Client, oneshot::Sender<bool>);

/// The network's side of a pairing.
pub(super) struct Window {
    secret: Secret,
    attempts_left: u8,
    knock: oneshot::Sender<Candidate>,
}

/// The user's side.
pub struct Pairing {
    knocked: Option<oneshot::Receiver<Candidate>>,
    candidate: Option<Candidate>,
    deadline: Instant,
    _hold: Hold,
}

/// Adds the control calls. The three of a pairing come in order, on one connection.
pub(in crate::daemon) fn register(methods: &mut RpcModule<Caller>) -> Result<()> {
    const NOT_BEGUN: &str = "no pairing has begun";
    methods.register_async_method("pair.begin", |params, caller, _| async move {
        let (listen, relay) = params.parse()?;
        reply(match caller.daemon.host.begin_pairing(listen, relay).await {
            Ok((pairing, code)) => {
                *caller.pairing.lock().await = Some(pairing);
                Ok(code.to_string())
            }
            Err(error) => Err(error),
        })
    })?;
    methods.register_async_method("pair.wait", |_, caller, _| async move {
        let mut pairing = caller.pairing.lock().await;
        reply(async { pairing.as_mut().context(NOT_BEGUN)?.wait().await }.await)
    })?;
    methods.register_async_method("pair.decide", |params, caller, _| async move {
        let accepts = params.one()?;
        let pairing = caller.pairing.lock().await.take().context(NOT_BEGUN);
        reply(pairing.and_then(|pairing| pairing.decide(&caller.daemon.host, accepts)))
    })?;
    methods.register_async_method("pair.review", |_, caller, _| async move {
        caller.daemon.host.review().await;
        reply(Ok(()))
    })?;
    Ok(())
}

impl Pairing {
    async fn wait(&mut self) -> Result<Client> {
        let knocked = self.knocked.take().context("the code has been used")?;
        let candidate = timeout_at(self.deadline, knocked).await.ok();
        let candidate = candidate.context("the code has run out; pair again for a new one")?.ok();
        let candidate =
            candidate.context("a wrong code was tried three times; pair again for a new one")?;
        Ok(self.candidate.insert(candidate).0.clone())
    }

    fn decide(self, host: &Host, accepts: bool) -> Result<()> {
        let (client, verdict) = self.candidate.context("nobody has asked to pair")?;
        if accepts {
            ensure!(
                Instant::now() < self.deadline,
                "the code has run out; pair again for a new one"
            );
            Hosting::update(&host.env, |hosting| {
                hosting.clients.retain(|known| known.key != client.key);
                hosting.clients.push(client);
                Ok(())
            })?;
        }
        let _ = verdict.send(accepts);
        Ok(())
    }
}

impl Host {
    async fn begin_pairing(
        self: &Arc<Self>,
        listen: Option<SocketAddr>,
        relay: Option<String>,
    ) -> Result<(Pairing, Code)> {
        let hold = self.hold();
        let (endpoint, hosting) = self.open(listen, relay).await?;
        let addresses = if hosting.listen.ip().is_unspecified() {
            timeout(TIME_TO_FIND_ADDRESSES, addresses_of(&endpoint)).await.unwrap_or_default()
        } else {
            vec![hosting.listen]
        };
        ensure!(
            !addresses.is_empty() || hosting.relay != link::NO_RELAY,
            "this machine has no network address; name one with --listen"
        );
        let random = SecretKey::generate().to_bytes();
        let secret = *random.first_chunk().context("a key is longer than a secret")?;

        let (knock, knocked) = oneshot::channel();
        let mut window = self.window.lock();
        let is_free = window.as_ref().is_none_or(|window| window.knock.is_closed());
        ensure!(is_free, "another `kit daemon pair` is waiting; end that one first");
        *window = Some(Window { secret, attempts_left: ATTEMPTS, knock });
        let deadline = Instant::now() + LIFETIME;
        Ok((
            Pairing { knocked: Some(knocked), candidate: None, deadline, _hold: hold },
            Code { host: endpoint.id(), secret, relay: hosting.relay, addresses },
        ))
    }

    /// The right secret uses the window up, whatever the user then says.
    pub(super) async fn ask_user(
        &self,
        key: PublicKey,
        secret: Secret,
        name: &str,
    ) -> Result<(), &'static str> {
        const NO_GOOD: &str = "the code is wrong, used or too old; run `kit daemon pair` again";
        let (verdict, decided) = oneshot::channel();
        {
            let mut slot = self.window.lock();
            let mut window = slot.take().ok_or(NO_GOOD)?;
            // Comparing digests tells a stopwatch nothing about the secret.
            if files::digest(&window.secret) != files::digest(&secret) {
                window.attempts_left -= 1;
                *slot = Some(window).filter(|window| window.attempts_left > 0);
                return Err(NO_GOOD);
            }
            let client = Client { name: link::plain_name(name), key };
            window.knock.send((client, verdict)).or(Err(NO_GOOD))?;
        }
        if decided.await == Ok(true) { Ok(()) } else { Err("the request was declined") }
    }
}

async fn addresses_of(endpoint: &Endpoint) -> Vec<SocketAddr> {
    let mut watcher = endpoint.watch_addr();
    while watcher.get().ip_addrs().next().is_none() && watcher.updated().await.is_ok() {}
    watcher.get().ip_addrs().copied().take(MOST_ADDRESSES).collect()
}
