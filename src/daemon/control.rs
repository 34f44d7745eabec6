//! The control API: JSON-RPC, one call a line, on a socket of its own.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::{SinkExt, StreamExt};
use jsonrpsee::RpcModule;
use jsonrpsee::types::{ErrorObjectOwned, Response, ResponseSuccess};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::codec::{Framed, LinesCodec};

use super::{Daemon, Shutdown, program, socket};
use crate::base::Environment;
use crate::platform::socket::Stream;

const MAX_LINE: usize = 1 << 16;
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub version: String,
    pub sessions: usize,
    pub clients: usize,
    /// Where it listens for paired clients; empty if it does not.
    pub addresses: Vec<String>,
}

/// The answer to `refresh`, by which a client says what kit it is.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VersionCheck {
    Current,
    Restarting,
    /// It will restart once it is idle.
    Outdated,
}

/// What the calls on one connection share.
pub(super) struct Caller {
    pub daemon: Arc<Daemon>,
    /// Takes effect once the reply is written.
    shutdown: Mutex<Option<Shutdown>>,
    /// A pairing lasts no longer than the connection that began it.
    #[cfg(feature = "remote")]
    pub pairing: tokio::sync::Mutex<Option<super::remote::Pairing>>,
}

pub(super) async fn serve(daemon: Arc<Daemon>, stream: Stream) -> Result<()> {
    let caller = Arc::new(Caller {
        daemon,
        shutdown: Mutex::default(),
        #[cfg(feature = "remote")]
        pairing: Default::default(),
    });
    let (methods, mut lines) = (methods(caller.clone())?, lines(stream));
    while let Some(call) = lines.next().await.transpose()? {
        let (reply, _) = tokio::select! {
            biased;
            answered = methods.raw_json_request(&call, 1) => answered?,
            // A caller that hangs up abandons its call, which may be a wait for a pairing.
            _ = lines.next() => break,
        };
        lines.send(reply.get()).await?;
        if let Some(shutdown) = caller.shutdown.lock().take() {
            let _ = caller.daemon.end.send(shutdown);
        }
    }
    Ok(())
}

fn methods(caller: Arc<Caller>) -> Result<RpcModule<Caller>> {
    let mut methods = RpcModule::from_arc(caller);
    methods.register_method("status", |_, Caller { daemon, .. }, _| {
        #[cfg(feature = "remote")]
        let addresses = daemon.host.addresses();
        #[cfg(not(feature = "remote"))]
        let addresses = Vec::new();
        reply(Ok(Status {
            pid: std::process::id(),
            version: program::VERSION.into(),
            sessions: daemon.server.sessions().list().len(),
            clients: daemon.clients.len(),
            addresses,
        }))
    })?;
    methods.register_method("stop", |_, caller, _| {
        *caller.shutdown.lock() = Some(Shutdown::Stop);
        reply(Ok(()))
    })?;
    methods.register_method("refresh", |params, Caller { daemon, shutdown, .. }, _| {
        let (version, path): (String, PathBuf) = params.parse()?;
        daemon.program.note_client_version(&version, path);
        *shutdown.lock() = daemon.pending_upgrade().map(Shutdown::Restart);
        reply(Ok(match (daemon.program.successor(), shutdown.lock().is_some()) {
            (_, true) => VersionCheck::Restarting,
            (Some(_), false) => VersionCheck::Outdated,
            (None, false) => VersionCheck::Current,
        }))
    })?;
    #[cfg(feature = "remote")]
    super::remote::register(&mut methods)?;
    Ok(methods)
}

/// One type for every reply keeps the library's generic code in the binary once.
pub(super) fn reply(outcome: Result<impl Serialize>) -> Result<Value, ErrorObjectOwned> {
    let failed = |error| ErrorObjectOwned::owned(-32000, format!("{error:#}"), None::<()>);
    outcome.and_then(|result| Ok(serde_json::to_value(result)?)).map_err(failed)
}

fn lines(stream: Stream) -> Framed<Stream, LinesCodec> {
    Framed::new(stream, LinesCodec::new_with_max_length(MAX_LINE))
}

/// A client's connection to the control socket.
pub struct Control(Framed<Stream, LinesCodec>);

impl Control {
    pub async fn connect(env: &Environment) -> Result<Self> {
        Ok(Self(lines(socket::connect(&env.daemon_dir(), socket::CONTROL).await?)))
    }

    pub async fn call<T: DeserializeOwned>(&mut self, method: &str, params: Value) -> Result<T> {
        let reply = tokio::time::timeout(REPLY_TIMEOUT, self.wait_for(method, params)).await;
        reply.ok().context("the daemon does not answer; use --no-daemon, or end its process")?
    }

    /// A call without a timeout, for one that waits on a person.
    pub async fn wait_for<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<T> {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.0.send(call.to_string()).await.ok().context("the daemon has stopped")?;
        let line = self.0.next().await.and_then(Result::ok).context("the daemon has stopped")?;
        let reply = ResponseSuccess::try_from(serde_json::from_str::<Response<Value>>(&line)?);
        Ok(serde_json::from_value(reply.map_err(|error| anyhow!("{}", error.message()))?.result)?)
    }

    /// Waits until the daemon has gone.
    pub async fn closed(mut self) {
        self.0.next().await;
    }
}
