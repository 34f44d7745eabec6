//! Asks a model until it replies: again after a pause if the error will pass, and with a changed
//! request if there is a workaround.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tracing::debug;

use super::wires::{self, AttemptError, Cause, Prompt, Workaround};
use super::{Failure, Model, Reply, ReplyListener, ReplyUpdate, Request};

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(30))
    .with_jitter();

/// A provider that asks for a longer pause than this counts as down.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

impl Model {
    /// Dropping the future ends the request.
    #[tracing::instrument(
        name = "request",
        level = "debug",
        skip_all,
        fields(model = self.info.id(), wire = ?self.endpoint.wire)
    )]
    pub async fn complete(
        &self,
        request: &Request<'_>,
        listener: &mut dyn ReplyListener,
    ) -> Result<Reply, Failure> {
        let mut waits = BACKOFF.with_max_times(self.options.max_retries).build();
        let mut workarounds = Vec::new();
        let mut prompt = Prompt::new(self, request, &workarounds);
        for notice in std::mem::take(&mut prompt.notices) {
            listener.on_update(ReplyUpdate::Notice(notice)).await?;
        }
        let mut reply = loop {
            let token = self.endpoint.credential.token().await?;
            let error = match wires::attempt(&prompt, token.as_deref(), listener).await {
                Ok(reply) => break reply,
                Err(AttemptError::Fatal(failure)) => return Err(failure),
                Err(AttemptError::Provider(error)) => error.without_key(token.as_deref()),
            };
            let (reason, cause) = (error.describe(self), error.cause());
            if let Some(workaround) = Workaround::for_error(&prompt, &error) {
                debug!(reason = error.summary(), ?workaround, "retrying with a changed request");
                let reason = format!("{reason} {}", workaround.explain());
                listener.on_update(ReplyUpdate::Retrying { reason, wait: Duration::ZERO }).await?;
                workarounds.push(workaround);
                prompt = Prompt::new(self, request, &workarounds);
                continue;
            }
            let wait = waits.next().map(|backoff| error.retry_after.unwrap_or(backoff));
            let Some(wait) = wait.filter(|it| cause == Cause::Transient && *it <= LONGEST_WAIT)
            else {
                debug!(reason = error.summary(), ?cause, "giving up");
                return Err(error.into_failure(self));
            };
            debug!(reason = error.summary(), ?wait, "retrying");
            listener.on_update(ReplyUpdate::Retrying { reason, wait }).await?;
            tokio::time::sleep(wait).await;
        };
        if let Some(notice) = prompt.truncation_notice(reply.usage.input) {
            listener.on_update(ReplyUpdate::Notice(notice)).await?;
            workarounds.push(Workaround::TruncationReported);
        }
        Workaround::record(&workarounds, &mut reply.message);
        reply.usage.cost = self.info.cost(&reply.usage);
        debug!(finish = ?reply.finish, usage = ?reply.usage, "the model replied");
        Ok(reply)
    }
}
