//! A subagent's front end: its progress goes in its parent's card, and its questions to the
//! parent's client.

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::base::text;
use crate::engine::conversation::Conversation;
use crate::engine::frontend::Frontend;
use crate::engine::questions::QuestionCard;
use crate::engine::{Answer, ClientId, LiveUpdate, Question};
use crate::journal::{Content, Entry, Event, Kind};
use crate::tools::{Elicitation, Elicited, Progress};

const STEPS_SHOWN: usize = 5;

pub struct Reporter {
    parent: Arc<Conversation>,
    call_id: String,
    agent: String,
    latest_steps: Mutex<VecDeque<String>>,
}

impl Reporter {
    pub fn new(parent: Arc<Conversation>, call_id: &str, agent: &str) -> Self {
        Self {
            parent,
            call_id: call_id.into(),
            agent: agent.into(),
            latest_steps: Mutex::default(),
        }
    }
}

#[async_trait]
impl Frontend for Reporter {
    fn show(&self, entry: &Entry, _: Option<ClientId>) {
        let step = match &entry.event {
            Event::Call { card, .. } if card.kind == Kind::Execute => {
                text::code_span(&text::one_line(&card.title, 100))
            }
            Event::Call { card, .. } => card.title.clone(),
            Event::Notice { text, .. } => text::one_line(text, 200),
            _ => return,
        };
        let mut steps = self.latest_steps.lock();
        if steps.len() == STEPS_SHOWN {
            steps.pop_front();
        }
        steps.push_back(format!("- {step}\n"));
        let progress = &Progress::Status(steps.iter().map(String::as_str).collect());
        self.parent.frontend.update(LiveUpdate::CallProgress { call_id: &self.call_id, progress });
    }

    fn update(&self, update: LiveUpdate<'_>) {
        if matches!(update, LiveUpdate::Notice(..)) {
            self.parent.frontend.update(update);
        }
    }

    async fn caught_up(&self) {
        self.parent.frontend.caught_up().await;
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        let note = Content::Markdown(format!("The {} subagent asks.", self.agent));
        let (card, answers) = (question.card.clone().with(note), question.answers.clone());
        let mut card = QuestionCard::show(&self.parent, card, answers).ok()?;
        card.answer = self.parent.frontend.ask(&card.question).await;
        card.answer.clone()
    }

    async fn elicit(&self, _: Option<&str>, request: Elicitation) -> Elicited {
        self.parent.frontend.elicit(Some(&self.call_id), request).await
    }
}
