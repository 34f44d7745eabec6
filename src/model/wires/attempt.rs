//! One attempt at a request: send it, and pass the reply to the listener as it arrives.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use http::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{RequestBuilder, Response};
use tokio::time::{Instant, timeout, timeout_at};
use tracing::debug;

use super::framing::{self, Framer, Framing};
use super::history::{Item, has_media};
use super::{Cause, Codec, Prompt, ProviderError, ReplyBuilder, codec};
use crate::config::Wire;
use crate::config::masked_url;
use crate::model::{Failure, FailureKind, Reply, ReplyListener, ReplyUpdate};

/// The reply of a server that never pauses still reaches the listener in chunks of about this size.
const MAX_BATCH: usize = 32 << 10;
const MAX_ERROR_BODY: usize = 64 << 10;
/// How long to go on reading a body that is no longer essential.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub enum AttemptError {
    Provider(ProviderError),
    /// It is not the provider's doing, so another attempt would not help.
    Fatal(Failure),
}

impl From<ProviderError> for AttemptError {
    fn from(error: ProviderError) -> Self {
        Self::Provider(error)
    }
}

impl From<anyhow::Error> for AttemptError {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error.into())
    }
}

pub async fn attempt(
    prompt: &Prompt<'_>,
    token: Option<&str>,
    listener: &mut dyn ReplyListener,
) -> Result<Reply, AttemptError> {
    let (started, limit) = (Instant::now(), prompt.model.options.stream_timeout);
    let mut codec = codec(prompt.model);
    // Lets the previous request's connection get back into the pool, so that this one reuses it.
    tokio::task::yield_now().await;
    let sent = timeout(limit, http_request(prompt, &*codec, token)?.send()).await;
    let mut response = sent.map_err(|_| stalled(limit))?.map_err(ProviderError::from_transport)?;
    debug!(status = response.status().as_u16(), after = ?started.elapsed(), "the server answered");
    if !response.status().is_success() {
        return Err(read_error(response).await.into());
    }

    let mut builder = read_reply(prompt, &mut response, &mut *codec, listener, started).await?;
    release_connection(response).await;
    builder.release_held_text(prompt);
    send_chunks(&mut builder, listener).await?;
    Ok(builder.into_reply(prompt.model.info.id()))
}

fn http_request(
    prompt: &Prompt,
    codec: &dyn Codec,
    token: Option<&str>,
) -> anyhow::Result<RequestBuilder> {
    let (url, body) = (codec.url(prompt), codec.body(prompt)?);
    debug!(address = masked_url(url.as_str()), bytes = body.len(), "sending the request");

    let client = prompt.model.endpoint.network.client(&url)?;
    let mut request = client.post(url).header(CONTENT_TYPE, "application/json").body(body);
    for (name, value) in codec.headers(prompt, token.map(str::trim)) {
        let mut value = HeaderValue::try_from(value).map_err(|_| Failure {
            kind: FailureKind::Unauthorized,
            message: "The key holds a line break or control character. Enter it again.".into(),
        })?;
        value.set_sensitive(true);
        request = request.header(name, value);
    }
    if prompt.is_for_copilot() {
        let by_user = matches!(prompt.history.items.last(), Some(Item::User(_)));
        request = request.header("x-initiator", if by_user { "user" } else { "agent" });
        if has_media(prompt.history.contents()) {
            request = request.header("copilot-vision-request", "true");
        }
    }
    Ok(request)
}

async fn read_reply(
    prompt: &Prompt<'_>,
    response: &mut Response,
    codec: &mut dyn Codec,
    listener: &mut dyn ReplyListener,
    started: Instant,
) -> Result<ReplyBuilder, AttemptError> {
    let (wire, limit) = (prompt.model.endpoint.wire, prompt.model.options.stream_timeout);
    let mut framer =
        Framer::new(if wire == Wire::Ollama { Framing::Lines } else { Framing::Undecided });
    let mut reply = ReplyBuilder::new(!prompt.tools.is_empty());
    let (mut deadline, mut size_at_last_send) = (Instant::now() + limit, None);
    while !reply.is_done {
        let mut arrived = None;
        if !reply.unsent.is_empty() {
            // The first words go out at once. Later ones are batched with all that has arrived.
            if size_at_last_send.is_some_and(|size| reply.size - size < MAX_BATCH) {
                arrived = if_arrived(response.chunk()).await;
            }
            if arrived.is_none() {
                send_chunks(&mut reply, listener).await?;
                size_at_last_send = Some(reply.size);
                deadline = Instant::now() + limit;
            }
        }
        let next = match arrived {
            Some(next) => Ok(next),
            None => timeout_at(deadline, response.chunk()).await,
        };
        let size_before = reply.size;
        let mut decode = |event: &str| codec.decode(event, &mut reply);
        let outcome = match next {
            Ok(Ok(Some(bytes))) => framer.feed(&bytes, &mut decode),
            Ok(Ok(None)) => framer.finish(&mut decode).and(Err(cut_short())),
            Ok(Err(error)) => Err(ProviderError::from_transport(error)),
            Err(_) => Err(stalled(limit)),
        };
        if size_before == 0 && reply.size > 0 {
            debug!(after = ?started.elapsed(), "the first chunk arrived");
        }
        match outcome {
            // All that can be lost after the reason to stop is the count of tokens.
            Err(_) if reply.finish.is_some() => break,
            Err(error) if error.blames_output() && reply.has_whole_calls() => reply.end(),
            Err(error) => return Err(error.into()),
            Ok(()) if reply.size > framing::MAX_REPLY_BYTES => {
                return Err(framing::too_long().into());
            }
            Ok(()) if reply.size > size_before => deadline = Instant::now() + limit,
            // Pings do not count as progress, however fast they come.
            Ok(()) if reply.finish.is_none() && Instant::now() > deadline => {
                return Err(stalled(limit).into());
            }
            Ok(()) => {}
        }
    }
    debug!(bytes = reply.size, after = ?started.elapsed(), "the reply ended");
    Ok(reply)
}

async fn read_error(mut response: Response) -> ProviderError {
    let (mut body, deadline) = (Vec::new(), Instant::now() + DRAIN_TIMEOUT);
    while body.len() < MAX_ERROR_BODY
        && let Ok(Ok(Some(bytes))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&bytes);
    }
    let status = response.status().as_u16();
    ProviderError::from_response(status, response.headers(), &String::from_utf8_lossy(&body))
}

async fn send_chunks(
    reply: &mut ReplyBuilder,
    listener: &mut dyn ReplyListener,
) -> anyhow::Result<()> {
    for chunk in reply.unsent.drain(..) {
        listener.on_update(ReplyUpdate::Chunk(chunk)).await?;
    }
    Ok(())
}

/// The result of `future`, if it needs no more from the network. The connection is another task on
/// this thread and hands over one piece at a time, so this yields to it before giving up.
async fn if_arrived<T>(future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut yields) = (pin!(future), 0..2);
    std::future::poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(value) => Poll::Ready(Some(value)),
        Poll::Pending if yields.next().is_none() => Poll::Ready(None),
        Poll::Pending => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}

/// A connection is reused only if its body was read to the end, which a background task does.
async fn release_connection(mut response: Response) {
    if !matches!(if_arrived(response.chunk()).await, Some(Ok(None) | Err(_))) {
        tokio::spawn(timeout(DRAIN_TIMEOUT, async move {
            while let Ok(Some(_)) = response.chunk().await {}
        }));
    }
}

fn stalled(limit: Duration) -> ProviderError {
    let message = format!("the reply stalled for {} s (`stream-timeout`)", limit.as_secs_f64());
    ProviderError::new(Cause::Transient, message)
}

fn cut_short() -> ProviderError {
    ProviderError::new(Cause::Transient, "the reply ended before it was complete")
}
