//! The gate's decision on one call: what the policy, the hooks, the sandbox and the user say.

use anyhow::{Result, bail};

use super::gate::Passage;
use super::{ChoiceKind, Question, Turn};
use crate::base::text;
use crate::config::Approval;
use crate::customize::hooks::Permission;
use crate::journal::{Card, Content, Event};
use crate::policy::{Access, Verdict};
use crate::workspace::process::Confinement;

impl Turn {
    pub(super) async fn judge(
        &self,
        passage: &Passage,
        access: &Access,
        hooks: Option<Permission>,
    ) -> Verdict {
        let ask = |reason: String| Verdict::Ask { reason, rules: Vec::new() };
        let mode = passage.context.mode;
        // In the other modes a command is confined, which only the user can lift.
        let hooks_may_approve = matches!(mode.approval, Approval::Ask | Approval::AutoEdit);
        match (self.setup.policy.judge(mode, &passage.call.name, access), hooks) {
            (denied @ Verdict::Refuse { needs_approval: false, .. }, _) => denied,
            _ if passage.is_users_own => Verdict::Run(Confinement::None),
            (Verdict::Run(_), Some(Permission::Ask)) => {
                ask("A hook wants you to confirm this.".into())
            }
            (Verdict::Ask { .. }, Some(Permission::Allow)) if hooks_may_approve => {
                Verdict::Run(Confinement::None)
            }
            (Verdict::Run(confinement), _)
                if confinement != Confinement::None && matches!(access, Access::Shell(_)) =>
            {
                match self.session.project.processes.prepare_sandbox(confinement).await {
                    Ok(gaps) => {
                        gaps.inspect(|gaps| self.session.warn(gaps));
                        Verdict::Run(confinement)
                    }
                    Err(error) => {
                        let reason = format!("There is no sandbox to run it in: {error:#}");
                        if self.session.project.is_unattended() {
                            self.session.warn(&reason);
                        }
                        ask(reason)
                    }
                }
            }
            (verdict, _) => verdict,
        }
    }

    /// Acts on a verdict, asking the user if need be. An error says why the call must not run.
    pub(super) async fn clear(
        &self,
        call_id: &str,
        card: Card,
        verdict: Verdict,
    ) -> Result<Confinement> {
        let project = &self.session.project;
        let (reason, needs_approval) = match verdict {
            Verdict::Run(confinement) => return Ok(confinement),
            Verdict::Ask { reason, rules } if !project.is_unattended() => {
                return self
                    .ask_permission(call_id, card, reason, &rules)
                    .await
                    .map(|()| Confinement::None);
            }
            Verdict::Ask { reason, .. } => (
                format!(
                    "Refused: this needs the user's approval, and nobody is here to give it. {reason}"
                ),
                true,
            ),
            Verdict::Refuse { reason, needs_approval } => (reason, needs_approval),
        };
        if needs_approval {
            project.tally.lock().needed_approval.push(text::one_line(&card.title, 200));
        }
        bail!("{reason}")
    }

    async fn ask_permission(
        &self,
        call_id: &str,
        mut card: Card,
        reason: String,
        rules: &[String],
    ) -> Result<()> {
        card.content
            .extend(Some(reason).filter(|reason| !reason.is_empty()).map(Content::Markdown));
        let always = (!rules.is_empty()).then(|| {
            ChoiceKind::Always.offer("allow_always", format!("Always allow {}", rules.join(", ")))
        });
        let choices = [
            Some(ChoiceKind::Once.offer("allow", "Allow")),
            always,
            Some(ChoiceKind::Reject.offer("reject", "Reject")),
        ];
        let question = Question {
            call_id: call_id.into(),
            card,
            choices: choices.into_iter().flatten().collect(),
        };
        let Some(answer) = self.ask(&question).await else {
            bail!("The user gave no answer, so this call did not run.")
        };
        let feedback = answer.feedback.map(|word| format!(" The user says: {word}"));
        if answer.choice.kind == ChoiceKind::Reject {
            bail!(
                "The user rejected this call, so it did not run.{}",
                feedback.unwrap_or_default()
            );
        }
        feedback.inspect(|word| self.session.post(Event::context(word.trim())));
        if answer.choice.kind == ChoiceKind::Always
            && let Err(error) = self.setup.policy.remember(rules)
        {
            self.session.warn(&format!("Allowed this once only: {error:#}"));
        }
        Ok(())
    }
}
