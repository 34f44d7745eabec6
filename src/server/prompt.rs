//! `session/prompt`: a command, a `!command` or a turn, once those ahead of it are done.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use agent_client_protocol::RequestCancellation;
use anyhow::Result;

use super::audience::SPEAKER;
use super::commands::{self, Invocation};
use super::hosted::Ticket;
use super::{Hosted, Peer, Server};
use crate::agent::{Frontend, Input, Live, Piece, Session, Stop, Turn};
use crate::base::text;
use crate::journal::Severity;
use crate::protocol::messages::{Attachment, TurnReport, TurnUsage};
use crate::protocol::{self, acp};

impl Server {
    pub(super) async fn prompt(
        self: Arc<Self>,
        hosted: Arc<Hosted>,
        peer: Arc<Peer>,
        blocks: Vec<acp::ContentBlock>,
        ticket: Ticket,
        dropped: RequestCancellation,
    ) -> Result<acp::PromptResponse> {
        let work =
            Box::pin(self.take_turn(&hosted, &peer, input(blocks, &hosted.session), &ticket));
        let mut work = Box::pin(SPEAKER.scope(peer.clone(), work));
        // A client that has detached drops its request, and means nothing by it.
        let withdrawn = async {
            dropped.cancelled().await;
            hosted.audience.has(&peer).then_some(())
        };
        let outcome = tokio::select! {
            biased;
            done = &mut work => Some(done),
            () = self.revoked.cancelled() => None,
            Some(()) = withdrawn => None,
        };
        let outcome = match outcome {
            Some(done) => done,
            None => {
                ticket.cancel.cancel();
                work.await
            }
        };
        let (stop, mut report) = outcome.inspect_err(|error| {
            let failure = format!("The turn failed: {error:#}");
            if hosted.audience.has(&peer) {
                hosted.audience.warn(&failure, |other| !Arc::ptr_eq(other, &peer));
            } else {
                // Whoever attaches later must learn why the work stopped.
                let _ = hosted.session.notice(Severity::Warning, failure);
            }
        })?;
        let (reason, stopped_by) = match stop {
            Stop::Done => (acp::StopReason::EndTurn, None),
            Stop::Cancelled => (acp::StopReason::Cancelled, None),
            Stop::MaxTokens => (acp::StopReason::MaxTokens, None),
            Stop::Refusal => (acp::StopReason::Refusal, None),
            Stop::MaxSteps => (acp::StopReason::MaxTurnRequests, Some("max_steps")),
            Stop::TokenBudget => (acp::StopReason::MaxTokens, Some("token_budget")),
            Stop::Repetition => (acp::StopReason::MaxTurnRequests, Some("repetition")),
            Stop::Blocked => (acp::StopReason::Refusal, Some("blocked")),
        };
        report.model = hosted.session.model_id().unwrap_or_default();
        report.stopped_by = stopped_by.map(String::from);
        Ok(acp::PromptResponse::new(reason).meta(protocol::to_meta(&report)))
    }

    async fn take_turn(
        &self,
        hosted: &Arc<Hosted>,
        peer: &Arc<Peer>,
        input: Input,
        ticket: &Ticket,
    ) -> Result<(Stop, TurnReport)> {
        let invocation = async || {
            let turn = Turn::begin(&hosted.session, ticket.cancel.clone()).await?;
            anyhow::Ok(Invocation { server: self, hosted, peer, turn })
        };
        if commands::is_immediate(input.leading_text()) {
            return Ok((invocation().await?.run(input).await?, TurnReport::default()));
        }
        let Some(_floor) = hosted.queue.wait(ticket).await else {
            return Ok((Stop::Cancelled, TurnReport::default()));
        };
        hosted.audience.set_working(true);
        let work = async {
            let invocation = invocation().await?;
            if !hosted.has_been_prompted.swap(true, Ordering::Relaxed)
                && !hosted.session.project.is_unattended()
            {
                hosted.audience.live(Live::CommandsChanged);
            }
            invocation.run(input).await
        };
        let stop = work.await;
        hosted.audience.set_working(false);

        let tally = std::mem::take(&mut *hosted.session.project.tally.lock());
        let usage = TurnUsage {
            input_tokens: tally.usage.input,
            output_tokens: tally.usage.output,
            total_tokens: tally.usage.total(),
            cache_read_tokens: tally.usage.cache_read,
            cache_creation_tokens: tally.usage.cache_write,
        };
        let stop = if ticket.cancel.is_cancelled() { Stop::Cancelled } else { stop? };
        Ok((
            stop,
            TurnReport { usage, needed_approval: tally.needed_approval, ..TurnReport::default() },
        ))
    }
}

pub fn input(blocks: Vec<acp::ContentBlock>, session: &Session) -> Input {
    let cwd = &session.project.workspace.cwd;
    Input::new(blocks.into_iter().filter_map(|block| piece(block, cwd)).collect())
}

fn piece(block: acp::ContentBlock, cwd: &Path) -> Option<Piece> {
    use acp::EmbeddedResourceResource::{BlobResourceContents, TextResourceContents};
    let path_of = |uri: &str| {
        url::Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
    };
    // The fragment of a selection's address names its lines.
    let name_of = |uri: &str| match (path_of(uri), uri.split_once('#')) {
        (Some(path), Some((_, lines))) => format!("{}#{lines}", text::relative(&path, cwd)),
        (Some(path), None) => text::relative(&path, cwd),
        (None, _) => uri.to_owned(),
    };
    Some(match block {
        acp::ContentBlock::Text(text) => Piece::Text(text.text),
        acp::ContentBlock::Image(image) => Piece::Blob { data: image.data, name: None },
        acp::ContentBlock::Audio(audio) => Piece::Blob { data: audio.data, name: None },
        acp::ContentBlock::ResourceLink(link) => {
            let attachment: Option<Attachment> =
                protocol::from_meta(&link.meta).unwrap_or_default();
            Piece::Link {
                path: path_of(&link.uri),
                name: link.name,
                uri: link.uri,
                required: attachment.is_none_or(|attachment| attachment.required),
            }
        }
        acp::ContentBlock::Resource(embedded) => match embedded.resource {
            TextResourceContents(text) => Piece::Embedded {
                name: name_of(&text.uri),
                path: path_of(&text.uri),
                text: text.text,
            },
            BlobResourceContents(blob) => {
                Piece::Blob { name: Some(name_of(&blob.uri)), data: blob.blob }
            }
            _ => return None,
        },
        _ => return None,
    })
}
