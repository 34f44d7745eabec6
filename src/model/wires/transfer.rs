//! One attempt: send the request, and relay the reply as it arrives.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use http::header::{CONTENT_TYPE, HeaderValue};
use reqwest::Response;
use tokio::time::{Instant, timeout, timeout_at};

use super::framing::{self, Framer, Framing};
use super::refusal::{Cause, Refusal};
use super::turn::{Turn, has_media};
use super::writer::{Out, document};
use super::{Dialect, Draft, Prompt, dialect};
use crate::config::Wire;
use crate::model::exchange::tell;
use crate::model::{Failure, FailureKind, Reply, ReplyListener, ReplyUpdate};

/// A server that never pauses is still relayed in pieces of about this size.
const BATCH: usize = 32 << 10;
/// For the system prompt and the tools, as a rule.
const PREFIX_ROOM: usize = 16 << 10;
const ERROR_BODY: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(2);

pub enum Setback {
    Refused(Refusal),
    /// Not the provider's doing, so not worth another attempt.
    Final(Failure),
}

impl From<Refusal> for Setback {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Final(failure)
    }
}

pub async fn attempt(
    prompt: &Prompt<'_>,
    token: Option<&str>,
    listener: &mut dyn ReplyListener,
) -> Result<Reply, Setback> {
    let (wire, patience) = (prompt.model.endpoint.wire, prompt.model.options.stream_timeout);

    let mut dialect = dialect(prompt.model);
    // The last request's connection needs a turn to get back into the pool.
    tokio::task::yield_now().await;
    let sent = timeout(patience, request(prompt, &*dialect, token)?.send()).await;
    let mut response = sent.map_err(|_| stalled(patience))?.map_err(Refusal::from_transport)?;
    if !response.status().is_success() {
        return Err(refusal(response).await.into());
    }

    let mut framer =
        Framer::new(if wire == Wire::Ollama { Framing::Lines } else { Framing::Undecided });
    let mut draft = Draft::new(!prompt.tools.is_empty());
    let (mut deadline, mut relayed) = (Instant::now() + patience, None);
    while !draft.is_over {
        let mut next = None;
        if draft.has_news() {
            // The first words go out at once; later ones are joined by all that has arrived.
            if relayed.is_some_and(|size| draft.size - size < BATCH) {
                next = if_arrived(response.chunk()).await;
            }
            if next.is_none() {
                relay(&mut draft, listener).await?;
                (deadline, relayed) = (Instant::now() + patience, Some(draft.size));
            }
        }
        let next = match next {
            Some(next) => Ok(next),
            None => timeout_at(deadline, response.chunk()).await,
        };
        let size_before = draft.size;
        let mut decode = |event: &str| dialect.decode(event, &mut draft);
        let outcome = match next {
            Ok(Ok(Some(bytes))) => framer.feed(&bytes, &mut decode),
            Ok(Ok(None)) => framer.finish(&mut decode).and(Err(cut_short())),
            Ok(Err(error)) => Err(Refusal::from_transport(error)),
            Err(_) => Err(stalled(patience)),
        };
        match outcome {
            // All that can be lost after the reason to stop is the count of tokens.
            Err(_) if draft.finish.is_some() => break,
            Err(refusal) if refusal.blames_output() && draft.has_whole_calls() => draft.end(),
            Err(refusal) => return Err(refusal.into()),
            Ok(()) if draft.size > framing::LIMIT => return Err(framing::too_long().into()),
            Ok(()) if draft.size > size_before => deadline = Instant::now() + patience,
            // Pings do not count as progress, however fast they come.
            Ok(()) if draft.finish.is_none() && Instant::now() > deadline => {
                return Err(stalled(patience).into());
            }
            Ok(()) => {}
        }
    }
    release(response).await;
    draft.settle(prompt);
    relay(&mut draft, listener).await?;
    Ok(draft.into_reply(prompt.model.info.id()))
}

fn request(
    prompt: &Prompt,
    dialect: &dyn Dialect,
    token: Option<&str>,
) -> Result<reqwest::RequestBuilder, Failure> {
    let url = dialect.url(prompt);
    let client = prompt.model.endpoint.network.client(&url).map_err(Failure::other)?;
    let body =
        document(PREFIX_ROOM + prompt.turns.bytes(), |out: &mut Out| dialect.body(prompt, out));
    let mut request = client.post(url).header(CONTENT_TYPE, "application/json").body(body);
    for (name, value) in dialect.headers(prompt, token.map(str::trim)) {
        let mut value = HeaderValue::try_from(value).map_err(|_| Failure {
            kind: FailureKind::Unauthorized,
            message: "The key holds a line break or control character. Enter it again.".into(),
        })?;
        value.set_sensitive(true);
        request = request.header(name, value);
    }
    if prompt.is_for_copilot() {
        let by_user = matches!(prompt.turns.iter().next_back(), Some(Turn::User(_)));
        request = request.header("x-initiator", if by_user { "user" } else { "agent" });
        if has_media(&prompt.turns.pieces) {
            request = request.header("copilot-vision-request", "true");
        }
    }
    Ok(request)
}

async fn refusal(mut response: Response) -> Refusal {
    let (mut body, deadline) = (Vec::new(), Instant::now() + LINGER);
    while body.len() < ERROR_BODY
        && let Ok(Ok(Some(bytes))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&bytes);
    }
    let status = response.status().as_u16();
    Refusal::from_response(status, response.headers(), &String::from_utf8_lossy(&body))
}

async fn relay(draft: &mut Draft, listener: &mut dyn ReplyListener) -> Result<(), Failure> {
    for chunk in draft.take_news() {
        tell(listener, ReplyUpdate::Chunk(chunk)).await?;
    }
    Ok(())
}

/// The result, if it needs no more from the network. The connection is another task on this
/// thread and hands over one piece at a time, so it is given a turn first.
async fn if_arrived<T>(future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut turns) = (pin!(future), 0..2);
    std::future::poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(value) => Poll::Ready(Some(value)),
        Poll::Pending if turns.next().is_none() => Poll::Ready(None),
        Poll::Pending => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}

/// A connection is used again only if its body was read to the end. Nobody waits for that.
async fn release(mut response: Response) {
    if !matches!(if_arrived(response.chunk()).await, Some(Ok(None) | Err(_))) {
        tokio::spawn(timeout(
            LINGER,
            async move { while let Ok(Some(_)) = response.chunk().await {} },
        ));
    }
}

fn stalled(patience: Duration) -> Refusal {
    let seconds = patience.as_secs_f64();
    Refusal::new(Cause::Passing, format!("the reply stalled for {seconds} s (`stream-timeout`)"))
}

fn cut_short() -> Refusal {
    Refusal::new(Cause::Passing, "the reply ended before it was complete")
}
