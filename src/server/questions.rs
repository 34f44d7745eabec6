//! A question goes to every client of a session, and the first to answer wins.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::json;

use super::Peer;
use super::audience::Audience;
use crate::agent::{Answer, ChoiceKind, Question};
use crate::protocol::messages::PermissionNote;
use crate::protocol::{self, acp};
use crate::tools::{Elicitation, Elicited};

impl Audience {
    pub(super) async fn ask_permission(&self, question: &Question) -> Option<Answer> {
        let options = question.choices.iter().map(|choice| {
            let kind = match choice.kind {
                ChoiceKind::Once => acp::PermissionOptionKind::AllowOnce,
                ChoiceKind::Always => acp::PermissionOptionKind::AllowAlways,
                ChoiceKind::Reject => acp::PermissionOptionKind::RejectOnce,
            };
            acp::PermissionOption::new(choice.id, &choice.label, kind)
        });
        let options: Vec<_> = options.collect();
        let ask = |peer: Arc<Peer>| {
            let call = self.card_for(&peer, question)?;
            let request =
                acp::RequestPermissionRequest::new(self.id.clone(), call.into(), options.clone());
            Some(async move {
                let reply = peer.request(request).await?;
                match reply.outcome {
                    acp::RequestPermissionOutcome::Selected(selected) => Ok((selected, reply.meta)),
                    _ => bail!("the client has withdrawn the question"),
                }
            })
        };
        let (selected, meta) = self.first_answer(ask).await?;
        let choice =
            question.choices.iter().find(|choice| *choice.id == *selected.option_id.0)?.clone();
        let note: PermissionNote = protocol::from_meta(&meta).unwrap_or_default();
        Some(Answer { choice, feedback: note.feedback.filter(|word| !word.trim().is_empty()) })
    }

    pub(super) async fn ask_for_input(
        &self,
        call_id: Option<&str>,
        request: Elicitation,
    ) -> Elicited {
        let is_form = matches!(request, Elicitation::Form { .. });
        let mut fields = match request {
            Elicitation::Form { message, schema } => {
                json!({"mode": "form", "message": message, "requestedSchema": schema})
            }
            Elicitation::Url { message, url, id } => {
                json!({"mode": "url", "message": message, "url": url, "elicitationId": id})
            }
        };
        (fields["sessionId"], fields["toolCallId"]) = (json!(self.id), json!(call_id));
        let can_show = |peer: &Arc<Peer>| if is_form { peer.can().forms } else { peer.can().urls };
        let request = serde_json::from_value::<acp::CreateElicitationRequest>(fields).ok();
        let Some(request) = request.filter(|_| self.peers().iter().any(can_show)) else {
            return Elicited::Cancelled;
        };
        let ask = |peer: Arc<Peer>| {
            can_show(&peer)
                .then(|| request.clone())
                .map(|request| async move { peer.request(request).await })
        };
        match self.first_answer(ask).await.map(|reply| reply.action) {
            Some(acp::ElicitationAction::Accept(accepted)) => {
                Elicited::Accepted(json!(accepted.content.unwrap_or_default()))
            }
            Some(acp::ElicitationAction::Decline) => Elicited::Declined,
            _ => Elicited::Cancelled,
        }
    }

    /// Asks every client, and each one that attaches meanwhile, until one gives an answer.
    /// With nobody attached it waits. `None` if the last client that is still here gave none.
    async fn first_answer<T, F: Future<Output = Result<T>>>(
        &self,
        ask: impl Fn(Arc<Peer>) -> Option<F>,
    ) -> Option<T> {
        let _waiting = self.wait_for_user();
        let mut changes = self.changes();
        let (mut asked, mut replies) = (Vec::new(), FuturesUnordered::new());
        loop {
            for (peer, left) in self.seated() {
                if !asked.contains(&left) {
                    asked.push(left.clone());
                    replies.extend(ask(peer.clone()).map(|reply| async move {
                        let reply = left.run_until_cancelled(reply).await;
                        reply.filter(|reply| {
                            !left.is_cancelled() && (reply.is_ok() || !peer.is_gone())
                        })
                    }));
                }
            }
            tokio::select! {
                Some(reply) = replies.next() => match reply {
                    Some(Ok(answer)) => return Some(answer),
                    Some(Err(_)) if replies.is_empty() => return None,
                    _ => {}
                },
                _ = changes.changed() => {}
            }
        }
    }
}
