//! `session/prompt`: hands a prompt to its session, and reports how it ended.

use std::future::pending;
use std::sync::Arc;

use agent_client_protocol::RequestCancellation;
use anyhow::{Result, bail};
use async_trait::async_trait;

use super::{Connection, content};
use crate::engine::{ClientId, PromptOutcome, Sender, Session, StopReason};
use crate::protocol::messages::{OpenSession, TurnReport, TurnUsage};
use crate::protocol::{self, acp};

/// Queues the prompt at once, and returns the wait for its end.
pub fn start(
    connection: Arc<Connection>,
    request: acp::PromptRequest,
    dropped: RequestCancellation,
) -> Result<impl Future<Output = Result<acp::PromptResponse>>> {
    let session = connection.session(&request.session_id)?;
    let input = content::input(request.prompt, session.cwd());
    let sender = PromptSender { connection: connection.clone(), session: session.clone(), dropped };
    let running = session.prompt(input, Box::new(sender));
    Ok(async move {
        tokio::select! {
            biased;
            ended = running => Ok(response(ended??)),
            () = connection.peer.disconnected(), if connection.sessions().is_persistent => {
                bail!("the turn goes on in the daemon")
            }
        }
    })
}

struct PromptSender {
    connection: Arc<Connection>,
    session: Arc<Session>,
    dropped: RequestCancellation,
}

#[async_trait]
impl Sender for PromptSender {
    fn client(&self) -> ClientId {
        self.connection.peer.id
    }

    async fn withdrawn(&self) {
        let revoked = async {
            match &self.connection.server.remote {
                Some(revoked) => revoked.cancelled().await,
                None => pending().await,
            }
        };
        let dropped = async {
            self.dropped.cancelled().await;
            // A client that has detached drops its request too, and wants the turn to go on.
            if !self.session.clients().contains(&self.client()) {
                pending().await
            }
        };
        tokio::select! {
            () = revoked => {}
            () = dropped => {}
        }
    }

    fn keep_open(&self, session: Arc<Session>) {
        self.connection.sessions().insert(session);
    }

    /// ACP has no way to move a client, so only kit's own can be.
    fn switch_to(&self, session_id: &str) -> bool {
        let peer = &self.connection.peer;
        if peer.can().is_kit {
            let (from, to) = (self.session.id().to_owned(), session_id.to_owned());
            peer.notify(OpenSession { session_id: from.into(), open: to.into() });
        }
        peer.can().is_kit
    }
}

fn response(PromptOutcome { reason, totals, model }: PromptOutcome) -> acp::PromptResponse {
    let (reason, stopped_by) = match reason {
        StopReason::Done => (acp::StopReason::EndTurn, None),
        StopReason::Cancelled => (acp::StopReason::Cancelled, None),
        StopReason::MaxTokens => (acp::StopReason::MaxTokens, None),
        StopReason::Refusal => (acp::StopReason::Refusal, None),
        StopReason::MaxSteps => (acp::StopReason::MaxTurnRequests, Some("max_steps")),
        StopReason::TokenBudget => (acp::StopReason::MaxTokens, Some("token_budget")),
        StopReason::Repetition => (acp::StopReason::MaxTurnRequests, Some("repetition")),
        StopReason::Blocked => (acp::StopReason::Refusal, Some("blocked")),
    };
    let report = TurnReport {
        model: model.unwrap_or_default(),
        usage: TurnUsage {
            input_tokens: totals.usage.input,
            output_tokens: totals.usage.output,
            total_tokens: totals.usage.total(),
            cache_read_tokens: totals.usage.cache_read,
            cache_creation_tokens: totals.usage.cache_write,
        },
        needed_approval: totals.needed_approval,
        stopped_by: stopped_by.map(String::from),
    };
    acp::PromptResponse::new(reason).meta(protocol::to_meta(&report))
}
