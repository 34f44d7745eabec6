//! Routes each ACP request, and turns failures into errors that a user can act on.

use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::{Error, ErrorCode, RequestCancellation};
use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Connection, auth, kit_methods, listing, opening, options, prompt};
use crate::base::text;
use crate::engine::Invalid;
use crate::journal::UnknownSession;
use crate::model::{Failure, FailureKind};
use crate::protocol::{self, acp};

/// A prompt takes its place in the queue, and a detaching client leaves its session, before this
/// returns: the meaning of the next frame may depend on it.
pub fn answer(
    connection: &Arc<Connection>,
    request: acp::ClientRequest,
    dropped: RequestCancellation,
) -> BoxFuture<'static, Result<Value, Error>> {
    tracing::debug!(method = request.method(), "request");
    let connection = connection.clone();
    let reply = match request {
        acp::ClientRequest::PromptRequest(request) => {
            let started = prompt::start(connection, request, dropped);
            async { reply(started?.await?) }.boxed()
        }
        acp::ClientRequest::ExtMethodRequest(request) if &*request.method == "_kit/detach" => {
            std::future::ready(kit_methods::detach(&connection, request.params.get())).boxed()
        }
        other => async move { route(&connection, other, dropped).await }.boxed(),
    };
    reply.map(|reply| reply.map_err(to_error)).boxed()
}

async fn route(
    connection: &Connection,
    request: acp::ClientRequest,
    dropped: RequestCancellation,
) -> Result<Value> {
    use acp::ClientRequest::*;
    match request {
        InitializeRequest(request) => reply(initialize(connection, request.client_capabilities)),
        AuthenticateRequest(request) => tokio::select! {
            signed_in = auth::authenticate(connection, &request.method_id.0) => reply(signed_in?),
            () = dropped.cancelled() => Err(Error::request_cancelled().into()),
            () = connection.peer.disconnected() => Err(Error::request_cancelled().into()),
        },
        LogoutRequest(_) => reply(auth::log_out(connection).await?),
        NewSessionRequest(request) => reply(opening::new(connection, request)?),
        LoadSessionRequest(request) => reply(opening::load(connection, request).await?),
        ResumeSessionRequest(request) => reply(opening::resume(connection, request).await?),
        ForkSessionRequest(request) => reply(opening::fork(connection, request)?),
        ListSessionsRequest(request) => reply(listing::sessions(connection, &request)?),
        CloseSessionRequest(request) => {
            connection.sessions().release(&request.session_id.0, connection.peer.id).await?;
            reply(acp::CloseSessionResponse::new())
        }
        DeleteSessionRequest(request) => {
            connection.sessions().delete(&request.session_id.0, &connection.launch().env).await?;
            reply(acp::DeleteSessionResponse::new())
        }
        SetSessionModeRequest(request) => {
            let session = connection.session(&request.session_id)?;
            session.configure(options::choice(options::APPROVAL, &request.mode_id.0)?).await?;
            reply(acp::SetSessionModeResponse::new())
        }
        SetSessionConfigOptionRequest(request) => {
            let session = connection.session(&request.session_id)?;
            let value = request.value.as_value_id();
            let value =
                value.ok_or(Invalid("this option takes one of its listed values".into()))?;
            session.configure(options::choice(&request.config_id.0, &value.0)?).await?;
            reply(acp::SetSessionConfigOptionResponse::new(options::all(session.options())))
        }
        ExtMethodRequest(request) => {
            kit_methods::route(connection, &request.method, request.params.get()).await
        }
        _ => Err(Error::method_not_found().into()),
    }
}

pub fn reply(response: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(response)?)
}

fn initialize(
    connection: &Connection,
    mut offered: acp::ClientCapabilities,
) -> acp::InitializeResponse {
    if connection.is_remote() {
        protocol::remote::filter_capabilities(&mut offered);
    }
    let auth_methods = auth::methods(&offered);
    connection.peer.set_capabilities(offered);
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .delete(acp::SessionDeleteCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new())
        .fork(acp::SessionForkCapabilities::new())
        .additional_directories(acp::SessionAdditionalDirectoriesCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(
            acp::PromptCapabilities::new().image(true).audio(true).embedded_context(true),
        )
        .mcp_capabilities(acp::McpCapabilities::new().http(true).sse(true))
        .session_capabilities(sessions)
        .auth(acp::AgentAuthCapabilities::new().logout(acp::LogoutCapabilities::new()))
        .meta(protocol::to_meta(&json!({})));
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .auth_methods(auth_methods)
        .agent_info(acp::Implementation::new("kit", env!("CARGO_PKG_VERSION")))
        .meta(acp::Meta::from_iter([("steering".into(), json!({"supported": true}))]))
}

/// Clients show the message alone, on one line, so it holds the whole chain of causes.
fn to_error(error: anyhow::Error) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(ready) => return ready,
        Err(error) => error,
    };
    let code = if error
        .downcast_ref::<Failure>()
        .is_some_and(|failure| failure.kind == FailureKind::NotConnected)
    {
        ErrorCode::AUTH_REQUIRED
    } else if error.is::<UnknownSession>() {
        ErrorCode::RESOURCE_NOT_FOUND
    } else if error.is::<Invalid>() {
        ErrorCode::INVALID_PARAMS
    } else {
        ErrorCode::INTERNAL_ERROR
    };
    let whole = format!("{error:#}");
    let detail = whole.contains('\n').then(|| json!({"detail": whole}));
    Error::new(code, text::one_line(&whole, 4_000)).data(detail)
}
