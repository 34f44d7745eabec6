//! Asking whether a project's own settings, hooks, servers, skills and extensions may be used.

use anyhow::Result;

use super::runner::Runner;
use super::{Answer, AnswerKind};
use crate::base::text;
use crate::journal::{Card, Content, Kind};
use crate::policy::trust::Inspection;

/// Asks, if the question is still open, and loads the project's files after a yes.
pub async fn ask_if_needed(runner: &mut Runner) -> Result<()> {
    let unasked = runner.setup.unasked.lock().take();
    if let Some(inspection) = unasked {
        match is_trusted(runner, &inspection).await? {
            Some(true) => runner.reload(Some(inspection)).await?,
            Some(false) => {}
            None => *runner.setup.unasked.lock() = Some(inspection),
        }
    }
    // The project may be what defines the session's agent, so only now is an unknown one an error.
    runner.agent.profile(&runner.setup).map(drop)
}

/// `None` if the user gave no answer.
async fn is_trusted(runner: &Runner, inspection: &Inspection) -> Result<Option<bool>> {
    let (conversation, root) = (&runner.agent.conversation, inspection.root.display());
    if runner.agent.project.is_unattended() {
        conversation.warn(&format!(
            "Skipped the settings, hooks, servers, skills and extensions of {root}, which is not \
             trusted. Use `kit trust grant` or --trust-project."
        ));
        return Ok(Some(false));
    }
    let title = format!("Trust the project in {}?", text::code_span(&root.to_string()));
    let card = Card::new(Kind::Other, title).with(Content::Markdown(inspection.summary.clone()));
    let answers = vec![
        Answer::new(AnswerKind::Once, "trust_once", "Trust for this session"),
        Answer::new(AnswerKind::Always, "trust_always", "Always trust"),
        Answer::new(AnswerKind::Reject, "skip", "Skip"),
    ];
    let Some(answer) = runner.gate.questions.ask(card, answers).await? else { return Ok(None) };
    if answer.kind == AnswerKind::Always
        && let Err(error) = inspection.trust_always(&runner.setup.config.env)
    {
        conversation.warn(&format!("Trusted for this session only: {error:#}"));
    }
    Ok(Some(!answer.is_no()))
}
