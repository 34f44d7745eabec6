//! One request to a model and its reply, on any wire, with retries.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{Assistant, BlockContent, Model, Part, ToolResult, ToolSpec, Usage};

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

pub enum Progress {
    /// Text or thought: all that has arrived since the last.
    Chunk(BlockContent),
    /// The chunks so far are void, and the request goes out again after `wait`.
    Retrying { reason: String, wait: Duration },
    /// Something that the user should know, such as an image left out.
    Notice(String),
}

#[async_trait]
pub trait Listener: Send {
    /// An error ends the request.
    async fn hear(&mut self, progress: Progress) -> anyhow::Result<()>;
}

/// For side work that nobody watches.
pub struct Unheard;

#[async_trait]
impl Listener for Unheard {
    async fn hear(&mut self, _: Progress) -> anyhow::Result<()> {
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
        _request: &Request<'_>,
        _listener: &mut dyn Listener,
    ) -> Result<Reply, Failure> {
        Err(Failure { kind: FailureKind::Other, message: "no wire".into() })
    }
}
