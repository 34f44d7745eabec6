//! Whether one call may run: what the policy, the stages, the sandbox and the user say.

use anyhow::{Context, Result, bail};

use super::{ActiveCall, Caller};
use crate::base::text;
use crate::config::Approval;
use crate::customize::hooks::Permission;
use crate::engine::agent::Agent;
use crate::engine::questions::Questions;
use crate::engine::{Answer, AnswerKind, Question};
use crate::journal::{Card, Content};
use crate::policy::{Access, Policy, Verdict};
use crate::workspace::process::Confinement;

pub struct Approver<'a> {
    pub policy: &'a Policy,
    pub questions: &'a Questions,
}

impl Approver<'_> {
    pub async fn judge(&self, call: &ActiveCall) -> Verdict {
        let is_command = call.accesses.iter().any(|access| matches!(access, Access::Shell(_)));
        let verdict = match self.by_rules(call) {
            Verdict::Run(confinement) if is_command && confinement != Confinement::None => {
                self.in_sandbox(confinement).await
            }
            verdict => verdict,
        };
        // A reason can quote a command or a hook's output, and either may hold a secret.
        let is_quoting = is_command || call.refusal.is_some();
        tracing::debug!(
            mode = ?call.context.mode,
            hook_blocked = call.refusal.is_some(),
            hook_wish = call.permission.map(tracing::field::debug),
            reason = verdict.reason().filter(|_| !is_quoting),
            "verdict: {verdict}"
        );
        verdict
    }

    fn by_rules(&self, call: &ActiveCall) -> Verdict {
        if let Some(reason) = &call.refusal {
            return Verdict::forbid(reason);
        }
        // Later calls were written on the assumption that the earlier ones ran.
        if let Caller::Model { rejections } = call.caller
            && self.agent().rejections() > rejections
            && call.accesses.iter().any(Access::may_change)
        {
            return Verdict::forbid("An earlier call was not approved, so this one did not run.");
        }
        let mode = call.context.mode;
        // In the other modes a command is confined, and only the user can lift that.
        let hook_may_approve = matches!(mode.approval, Approval::Ask | Approval::AutoEdit);
        match (self.policy.judge_all(mode, &call.tool, &call.accesses), call.permission) {
            (denied @ Verdict::Refuse { needs_approval: false, .. }, _) => denied,
            _ if call.caller == Caller::User => Verdict::Run(Confinement::None),
            (Verdict::Run(_), Some(Permission::Ask)) => {
                Verdict::ask("A hook wants you to confirm this.", None)
            }
            (Verdict::Ask { .. }, Some(Permission::Allow)) if hook_may_approve => {
                Verdict::Run(Confinement::None)
            }
            (verdict, _) => verdict,
        }
    }

    /// A command that was to run unasked in the sandbox needs approval if there is no sandbox.
    async fn in_sandbox(&self, confinement: Confinement) -> Verdict {
        let Agent { project, conversation, .. } = self.agent();
        match project.processes.prepare_sandbox(confinement).await {
            Ok(gaps) => {
                if let Some(gaps) = gaps {
                    conversation.warn(&gaps);
                }
                Verdict::Run(confinement)
            }
            Err(error) => {
                let reason = format!("There is no sandbox to run it in: {error:#}");
                if project.is_unattended() {
                    conversation.warn(&reason);
                }
                Verdict::ask(reason, None)
            }
        }
    }

    /// Acts on a verdict, asking the user if need be. An error says why the call must not run.
    pub async fn approve(
        &self,
        call_id: &str,
        card: Card,
        verdict: Verdict,
    ) -> Result<Confinement> {
        let project = &self.agent().project;
        let refusal = match verdict {
            Verdict::Run(confinement) => return Ok(confinement),
            Verdict::Refuse { reason, needs_approval: false } => bail!("{reason}"),
            Verdict::Refuse { reason, needs_approval: true } => reason,
            Verdict::Ask { reason, .. } if project.is_unattended() => {
                self.agent().add_rejections(1);
                format!(
                    "Refused: this needs the user's approval, and nobody is here to give it. {reason}"
                )
            }
            Verdict::Ask { reason, rules } => {
                self.ask(call_id, card, reason, &rules).await?;
                return Ok(Confinement::None);
            }
        };
        project.totals.add_needed_approval(text::one_line(&card.title, 200));
        bail!("{refusal}")
    }

    /// An answer of "always" records `rules`.
    async fn ask(
        &self,
        call_id: &str,
        mut card: Card,
        reason: String,
        rules: &[String],
    ) -> Result<()> {
        if !reason.is_empty() {
            card.content.push(Content::Markdown(reason));
        }
        let mut answers = vec![Answer::new(AnswerKind::Once, "allow", "Allow")];
        if !rules.is_empty() {
            let label = format!("Always allow {}", rules.join(", "));
            answers.push(Answer::new(AnswerKind::Always, "allow_always", label));
        }
        answers.push(Answer::new(AnswerKind::Reject, "reject", "Reject"));

        let question = Question { call_id: call_id.into(), card, answers };
        let answer = self.questions.ask_about_call(&question).await;
        if answer.as_ref().is_none_or(Answer::is_no) {
            self.agent().add_rejections(1);
        }
        let answer = answer.context("The user gave no answer, so this call did not run.")?;
        let feedback = answer.feedback.as_ref().map(|words| format!(" The user says: {words}"));
        if answer.is_no() {
            bail!(
                "The user rejected this call, so it did not run.{}",
                feedback.unwrap_or_default()
            );
        }
        let conversation = &self.agent().conversation;
        if let Some(feedback) = feedback {
            conversation.inbox.post(feedback.trim());
        }
        if answer.kind == AnswerKind::Always
            && let Err(error) = self.policy.remember(rules)
        {
            conversation.warn(&format!("Allowed this once only: {error:#}"));
        }
        Ok(())
    }

    fn agent(&self) -> &Agent {
        &self.questions.agent
    }
}
