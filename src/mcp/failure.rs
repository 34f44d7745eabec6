//! rmcp's errors in the user's words. Each is a clause about the server: "it answered HTTP 500".

use anyhow::anyhow;
use reqwest::StatusCode;
use rmcp::model::ErrorData;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;

use super::transport::Health;
use super::transport::http::{Error, Failure};
use crate::base::text;

#[derive(Debug, thiserror::Error)]
#[error("it needs a sign-in")]
pub struct Unauthorized {
    /// The `WWW-Authenticate` header, which may be empty.
    pub challenge: String,
}

/// A JSON-RPC error.
#[derive(Debug, thiserror::Error)]
#[error("it answered: {} (code {})", text::elide(&.0.message, 4000), .0.code.0)]
pub struct Rejected(pub ErrorData);

pub fn http_status(error: &anyhow::Error) -> Option<StatusCode> {
    error.downcast_ref::<Failure>()?.status
}

/// The kind of an error, for the log. Its text may quote the server, and so hold a secret.
pub fn label(error: &anyhow::Error) -> &'static str {
    if error.is::<Unauthorized>() {
        "unauthorized"
    } else if error.is::<Rejected>() {
        "rejected"
    } else {
        "failed"
    }
}

pub fn of_handshake(error: ClientInitializeError, health: &Health) -> anyhow::Error {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_sending(&error),
        ClientInitializeError::JsonRpcError(error) => Rejected(error).into(),
        ClientInitializeError::ConnectionClosed(_) => anyhow!(health.cause()),
        other => anyhow!(health.with_log(&text::one_line(&other.to_string(), 300))),
    }
}

pub fn of_request(error: ServiceError, health: &Health) -> anyhow::Error {
    match error {
        ServiceError::TransportSend(error) => of_sending(&error),
        ServiceError::McpError(error) => Rejected(error).into(),
        ServiceError::TransportClosed => anyhow!(health.cause()),
        other => anyhow!(other.to_string()),
    }
}

pub fn of_transport(error: &Error) -> anyhow::Error {
    match (error, error.auth_challenge()) {
        (_, Some(challenge)) => Unauthorized { challenge: challenge.into() }.into(),
        (Error::Client(failure), _) => failure.clone().into(),
        _ => anyhow!(error.to_string()),
    }
}

fn of_sending(error: &DynamicTransportError) -> anyhow::Error {
    error.error.downcast_ref().map_or_else(|| anyhow!(error.error.to_string()), of_transport)
}
