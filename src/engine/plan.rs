//! The end of a turn in plan mode: asking whether, and how, to carry the plan out.

use anyhow::Result;

use super::runner::Runner;
use super::{Answer, AnswerKind};
use crate::config::Approval;
use crate::journal::{Card, Kind, Property};

/// Each way of saying yes: the mode that it switches to, its id and its label.
const WAYS: [(Approval, &str, &str); 3] = [
    (Approval::Ask, "ask", "Yes, and ask before each change"),
    (Approval::AutoEdit, "auto_edit", "Yes, and edit freely"),
    (Approval::Auto, "auto", "Yes, and never ask"),
];

/// Asks if there is a plan and somebody to ask. After a yes, the session is out of plan mode.
pub async fn is_accepted(runner: &Runner) -> Result<bool> {
    let project = &runner.agent.project;
    if project.mode().approval != Approval::Plan || project.is_unattended() {
        return Ok(false);
    }
    let mut answers = WAYS.map(|(_, id, label)| Answer::new(AnswerKind::Once, id, label)).to_vec();
    answers.push(Answer::new(AnswerKind::Reject, "plan", "No, keep planning"));
    let card = Card::new(Kind::SwitchMode, "Carry out this plan?");
    let Some(answer) = runner.gate.questions.ask(card, answers).await? else { return Ok(false) };
    if let Some(feedback) = &answer.feedback {
        project.conversation.inbox.post(format!("The user says of the plan: {feedback}"));
    }
    let Some((mode, ..)) = WAYS.into_iter().find(|(_, id, _)| *id == answer.id) else {
        return Ok(false);
    };
    project.change_mode(Property::Approval(mode));
    Ok(true)
}
