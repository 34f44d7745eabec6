//! What the server and its clients share: the line transport and kit's additions to ACP.

pub mod extension_ui;
mod launch;
pub mod messages;
pub mod persistent;
mod pipe;
pub mod remote;
mod transport;

#[cfg(test)]
mod tests;

pub use agent_client_protocol::v1::schema as acp;
pub use launch::{ClientTool, Launch};
pub use pipe::Pipe;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use transport::{Backlog, MAX_FRAME, transport};

const META_KEY: &str = "kit";

/// Wraps kit's own fields for a message's `_meta`.
pub fn to_meta(fields: &impl Serialize) -> acp::Meta {
    acp::Meta::from_iter([(META_KEY.into(), serde_json::json!(fields))])
}

/// Reads kit's own fields from a message's `_meta`; they have their defaults if it has none.
pub fn from_meta<T: DeserializeOwned + Default>(meta: &Option<acp::Meta>) -> serde_json::Result<T> {
    meta.as_ref()
        .and_then(|meta| meta.get(META_KEY))
        .map_or_else(|| Ok(T::default()), T::deserialize)
}
