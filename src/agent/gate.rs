//! The one gate: every tool call passes its hooks and the policy here, or does not run.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::history::{BYTES_PER_TOKEN, SKILL_TOOL, View};
use super::host::MAX_RESULT_BYTES;
use super::{Live, Turn};
use crate::base::text;
use crate::customize::hooks::HookEvent;
use crate::journal::{Card, Event, Kind};
use crate::model::{self, Assistant, Part, ToolCall, ToolResult, text_of};
use crate::policy::{Access, Verdict};
use crate::tools::{self, Context, Output};

const MAX_AT_ONCE: usize = 8;
const MIN_RESULT_BYTES: usize = 600;

/// A call on its way through the gate.
pub(super) struct Passage {
    pub call: ToolCall,
    pub context: Context,
    /// The user typed it, so only a deny rule or a hook stands in its way.
    pub is_users_own: bool,
    called_as: String,
    is_shown: bool,
    has_run: bool,
}

impl Turn {
    /// Neighbouring calls that only read run together; the others run in order.
    pub(super) async fn run_calls(&self, reply: &Assistant) -> Result<Vec<Arc<ToolResult>>> {
        let max_bytes = self.result_budget(reply.calls().count()).await?;
        let is_parallel = |passage: &Passage| {
            self.tool(&passage.call.name).is_some_and(|tool| tool.is_parallel())
        };
        let passages: Vec<_> =
            reply.calls().map(|call| self.passage(call.clone(), max_bytes)).collect();
        let (mut waiting, mut results) = (passages.into_iter().peekable(), Vec::new());
        while let Some(first) = waiting.next() {
            let takes_company = waiting.peek().is_some() && is_parallel(&first);
            let mut group = vec![self.pass(first)];
            while let Some(next) = waiting.next_if(|next| takes_company && is_parallel(next)) {
                group.push(self.pass(next));
            }
            results.extend(
                futures::stream::iter(group).buffered(MAX_AT_ONCE).try_collect::<Vec<_>>().await?,
            );
        }
        Ok(results)
    }

    /// Runs a `!command`, and tells the model of it.
    pub async fn run_users_command(&self, command: &str) -> Result<()> {
        self.session
            .record(Event::Command { typed: format!("!{command}"), answer: String::new() })?;
        let call = new_call("shell", json!({"command": command}));
        let passage = Passage {
            is_users_own: !self.session.project.is_unattended(),
            ..self.passage(call, MAX_RESULT_BYTES / 4)
        };
        let result = self.until_cancelled(self.pass(passage)).await;
        self.session.settle()?;
        let Some(result) = result.transpose()? else { return Ok(()) };
        let (command, output) =
            (text::code_block("sh", command), text::code_block("", &text_of(&result.parts)));
        self.session
            .record(Event::context(format!("The user ran a command:\n{command}\n{output}")))?;
        ensure!(!(result.failed && self.session.project.is_unattended()), "the command failed");
        Ok(())
    }

    pub(super) async fn run_for_extension(
        &self,
        tool: &str,
        arguments: Value,
    ) -> Result<Arc<ToolResult>> {
        self.pass(self.passage(new_call(tool, arguments), MAX_RESULT_BYTES)).await
    }

    fn passage(&self, mut call: ToolCall, max_bytes: usize) -> Passage {
        let called_as = call.name.clone();
        // Hooks and rules see the tool that a call through tool search stands for.
        if let Some(meant) = self.setup.mcp.unwrap_call(&call.name, &call.arguments) {
            (call.name, call.arguments) = meant;
        }
        let context = Context { call_id: call.id.clone(), max_bytes, ..self.tool_context() };
        Passage { call, context, called_as, is_users_own: false, is_shown: false, has_run: false }
    }

    /// One result may fill an eighth of the window, and one reply's results a quarter.
    async fn result_budget(&self, calls: usize) -> Result<usize> {
        let window = usize::try_from(
            self.session.model().await?.info.context.saturating_mul(BYTES_PER_TOKEN),
        )?;
        let batch = (window / 4).min(4 * MAX_RESULT_BYTES);
        Ok((window / 8).min(batch / calls.max(1)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES))
    }

    /// Whatever goes wrong with the call is its result. Only the journal can fail this.
    async fn pass(&self, mut passage: Passage) -> Result<Arc<ToolResult>> {
        let mut output = self
            .attempt(&mut passage)
            .await
            .unwrap_or_else(|error| Output::failure(format!("{error:#}")));
        tracing::debug!(tool = passage.call.name, failed = output.failed, "a call ended");
        if !passage.is_shown {
            let card =
                Card::new(Kind::Other, text::code_span(&text::one_line(&passage.call.name, 64)));
            self.show(&mut passage, card)?;
        }
        if passage.has_run && !self.cancel.is_cancelled() {
            self.after_call(&passage.call, &mut output).await;
        }
        let max_bytes = if passage.call.name == SKILL_TOOL {
            MAX_RESULT_BYTES
        } else {
            passage.context.max_bytes
        };
        let parts = fit(output.parts, max_bytes, &passage.context).await?;
        let result = Arc::new(ToolResult {
            call_id: passage.call.id,
            tool: passage.called_as,
            parts,
            failed: output.failed,
        });
        self.session.record(Event::Result { result: result.clone(), shown: output.shown })?;
        Ok(result)
    }

    async fn attempt(&self, passage: &mut Passage) -> Result<Output> {
        let ToolCall { id, name, arguments, fault } = &mut passage.call;
        if let Some(fault) = fault {
            bail!("{fault}");
        }
        self.ensure_not_stopped()?;
        let tool = self.tool(name).ok_or_else(|| self.unknown_tool(name))?;
        // A guard that knows the schema's names must not be passed by an alias.
        *arguments = tool.normalize(arguments.take());
        let hooks =
            self.fire(HookEvent::PreToolUse { tool: name, call_id: id, input: arguments }).await;
        if let Some(rewritten) = &hooks.rewritten {
            *arguments = tool.normalize(rewritten.clone());
        }
        passage.context.mode = self.session.project.mode();
        let mut call = tool.call(arguments.clone(), &passage.context)?;
        let access = call.access();

        self.halt_if(hooks.halt.clone());
        let verdict = match hooks.halt.or(hooks.blocked) {
            Some(reason) => Verdict::Refuse {
                reason: format!("A hook blocked this call: {reason}"),
                needs_approval: false,
            },
            None => self.judge(passage, &access, hooks.permission).await,
        };
        // A preview reads files, so a refused call gets none.
        let preview = if matches!(verdict, Verdict::Refuse { .. }) {
            Ok(Vec::new())
        } else {
            call.preview(&passage.context).await
        };
        let mut card = Card { rewritten_input: hooks.rewritten, ..call.card() };
        let previewed = preview.map(|content| card.content.extend(content));
        self.show(passage, card.clone())?;
        previewed?;
        passage.context.confinement = self.clear(&passage.call.id, card, verdict).await?;
        self.ensure_not_stopped()?;

        self.session.frontend.live(Live::Started { call_id: &passage.call.id });
        passage.has_run = true;
        let output = call.run(&passage.context).await?;
        if let Access::Read(path) | Access::Edit(path) = &access {
            self.setup
                .custom
                .instructions_for(path)
                .into_iter()
                .for_each(|text| self.session.post_instructions(text));
        }
        Ok(output)
    }

    async fn after_call(&self, call: &ToolCall, output: &mut Output) {
        let text = &text_of(&output.parts);
        let event = HookEvent::PostToolUse {
            tool: &call.name,
            call_id: &call.id,
            input: &call.arguments,
            output: text,
            failed: output.failed,
        };
        let hooks = self.fire(event).await;
        if let Some(Value::String(rewritten)) = hooks.rewritten {
            output.parts = vec![Part::Text(rewritten)];
        }
        output
            .parts
            .extend(hooks.blocked.map(|feedback| Part::Text(format!("A hook says: {feedback}"))));
        self.halt_if(hooks.halt);
        self.describe_images(&mut output.parts).await;
    }

    fn halt_if(&self, reason: Option<String>) {
        if reason.is_some() {
            *self.halt.lock() = reason;
        }
    }

    fn ensure_not_stopped(&self) -> Result<()> {
        if self.cancel.is_cancelled() || self.halt.lock().is_some() {
            bail!("The turn was interrupted, so this call did not run.");
        }
        Ok(())
    }

    fn show(&self, passage: &mut Passage, card: Card) -> Result<()> {
        self.session.record(Event::Call { id: passage.call.id.clone(), card })?;
        passage.is_shown = true;
        Ok(())
    }

    fn unknown_tool(&self, name: &str) -> anyhow::Error {
        let prefix = View::of(self.session.journal().entries()).prefix;
        let names: Vec<_> =
            prefix.iter().flat_map(|prefix| &prefix.tools).map(|tool| tool.name.as_str()).collect();
        anyhow!("There is no tool named {name:?}. The tools are: {}.", names.join(", "))
    }
}

/// A call that the model did not make.
fn new_call(tool: &str, arguments: Value) -> ToolCall {
    ToolCall { id: model::new_call_id(), name: tool.into(), arguments, fault: None }
}

/// No result is blank, and none is much over its budget, whatever the tool did.
async fn fit(mut parts: Vec<Part>, max_bytes: usize, context: &Context) -> Result<Vec<Part>> {
    /// Room for a tool's own note on how to get the rest.
    const SLACK: usize = 500;
    parts.retain(|part| !part.is_blank());
    if parts.is_empty() {
        parts.push(Part::Text("(no output)".into()));
    }
    if text_of(&parts).len() <= max_bytes + SLACK {
        return Ok(parts);
    }
    let storage = context.workspace.storage.clone();
    Ok(tokio::task::spawn_blocking(move || tools::fit(parts, max_bytes, &storage)).await?)
}
