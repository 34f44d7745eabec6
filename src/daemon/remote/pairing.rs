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
use super::host::{Host, KeepListening};
use super::link;
use super::state::{Client, HostState, StateFile};
use crate::base::files;
use crate::daemon::control::{Caller, reply};

const LIFETIME: Duration = Duration::from_secs(10 * 60);
const ATTEMPTS: u8 = 3;
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ADDRESSES: usize = 4;
const EXPIRED: &str = "the code has run out; pair again for a new one";

/// A client that has shown the code, and the way to tell it whether it was accepted.
type Candidate = (Client, oneshot::Sender<bool>);

/// A code that has been shown to the user, and that no client has used yet.
pub(super) struct PendingCode {
    secret: Secret,
    attempts_left: u8,
    candidate_sender: oneshot::Sender<Candidate>,
}

/// The progress of one `kit daemon pair`, kept by its control connection.
pub struct Pairing {
    candidate_receiver: Option<oneshot::Receiver<Candidate>>,
    candidate: Option<Candidate>,
    deadline: Instant,
    _keep_listening: KeepListening,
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
        caller.daemon.host.enforce_pairings().await;
        reply(Ok(()))
    })?;
    Ok(())
}

impl Pairing {
    async fn wait(&mut self) -> Result<Client> {
        let candidate_receiver =
            self.candidate_receiver.take().context("the code has been used")?;
        let candidate = timeout_at(self.deadline, candidate_receiver).await.ok();
        let candidate = candidate.context(EXPIRED)?.ok();
        let candidate =
            candidate.context("a wrong code was tried three times; pair again for a new one")?;
        Ok(self.candidate.insert(candidate).0.clone())
    }

    fn decide(self, host: &Host, accepts: bool) -> Result<()> {
        let (client, decision) = self.candidate.context("nobody has asked to pair")?;
        if accepts {
            ensure!(Instant::now() < self.deadline, EXPIRED);
            HostState::update(&host.env, |state| {
                state.clients.retain(|known| known.key != client.key);
                state.clients.push(client);
                Ok(())
            })?;
        }
        let _ = decision.send(accepts);
        Ok(())
    }
}

impl Host {
    async fn begin_pairing(
        self: &Arc<Self>,
        listen: Option<SocketAddr>,
        relay: Option<String>,
    ) -> Result<(Pairing, Code)> {
        let keep_listening = self.keep_listening();
        let (endpoint, state) = self.open(listen, relay).await?;
        let addresses = if state.listen.ip().is_unspecified() {
            timeout(ADDRESS_TIMEOUT, addresses_of(&endpoint)).await.unwrap_or_default()
        } else {
            vec![state.listen]
        };
        ensure!(
            !addresses.is_empty() || state.relay != link::NO_RELAY,
            "this machine has no network address; name one with --listen"
        );
        let random = SecretKey::generate().to_bytes();
        let secret = *random.first_chunk().context("a key is longer than a secret")?;

        let (candidate_sender, candidate_receiver) = oneshot::channel();
        let mut pending_code = self.pending_code.lock();
        let is_free = pending_code.as_ref().is_none_or(|code| code.candidate_sender.is_closed());
        ensure!(is_free, "another `kit daemon pair` is waiting; end that one first");
        *pending_code = Some(PendingCode { secret, attempts_left: ATTEMPTS, candidate_sender });
        let pairing = Pairing {
            candidate_receiver: Some(candidate_receiver),
            candidate: None,
            deadline: Instant::now() + LIFETIME,
            _keep_listening: keep_listening,
        };
        Ok((pairing, Code { host: endpoint.id(), secret, relay: state.relay, addresses }))
    }

    /// The right secret uses the code up, whatever the user then says.
    pub(super) async fn ask_user(
        &self,
        key: PublicKey,
        secret: Secret,
        name: &str,
    ) -> Result<(), &'static str> {
        const BAD_CODE: &str = "the code is wrong, used or too old; run `kit daemon pair` again";
        let (decision, decided) = oneshot::channel();
        {
            let mut slot = self.pending_code.lock();
            let mut pending_code = slot.take().ok_or(BAD_CODE)?;
            // Digests are compared so that the time taken reveals nothing of the secret.
            if files::digest(&pending_code.secret) != files::digest(&secret) {
                pending_code.attempts_left -= 1;
                if pending_code.attempts_left > 0 {
                    *slot = Some(pending_code);
                }
                return Err(BAD_CODE);
            }
            let client = Client { name: link::plain_name(name), key };
            pending_code.candidate_sender.send((client, decision)).or(Err(BAD_CODE))?;
        }
        if decided.await == Ok(true) { Ok(()) } else { Err("the request was declined") }
    }
}

async fn addresses_of(endpoint: &Endpoint) -> Vec<SocketAddr> {
    let mut watcher = endpoint.watch_addr();
    while watcher.get().ip_addrs().next().is_none() && watcher.updated().await.is_ok() {}
    watcher.get().ip_addrs().copied().take(MAX_ADDRESSES).collect()
}
