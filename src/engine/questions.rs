//! Asking the user, and waiting for the answer or a cancel.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::agent::Agent;
use super::conversation::Conversation;
use super::hooks::HookRunner;
use super::setup::Setup;
use super::{Answer, Question};
use crate::base::text;
use crate::customize::hooks::HookEvent;
use crate::journal::{Card, Event};
use crate::model::{self, Part, ToolResult};

pub struct Questions {
    pub agent: Arc<Agent>,
    pub setup: Arc<Setup>,
    pub cancel: CancellationToken,
}

impl Questions {
    /// Asks about a call whose card is already shown. `None` if the user gave no answer.
    pub async fn ask_about_call(&self, question: &Question) -> Option<Answer> {
        let title = text::one_line(&question.card.title, 200);
        let hooks = HookRunner::without_gate(self.agent.clone(), self.setup.clone());
        // A slow notification must not hold up the question.
        tokio::spawn(async move {
            let message = &format!("kit is waiting for you: {title}");
            hooks.fire(HookEvent::Notification { message }).await
        });
        let asking = self.agent.conversation.frontend.ask(question);
        let answer = self.cancel.run_until_cancelled(asking).await.flatten();
        tracing::debug!(answer = answer.as_ref().map_or("none", |it| it.id), "asked the user");
        answer
    }

    /// Asks about anything else, on a card of its own.
    pub async fn ask(&self, card: Card, answers: Vec<Answer>) -> Result<Option<Answer>> {
        let mut card = QuestionCard::show(&self.agent.conversation, card, answers)?;
        card.answer = self.ask_about_call(&card.question).await;
        Ok(card.answer.clone())
    }
}

/// Clients can be asked only about calls, so any other question is shown as one. Dropping this
/// records the answer as the call's result, however the wait ended.
pub struct QuestionCard<'a> {
    conversation: &'a Conversation,
    pub question: Question,
    pub answer: Option<Answer>,
}

impl<'a> QuestionCard<'a> {
    pub fn show(conversation: &'a Conversation, card: Card, answers: Vec<Answer>) -> Result<Self> {
        let call_id = model::new_call_id();
        conversation.record(Event::Call { id: call_id.clone(), card: card.clone() })?;
        Ok(Self { conversation, question: Question { call_id, card, answers }, answer: None })
    }
}

impl Drop for QuestionCard<'_> {
    fn drop(&mut self) {
        let answer = self.answer.as_ref();
        let result = ToolResult {
            call_id: self.question.call_id.clone(),
            tool: String::new(),
            parts: vec![Part::Text(answer.map_or("No answer", |answer| &answer.label).into())],
            failed: answer.is_none_or(Answer::is_no),
        };
        // If the journal fails here, it fails on the next event too, and that is reported.
        let _ = self.conversation.record(Event::Result { result: Arc::new(result), shown: None });
    }
}
