//! The HTTP requests of both remote transports. rmcp's own client would drop a message that holds
//! half a surrogate pair.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Context;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, InsufficientScopeError, SseError, StreamableHttpClient, StreamableHttpError,
    StreamableHttpPostResponse as Answer,
};
use sse_stream::{Sse, SseStream};
use url::Url;

use super::{MAX_MESSAGE, TOO_LARGE};
use crate::base::http::{Network, read_body};
use crate::base::text;
use crate::mcp::client_credentials::ClientCredentials;

const SESSION_ID: &str = "mcp-session-id";

pub type Error = StreamableHttpError<Failure>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    pub status: Option<StatusCode>,
    reason: String,
}

impl Failure {
    fn new(reason: impl Into<String>) -> Self {
        Self { status: None, reason: reason.into() }
    }

    fn refusal(status: StatusCode, body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body);
        let detail = if body.starts_with('<') { String::new() } else { text::one_line(&body, 300) };
        let reason = format!("it answered HTTP {status} {detail}").trim_end().into();
        Self { status: Some(status), reason }
    }
}

/// The error's URL is left out, since it may hold a key.
impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::new(format!("{:#}", anyhow::Error::from(error.without_url())))
    }
}

#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    headers: HeaderMap,
    grant: Option<Arc<ClientCredentials>>,
}

impl Http {
    pub async fn new(
        network: &Network,
        url: &Url,
        configured: &[(String, String)],
        grant: Option<ClientCredentials>,
    ) -> anyhow::Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in configured {
            let invalid = || format!("its header {name:?} is not valid");
            let mut value = HeaderValue::try_from(value).with_context(invalid)?;
            value.set_sensitive(true);
            headers.append(HeaderName::try_from(name).with_context(invalid)?, value);
        }
        // Loading certificates takes milliseconds.
        let (network, url) = (network.clone(), url.clone());
        let client = tokio::task::spawn_blocking(move || network.client(&url)).await??;
        Ok(Self { client, headers, grant: grant.map(Arc::new) })
    }

    async fn send(
        &self,
        mut request: RequestBuilder,
        session: Option<&str>,
        token: Option<String>,
        protocol_headers: Headers,
    ) -> Result<Response, Error> {
        if let Some(session) = session {
            request = request.header(SESSION_ID, session);
        }
        let request = request
            .header(header::ACCEPT, "application/json, text/event-stream")
            .headers(protocol_headers.into_iter().collect());
        let response = match &self.grant {
            Some(grant) => self.send_granted(request, grant).await,
            None => self.send_with(request, token.as_deref()).await,
        };
        let response = response.map_err(Error::Client)?;
        // Signing in would not help where the user's own header or grant overrides the token.
        let may_sign_in = self.grant.is_none() && !self.headers.contains_key(header::AUTHORIZATION);
        let challenge = challenge_of(&response);
        match response.status() {
            StatusCode::UNAUTHORIZED if may_sign_in => {
                Err(Error::AuthRequired(AuthRequiredError::new(challenge)))
            }
            StatusCode::FORBIDDEN if may_sign_in && challenge.contains("insufficient_scope") => {
                Err(Error::InsufficientScope(InsufficientScopeError::new(challenge, None)))
            }
            StatusCode::NOT_FOUND if session.is_some() => Err(Error::SessionExpired),
            _ => Ok(response),
        }
    }

    /// A request that was refused its token has had no effect, so it goes again with a new one.
    async fn send_granted(
        &self,
        request: RequestBuilder,
        grant: &ClientCredentials,
    ) -> Result<Response, Failure> {
        let (token, again) = (grant.token().await, request.try_clone());
        let response = self.send_with(request, token.as_deref()).await?;
        let Some(again) = again.filter(|_| response.status() == StatusCode::UNAUTHORIZED) else {
            return Ok(response);
        };
        let renewed = grant.renew(token.as_deref(), &challenge_of(&response)).await;
        let token = renewed.map_err(|error| Failure::new(format!("{error:#}")))?;
        self.send_with(again, Some(&token)).await
    }

    async fn send_with(
        &self,
        mut request: RequestBuilder,
        token: Option<&str>,
    ) -> Result<Response, Failure> {
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        Ok(request.headers(self.headers.clone()).send().await?)
    }
}

impl StreamableHttpClient for Http {
    type Error = Failure;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Answer, Error> {
        let request = self.client.post(&*url).json(&message);
        let response = self.send(request, session.as_deref(), token, headers).await?;
        let (status, new_session) = (response.status(), header_of(&response, SESSION_ID));
        if status == StatusCode::OK && has_type(&response, "text/event-stream") {
            return Ok(Answer::Sse(events(response), new_session));
        }
        let is_page = has_type(&response, "text/html");
        let body = read_body(response, MAX_MESSAGE).await;
        let body = body.map_err(|error| Error::Client(Failure::new(error.to_string())))?;
        match (super::parse(&body), message.into_request()) {
            (Some(reply), _) if status.is_success() => Ok(Answer::Json(reply, new_session)),
            // Servers without sessions send protocol errors with a failing status, some with no id.
            (Some(ServerJsonRpcMessage::Error(reply)), Some((_, id)))
                if session.is_none() && status == StatusCode::BAD_REQUEST =>
            {
                Ok(Answer::Json(ServerJsonRpcMessage::error(reply.error, Some(id)), None))
            }
            (None, Some(_)) if status == StatusCode::OK && is_page => {
                Err(Error::Client(Failure::new("it answered with a web page; check its `url`")))
            }
            _ if status.is_success() => Ok(Answer::Accepted),
            _ => Err(Error::Client(Failure::refusal(status, &body))),
        }
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let mut request = self.client.get(&*url);
        if let Some(id) = last_event {
            request = request.header("last-event-id", id);
        }
        let response = self.send(request, session.as_deref(), token, headers).await?;
        match response.status() {
            StatusCode::OK if has_type(&response, "text/event-stream") => Ok(events(response)),
            StatusCode::OK | StatusCode::METHOD_NOT_ALLOWED => Err(Error::ServerDoesNotSupportSse),
            status => Err(Error::Client(Failure::refusal(status, &[]))),
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.send(self.client.delete(&*url), Some(&session), token, headers).await.map(drop)
    }
}

/// The events of a response, each within the limit of size and with its lone surrogates replaced.
fn events(response: Response) -> Events {
    let since_event = Arc::new(AtomicUsize::new(0));
    let count = since_event.clone();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk?;
        let is_too_large = count.fetch_add(chunk.len(), Relaxed) + chunk.len() > MAX_MESSAGE;
        if is_too_large { Err(Failure::new(TOO_LARGE)) } else { Ok(chunk) }
    });
    let repair = move |mut event: Sse| {
        since_event.store(0, Relaxed);
        if let Some(Cow::Owned(mended)) = event.data.as_deref().map(text::mend_surrogates) {
            event.data = Some(mended);
        }
        event
    };
    SseStream::from_bytes_stream(bytes).map_ok(repair).boxed()
}

fn header_of(response: &Response, name: &str) -> Option<String> {
    response.headers().get(name)?.to_str().ok().map(String::from)
}

fn challenge_of(response: &Response) -> String {
    header_of(response, header::WWW_AUTHENTICATE.as_str()).unwrap_or_default()
}

fn has_type(response: &Response, wanted: &str) -> bool {
    header_of(response, "content-type").is_some_and(|kind| kind.to_lowercase().starts_with(wanted))
}
