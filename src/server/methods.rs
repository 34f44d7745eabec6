//! Routes each ACP request, and turns failures into errors that a user can act on.

use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::{Error, ErrorCode, RequestCancellation};
use anyhow::{Result, bail, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value, json};

use super::extensions::parse;
use super::{Peer, Server, auth, options};
use crate::base::text;
use crate::journal::UnknownSession;
use crate::model::{Failure, FailureKind};
use crate::protocol::messages::Done;
use crate::protocol::persistent::{Detach, FindSession, ListFolders, LiveSessions};
use crate::protocol::{self, acp};

/// The request itself was wrong.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Server {
    /// A prompt takes its place in the queue, and a client that detaches gives up its seat, before
    /// this returns: the meaning of the next frame may depend on it.
    pub(super) fn answer(
        self: &Arc<Self>,
        request: acp::ClientRequest,
        peer: &Arc<Peer>,
        dropped: RequestCancellation,
    ) -> BoxFuture<'static, Result<Value, Error>> {
        tracing::debug!(method = request.method(), "request");
        let (server, peer) = (self.clone(), peer.clone());
        let reply = match request {
            acp::ClientRequest::PromptRequest(request) => {
                let begun = self.begin_prompt(request, peer, dropped);
                async { begun?.await }.boxed()
            }
            acp::ClientRequest::ExtMethodRequest(request) if &*request.method == "_kit/detach" => {
                std::future::ready(self.detach(request.params.get(), &peer)).boxed()
            }
            other => async move { server.route(other, &peer, dropped).await }.boxed(),
        };
        reply.map(|reply| reply.map_err(to_error)).boxed()
    }

    fn begin_prompt(
        self: &Arc<Self>,
        request: acp::PromptRequest,
        peer: Arc<Peer>,
        dropped: RequestCancellation,
    ) -> Result<impl Future<Output = Result<Value>> + use<>> {
        let (hosted, is_lasting) = (self.hosted(&request.session_id)?, self.is_lasting);
        let ticket = hosted.queue.ticket();
        let work =
            self.clone().prompt(hosted.clone(), peer.clone(), request.prompt, ticket, dropped);
        let turn = hosted.prompts.spawn(work);
        Ok(async move {
            tokio::select! {
                biased;
                ended = turn => reply(ended??),
                () = peer.gone(), if is_lasting => bail!("the turn goes on in the daemon"),
            }
        })
    }

    fn detach(&self, params: &str, peer: &Arc<Peer>) -> Result<Value> {
        let Detach { session_id } = parse(params)?;
        ensure!(self.is_lasting, Invalid("only the daemon's sessions can be detached".into()));
        self.hosted(&session_id)?.audience.detach(peer);
        reply(Done {})
    }

    async fn route(
        self: &Arc<Self>,
        request: acp::ClientRequest,
        peer: &Arc<Peer>,
        dropped: RequestCancellation,
    ) -> Result<Value> {
        use acp::ClientRequest::*;
        match request {
            InitializeRequest(mut request) => {
                if self.is_for_remote {
                    protocol::remote::filter_capabilities(&mut request.client_capabilities);
                }
                reply(initialize(request, peer))
            }
            AuthenticateRequest(request) => tokio::select! {
                signed_in = self.authenticate(&request.method_id.0) => reply(signed_in?),
                () = dropped.cancelled() => Err(Error::request_cancelled().into()),
                () = peer.gone() => Err(Error::request_cancelled().into()),
            },
            LogoutRequest(_) => reply(self.log_out().await?),
            NewSessionRequest(request) => reply(self.new_session(request, peer)?),
            LoadSessionRequest(request) => reply(self.load_session(request, peer).await?),
            ResumeSessionRequest(request) => reply(self.resume_session(request, peer).await?),
            ForkSessionRequest(request) => reply(self.fork_session(request, peer)?),
            ListSessionsRequest(request) => reply(self.list_sessions(&request)?),
            CloseSessionRequest(request) => {
                // A load that follows must find the journal's lock free.
                let _not_being_opened = self.shared.opening.lock().await;
                let hosted = self.hosted(&request.session_id)?;
                if hosted.audience.has(peer) {
                    self.release(&hosted, peer).await;
                }
                reply(acp::CloseSessionResponse::new())
            }
            DeleteSessionRequest(request) => reply(self.delete_session(&request.session_id).await?),
            SetSessionModeRequest(request) => {
                options::set(
                    &self.hosted(&request.session_id)?.session,
                    options::APPROVAL,
                    &request.mode_id.0,
                )
                .await?;
                reply(acp::SetSessionModeResponse::new())
            }
            SetSessionConfigOptionRequest(request) => {
                let hosted = self.hosted(&request.session_id)?;
                let value = request
                    .value
                    .as_value_id()
                    .ok_or_else(|| Invalid("this option takes one of its listed values".into()))?;
                options::set(&hosted.session, &request.config_id.0, &value.0).await?;
                reply(acp::SetSessionConfigOptionResponse::new(
                    hosted.audience.options(&hosted.session),
                ))
            }
            ExtMethodRequest(request) => match (&*request.method, request.params.get()) {
                ("_kit/live_sessions", _) => reply(LiveSessions { sessions: self.live_sessions() }),
                ("_kit/find_session", params) => {
                    reply(self.find_session(parse::<FindSession>(params)?.name).await?)
                }
                ("_kit/folders", params) => {
                    reply(self.folders(parse::<ListFolders>(params)?.path).await?)
                }
                (method, params) => self.extension(method, params, peer).await,
            },
            _ => Err(Error::method_not_found().into()),
        }
    }
}

pub fn reply(response: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(response)?)
}

fn initialize(request: acp::InitializeRequest, peer: &Peer) -> acp::InitializeResponse {
    let auth_methods = auth::methods(&request.client_capabilities);
    peer.describe(request.client_capabilities);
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
