//! The one gate. Every tool call goes through it, whoever makes it: the stages before, the policy,
//! a preview, the user's approval, the tool itself, and the stages after.

mod approval;
mod result_size;
mod stages;

use std::sync::Arc;

use anyhow::{Result, ensure};
use approval::Approver;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use result_size::MAX_RESULT_BYTES;
use serde_json::{Value, json};
pub use stages::Stage;
use stages::{FolderInstructions, ImageDescriptions};
use tokio_util::sync::CancellationToken;

use super::LiveUpdate;
use super::agent::Agent;
use super::hooks::HookRunner;
use super::questions::Questions;
use super::setup::Setup;
use super::tool_host::ToolHost;
use super::tool_set::{ToolSet, unknown_tool};
use super::turn::CallRunner;
use crate::base::text;
use crate::customize::hooks::Permission;
use crate::journal::{Card, Event, Kind};
use crate::model::{self, Assistant, ToolCall, ToolResult};
use crate::policy::{Access, Verdict};
use crate::tool_registry::{SHELL, SUBAGENT};
use crate::tools::{Context, Output, Tool};
use crate::workspace::process::Confinement;

const MAX_PARALLEL_CALLS: usize = 8;

pub struct Gate {
    pub agent: Arc<Agent>,
    pub tools: ToolSet,
    pub hooks: Arc<HookRunner>,
    pub questions: Questions,
    setup: Arc<Setup>,
    cancel: CancellationToken,
    stages: Vec<Arc<dyn Stage>>,
}

/// A call on its way through the gate, as the stages see it.
pub struct ActiveCall {
    /// The name of the tool that will run, whatever the caller called it.
    pub tool: String,
    pub arguments: Value,
    pub context: Context,
    /// What the call reads, changes or runs. It is known only once the stages before are done.
    pub accesses: Vec<Access>,
    /// A stage's replacement for the arguments.
    pub rewritten: Option<Value>,
    /// A stage's wish to spare the user a question, or to force one.
    pub permission: Option<Permission>,
    /// A stage's reason why the call must not run.
    pub refusal: Option<String>,
    caller: Caller,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    /// The model, in a reply that began after this many of its agent's rejections.
    Model { rejections: u64 },
    /// The user typed the command, so only a deny rule or a hook stands in its way.
    User,
    /// An extension, or a `!command` that nobody is there to answer for.
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Received,
    Shown,
    Ran,
}

impl Gate {
    pub fn new(agent: Arc<Agent>, setup: Arc<Setup>, cancel: CancellationToken) -> Arc<Self> {
        // Extensions run inside calls and make calls of their own, so the parts point back here.
        Arc::new_cyclic(|gate| {
            let hooks = Arc::new(HookRunner::new(agent.clone(), setup.clone(), gate.clone()));
            Self {
                tools: ToolSet::new(&agent, &setup, gate),
                stages: vec![
                    Arc::new(FolderInstructions { agent: agent.clone(), setup: setup.clone() }),
                    hooks.clone(),
                    Arc::new(ImageDescriptions(agent.clone())),
                ],
                questions: Questions {
                    agent: agent.clone(),
                    setup: setup.clone(),
                    cancel: cancel.clone(),
                },
                hooks,
                agent,
                setup,
                cancel,
            }
        })
    }

    /// What a tool needs, before the policy has allowed it anything.
    pub fn tool_context(&self) -> Context {
        let project = &self.agent.project;
        Context {
            call_id: String::new(),
            workspace: project.workspace.clone(),
            files: self.agent.files.clone(),
            processes: project.processes.clone(),
            policy: self.setup.policy.clone(),
            network: self.setup.config.network(),
            mode: project.mode(),
            confinement: Confinement::ReadOnly,
            max_bytes: MAX_RESULT_BYTES,
            cancel: self.cancel.clone(),
            host: Arc::new(ToolHost(Arc::downgrade(&self.agent))),
        }
    }

    /// Runs a `!command`.
    pub async fn run_users_command(&self, command: &str) -> Result<Arc<ToolResult>> {
        let caller = if self.agent.project.is_unattended() { Caller::Other } else { Caller::User };
        let call = new_call(SHELL, json!({"command": command}));
        self.pass(&call, caller, MAX_RESULT_BYTES / 4).await
    }

    pub async fn run_for_extension(&self, tool: &str, arguments: Value) -> Result<Arc<ToolResult>> {
        self.pass(&new_call(tool, arguments), Caller::Other, MAX_RESULT_BYTES).await
    }

    /// Takes one call through and records its result. Whatever goes wrong with the call is in that
    /// result; only the journal can fail this.
    #[tracing::instrument(name = "call", level = "debug", skip_all, fields(tool = text::one_line(&made.name, 64)))]
    async fn pass(
        &self,
        made: &ToolCall,
        caller: Caller,
        max_bytes: usize,
    ) -> Result<Arc<ToolResult>> {
        let (tool, arguments) = self.meant_by(made);
        let mut call = ActiveCall {
            tool,
            arguments,
            context: Context { call_id: made.id.clone(), max_bytes, ..self.tool_context() },
            accesses: Vec::new(),
            rewritten: None,
            permission: None,
            refusal: None,
            caller,
            phase: Phase::Received,
        };
        let mut output = match &made.fault {
            Some(fault) => Output::failure(fault),
            None => self
                .attempt(&mut call)
                .await
                .unwrap_or_else(|it| Output::failure(format!("{it:#}"))),
        };
        tracing::debug!(ran = call.phase == Phase::Ran, failed = output.failed, "the call ended");
        if call.phase == Phase::Received {
            let title = text::code_span(&text::one_line(&call.tool, 64));
            self.show(&mut call, Card::new(Kind::Other, title))?;
        }
        if call.phase == Phase::Ran && !self.cancel.is_cancelled() {
            for stage in &self.stages {
                stage.after(&call, &mut output).await;
            }
        }
        let result = Arc::new(ToolResult {
            call_id: made.id.clone(),
            tool: made.name.clone(),
            parts: result_size::fit(output.parts, &call).await?,
            failed: output.failed,
        });
        let event = Event::Result { result: result.clone(), shown: output.shown };
        self.agent.conversation.record(event)?;
        Ok(result)
    }

    async fn attempt(&self, call: &mut ActiveCall) -> Result<Output> {
        let conversation = &self.agent.conversation;
        self.ensure_not_stopped()?;
        let Some(tool) = self.tools.find(&call.tool) else {
            return unknown_tool(&call.tool, conversation.journal().entries());
        };
        self.run_stages_before(&*tool, call).await;
        call.context.mode = self.agent.project.mode();
        let mut parsed = tool.call(call.arguments.clone(), &call.context)?;
        call.accesses = parsed.accesses();

        let approver = Approver { policy: &self.setup.policy, questions: &self.questions };
        let verdict = approver.judge(call).await;
        // A preview reads files, so a refused call gets none.
        let preview = match verdict {
            Verdict::Refuse { .. } => Ok(Vec::new()),
            _ => parsed.preview(&call.context).await,
        };
        let mut card = Card { rewritten_input: call.rewritten.take(), ..parsed.card() };
        let previewed = preview.map(|content| card.content.extend(content));
        self.show(call, card.clone())?;
        previewed?;
        call.context.confinement = approver.approve(&call.context.call_id, card, verdict).await?;
        self.ensure_not_stopped()?;

        conversation.frontend.update(LiveUpdate::CallStarted { call_id: &call.context.call_id });
        call.phase = Phase::Ran;
        parsed.run(&call.context).await
    }

    /// Each stage sees the names of the tool's schema, so that no alias gets a call past a guard.
    async fn run_stages_before(&self, tool: &dyn Tool, call: &mut ActiveCall) {
        call.tool = tool.name().into();
        call.arguments = tool.normalize(call.arguments.take());
        for stage in &self.stages {
            stage.before(call).await;
            if let Some(rewritten) = &call.rewritten {
                call.arguments = tool.normalize(rewritten.clone());
            }
        }
    }

    /// A call through tool search stands for another, which is the one that hooks and rules see.
    fn meant_by(&self, call: &ToolCall) -> (String, Value) {
        let meant = self.setup.mcp.unwrap_call(&call.name, &call.arguments);
        meant.unwrap_or_else(|| (call.name.clone(), call.arguments.clone()))
    }

    /// A subagent may change things, so it does not start beside a call that may yet be rejected.
    fn run_together(&self, calls: [&ToolCall; 2]) -> bool {
        let tool_of =
            |call: &ToolCall| match self.setup.mcp.unwrap_call(&call.name, &call.arguments) {
                Some((meant, _)) => self.tools.find(&meant),
                None => self.tools.find(&call.name),
            };
        let [Some(a), Some(b)] = calls.map(tool_of) else {
            return false;
        };
        a.is_parallel() && b.is_parallel() && (a.name() == SUBAGENT) == (b.name() == SUBAGENT)
    }

    fn ensure_not_stopped(&self) -> Result<()> {
        let is_stopped = self.cancel.is_cancelled() || self.hooks.wants_halt();
        ensure!(!is_stopped, "The turn was interrupted, so this call did not run.");
        Ok(())
    }

    fn show(&self, call: &mut ActiveCall, card: Card) -> Result<()> {
        self.agent.conversation.record(Event::Call { id: call.context.call_id.clone(), card })?;
        call.phase = Phase::Shown;
        Ok(())
    }
}

#[async_trait]
impl CallRunner for Gate {
    /// Neighbouring calls that may run in parallel do so; the others run in order.
    async fn run_calls(&self, reply: &Assistant) -> Result<Vec<Arc<ToolResult>>> {
        let calls: Vec<_> = reply.calls().collect();
        let window = self.agent.model.current().await?.info.context;
        let max_bytes = result_size::budget(window, calls.len());
        let caller = Caller::Model { rejections: self.agent.rejections() };
        let mut results = Vec::new();
        for group in calls.chunk_by(|a, b| self.run_together([a, b])) {
            let passes: Vec<_> = group.iter().map(|it| self.pass(it, caller, max_bytes)).collect();
            let passes = futures::stream::iter(passes).buffered(MAX_PARALLEL_CALLS);
            results.extend(passes.try_collect::<Vec<_>>().await?);
        }
        Ok(results)
    }
}

/// A call that the model did not make.
fn new_call(tool: &str, arguments: Value) -> ToolCall {
    ToolCall { id: model::new_call_id(), name: tool.into(), arguments, fault: None }
}
