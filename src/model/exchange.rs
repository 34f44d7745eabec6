//! One request to a model and its reply, on any wire, with retries.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};

use super::wires::{self, Cause, Concession, Prompt, Setback};
use super::{Assistant, BlockContent, Model, Part, ToolResult, ToolSpec, Usage};

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(30))
    .with_jitter();

/// A provider that asks for a longer pause than this counts as down.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Each call of an `Assistant` message is followed by its `Result`, in the calls' order.
#[derive(Clone, Debug)]
pub enum Message {
    User(Arc<[Part]>),
    Assistant(Arc<Assistant>),
    Result(Arc<ToolResult>),
}

pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    /// The same for every request of a conversation.
    pub cache_key: &'a str,
}

#[derive(Debug)]
pub struct Reply {
    pub message: Assistant,
    pub usage: Usage,
    pub finish: Finish,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Complete,
    /// The output limit cut it short.
    Length,
    Refusal,
}

pub enum ReplyUpdate {
    /// Text or thought: all that has arrived since the last.
    Chunk(BlockContent),
    /// The chunks so far are void, and the request goes out again after `wait`.
    Retrying { reason: String, wait: Duration },
    /// Something that the user should know, such as an image left out.
    Notice(String),
}

#[async_trait]
pub trait ReplyListener: Send {
    /// An error ends the request.
    async fn on_update(&mut self, progress: ReplyUpdate) -> anyhow::Result<()>;
}

/// For side work that nobody watches.
pub struct IgnoreUpdates;

#[async_trait]
impl ReplyListener for IgnoreUpdates {
    async fn on_update(&mut self, _: ReplyUpdate) -> anyhow::Result<()> {
        Ok(())
    }
}

/// Why there is no reply. The message has the provider's own words and the next step.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// There is no model or no key to try.
    NotConnected,
    /// The provider refused the key.
    Unauthorized,
    /// The request does not fit the context window, whose size the provider may have named.
    Overflow {
        context: Option<u64>,
    },
    /// The provider stayed down through every retry, or its quota is spent.
    Unavailable,
    Other,
}

impl Model {
    /// Dropping the future ends the request.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        listener: &mut dyn ReplyListener,
    ) -> Result<Reply, Failure> {
        let mut waits = BACKOFF.with_max_times(self.options.max_retries).build();
        let mut concessions = Vec::new();
        let mut prompt = Prompt::new(self, request, &concessions);
        for notice in std::mem::take(&mut prompt.notices) {
            tell(listener, ReplyUpdate::Notice(notice)).await?;
        }
        loop {
            let token = self.endpoint.credential.token().await?;
            let refusal = match wires::attempt(&prompt, token.as_deref(), listener).await {
                Ok(mut reply) => {
                    if let Some(notice) = prompt.truncation_notice(reply.usage.input) {
                        tell(listener, ReplyUpdate::Notice(notice)).await?;
                        concessions.push(Concession::SmallWindow);
                    }
                    Concession::record(&concessions, &mut reply.message);
                    reply.usage.cost = self.cost(&reply.usage);
                    return Ok(reply);
                }
                Err(Setback::Final(failure)) => return Err(failure),
                Err(Setback::Refused(refusal)) => refusal.without(token.as_deref()),
            };
            let reason = refusal.describe(self);
            if let Some(concession) = Concession::for_refusal(&prompt, &refusal) {
                let reason = format!("{reason} {}", concession.explain());
                tell(listener, ReplyUpdate::Retrying { reason, wait: Duration::ZERO }).await?;
                concessions.push(concession);
                prompt = Prompt::new(self, request, &concessions);
                continue;
            }
            let wait = waits.next().map(|backoff| refusal.retry_after.unwrap_or(backoff));
            match wait {
                Some(wait) if refusal.cause() == Cause::Passing && wait <= LONGEST_WAIT => {
                    tell(listener, ReplyUpdate::Retrying { reason, wait }).await?;
                    tokio::time::sleep(wait).await;
                }
                _ => return Err(refusal.into_failure(self)),
            }
        }
    }

    fn cost(&self, usage: &Usage) -> f64 {
        let prices = &self.info.prices;
        let Some(price) = prices.iter().rfind(|price| usage.input > price.above).or(prices.first())
        else {
            return 0.0;
        };
        let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let items = [
            (fresh, price.input),
            (usage.cache_read, price.cache_read),
            (usage.cache_write, price.cache_write),
            (usage.output, price.output),
        ];
        items.iter().map(|(tokens, rate)| *tokens as f64 * rate).sum::<f64>() / 1e6
    }
}

pub(super) async fn tell(
    listener: &mut dyn ReplyListener,
    progress: ReplyUpdate,
) -> Result<(), Failure> {
    listener.on_update(progress).await.map_err(Failure::other)
}

impl Failure {
    pub(super) fn other(error: anyhow::Error) -> Self {
        Self { kind: FailureKind::Other, message: format!("{error:#}") }
    }
}
