//! The three ways to reach a server, behind one type, so that rmcp's client is compiled once.

pub mod http;
pub mod sse;
pub mod stdio;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport, Transport};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::http::{Error, Http};
use crate::base::text;

const MAX_MESSAGE: usize = 16 << 20;
const TOO_LARGE: &str = "it sent a message larger than the limit of 16 MiB";
const MAX_LOG: usize = 1500;

type Sending = BoxFuture<'static, Result<(), Error>>;

pub struct AnyTransport {
    pub channel: Channel,
    pub health: Arc<Health>,
}

pub enum Channel {
    Streamable(Box<StreamableHttpClientTransport<AuthClient<Http>>>),
    Duplex {
        send: Box<dyn Fn(ClientJsonRpcMessage) -> Sending + Send>,
        /// An error ends the connection, and says why.
        incoming: BoxStream<'static, Result<ServerJsonRpcMessage>>,
    },
}

impl Channel {
    pub fn streamable(client: AuthClient<Http>, url: &Url) -> Self {
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        Self::Streamable(Box::new(StreamableHttpClientTransport::with_client(client, config)))
    }
}

impl Transport<RoleClient> for AnyTransport {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        match &mut self.channel {
            Channel::Streamable(transport) => transport.send(message).boxed(),
            Channel::Duplex { send, .. } => send(message),
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        match &mut self.channel {
            Channel::Streamable(transport) => transport.receive().await,
            Channel::Duplex { incoming, .. } => match incoming.next().await? {
                Ok(message) => Some(message),
                Err(cause) => {
                    self.health.end(format!("{cause:#}"));
                    None
                }
            },
        }
    }

    async fn close(&mut self) -> Result<(), Error> {
        match &mut self.channel {
            Channel::Streamable(transport) => transport.close().await,
            Channel::Duplex { .. } => Ok(()),
        }
    }
}

impl Drop for AnyTransport {
    fn drop(&mut self) {
        self.health.ended.cancel();
    }
}

/// Whether a connection has ended and why, with the tail of the server's log.
#[derive(Default)]
pub struct Health {
    pub ended: CancellationToken,
    cause: OnceLock<String>,
    log: Mutex<Vec<u8>>,
}

impl Health {
    pub fn end(&self, cause: String) {
        self.cause.get_or_init(|| cause);
        self.ended.cancel();
    }

    pub fn cause(&self) -> String {
        self.with_log(self.cause.get().map_or("it closed the connection", String::as_str))
    }

    pub fn with_log(&self, problem: &str) -> String {
        let log = strip_ansi_escapes::strip(&*self.log.lock());
        match String::from_utf8_lossy(&log).trim() {
            "" => problem.into(),
            log => format!("{problem}. Its log ends:\n{}", text::code_block("", log)),
        }
    }

    fn append_log(&self, output: &[u8]) {
        let mut log = self.log.lock();
        log.extend_from_slice(output.rchunks(MAX_LOG).next().unwrap_or_default());
        let excess = log.len().saturating_sub(MAX_LOG);
        log.drain(..excess);
    }
}

/// `None` for text that is not a message, such as a banner on stdout.
fn parse(json: &[u8]) -> Option<ServerJsonRpcMessage> {
    let json = String::from_utf8_lossy(json);
    serde_json::from_str(&text::mend_surrogates(json.trim_start_matches('\u{feff}'))).ok()
}
