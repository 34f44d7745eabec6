//! What goes into [`Model::complete`](super::Model::complete), and what comes out of it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{Assistant, BlockContent, Part, ToolResult, ToolSpec, Usage};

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
    /// The model declined to answer, or a content filter stopped it.
    Refusal,
}

/// What a listener learns while a reply is on its way.
pub enum ReplyUpdate {
    /// Text or thought: all that has arrived since the last chunk.
    Chunk(BlockContent),
    /// The chunks so far are void, and the request goes out again after `wait`.
    Retrying { reason: String, wait: Duration },
    /// Something that the user should know, such as an image left out.
    Notice(String),
}

#[async_trait]
pub trait ReplyListener: Send {
    /// An error ends the request.
    async fn on_update(&mut self, update: ReplyUpdate) -> anyhow::Result<()>;
}

/// The listener for a request that the user does not watch, such as one for a title.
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

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let other = |error| Self { kind: FailureKind::Other, message: format!("{error:#}") };
        error.downcast().unwrap_or_else(other)
    }
}
