//! Questions to the user that are not about a model's call: trust, and carrying out a plan.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{Answer, Choice, ChoiceKind, Live, Question, Session, Stop, Turn};
use crate::base::text;
use crate::config::Approval;
use crate::customize::hooks::HookEvent;
use crate::journal::{Card, Content, Event, Kind, Prompt};
use crate::model::{self, Part, ToolResult};
use crate::policy::trust::Offer;

impl Turn {
    /// A turn that has asked nothing yet, and so may be without the project's own files.
    pub async fn begin(session: &Arc<Session>, cancel: CancellationToken) -> Result<Self> {
        Ok(Self::new(session.clone(), session.project.setup().await?, cancel))
    }

    /// Asks whether to trust the project, if that is still open, and loads its files if so.
    pub async fn settle_trust(&mut self) -> Result<()> {
        let offer = self.setup.untrusted.lock().take();
        if let Some(offer) = offer {
            match self.trusts(&offer).await? {
                Some(true) => self.reload(Some(offer)).await?,
                Some(false) => {}
                None => *self.setup.untrusted.lock() = Some(offer),
            }
        }
        self.profile = self.session.profile()?;
        Ok(())
    }

    /// Reads the settings and all that users add afresh.
    pub async fn reload(&mut self, trusted: Option<Offer>) -> Result<()> {
        self.setup = self.session.project.reload(trusted).await?;
        self.session.forget_model();
        self.session.frontend.live(Live::OptionsChanged);
        self.session.frontend.live(Live::CommandsChanged);
        Ok(())
    }

    /// `None` if the user gave no answer.
    async fn trusts(&self, offer: &Offer) -> Result<Option<bool>> {
        let root = offer.root.display().to_string();
        if self.session.project.is_unattended() {
            self.session.warn(&format!("Skipped the settings, hooks, servers, skills and extensions of {root}, which is not trusted. Use `kit trust grant` or --trust-project."));
            return Ok(Some(false));
        }
        let title = format!("Trust the project in {}?", text::code_span(&root));
        let card = Card {
            content: vec![Content::Markdown(offer.summary.clone())],
            ..Card::new(Kind::Other, title)
        };
        let choices = vec![
            ChoiceKind::Once.offer("trust_once", "Trust for this session"),
            ChoiceKind::Always.offer("trust_always", "Always trust"),
            ChoiceKind::Reject.offer("skip", "Skip"),
        ];
        let Some(answer) = self.ask_about(card, choices).await? else { return Ok(None) };
        if answer.choice.kind == ChoiceKind::Always
            && let Err(error) = offer.trust_always(&self.setup.config.env)
        {
            self.session.warn(&format!("Trusted for this session only: {error:#}"));
        }
        Ok(Some(answer.choice.kind != ChoiceKind::Reject))
    }

    /// Runs a turn; in plan mode, then offers to carry the plan out in another.
    pub async fn run_and_follow_up(&self, prompt: Prompt) -> Result<Stop> {
        let stop = self.run(prompt).await?;
        let project = &self.session.project;
        if stop != Stop::Done
            || project.mode().approval != Approval::Plan
            || project.is_unattended()
        {
            return Ok(stop);
        }
        let ways = [
            (Approval::Ask, ChoiceKind::Once.offer("ask", "Yes, and ask before each change")),
            (Approval::AutoEdit, ChoiceKind::Once.offer("auto_edit", "Yes, and edit freely")),
            (Approval::Auto, ChoiceKind::Once.offer("auto", "Yes, and never ask")),
        ];
        let mut choices: Vec<_> = ways.iter().map(|(_, choice)| choice.clone()).collect();
        choices.push(ChoiceKind::Reject.offer("plan", "No, keep planning"));
        let Some(answer) =
            self.ask_about(Card::new(Kind::SwitchMode, "Carry out this plan?"), choices).await?
        else {
            return Ok(stop);
        };
        answer.feedback.inspect(|word| {
            self.session.post(Event::context(format!("The user says of the plan: {word}")))
        });
        let Some((approval, _)) = ways.iter().find(|(_, choice)| choice.id == answer.choice.id)
        else {
            return Ok(stop);
        };
        project.set_approval(*approval);
        self.session.frontend.live(Live::OptionsChanged);
        self.run(Prompt::text("Carry out the plan.")).await
    }

    pub(super) async fn ask(&self, question: &Question) -> Option<Answer> {
        let message =
            format!("kit is waiting for you: {}", text::one_line(&question.card.title, 200));
        let (session, setup) = (self.session.clone(), self.setup.clone());
        // A slow notification must not hold up the question.
        tokio::spawn(async move {
            session.fire(&setup, None, HookEvent::Notification { message: &message }).await
        });
        self.cancel.run_until_cancelled(self.session.frontend.ask(question)).await.flatten()
    }

    pub async fn ask_about(&self, card: Card, choices: Vec<Choice>) -> Result<Option<Answer>> {
        let mut asking = Asking::open(&self.session, card, choices)?;
        asking.answer = self.ask(&asking.question).await;
        Ok(asking.answer.clone())
    }
}

/// ACP asks only about tool calls, so any other question gets a card of its own. Dropping this
/// ends the card, however the wait ended.
pub(super) struct Asking<'a> {
    session: &'a Session,
    pub question: Question,
    pub answer: Option<Answer>,
}

impl<'a> Asking<'a> {
    pub fn open(session: &'a Session, card: Card, choices: Vec<Choice>) -> Result<Self> {
        let question = Question { call_id: model::new_call_id(), card, choices };
        session
            .record(Event::Call { id: question.call_id.clone(), card: question.card.clone() })?;
        Ok(Self { session, question, answer: None })
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        let choice = self.answer.as_ref().map(|answer| &answer.choice);
        let result = ToolResult {
            call_id: self.question.call_id.clone(),
            tool: String::new(),
            parts: vec![Part::Text(choice.map_or("No answer", |choice| &choice.label).into())],
            failed: choice.is_none_or(|choice| choice.kind == ChoiceKind::Reject),
        };
        // A journal that fails here fails the next event too, which is reported.
        let _ = self.session.record(Event::Result { result: Arc::new(result), shown: None });
    }
}
