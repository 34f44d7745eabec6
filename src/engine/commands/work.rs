//! Commands for long work: the shell, context, the queue, jobs and subagents.

use anyhow::{Result, bail, ensure};

use super::{CommandContext, CommandResult, answer, bullet, list};
use crate::base::text::{self, code_block};
use crate::engine::runner::Runner;
use crate::engine::{subagents, trust};
use crate::journal::{Event, Severity};
use crate::model::text_of;

/// Runs a `!command`, and tells the model of it.
pub async fn run_shell(context: &CommandContext<'_>, command: &str) -> Result<()> {
    let Runner { agent, gate, .. } = &context.runner;
    context.record(&format!("!{command}"), String::new())?;
    let result = context.runner.until_cancelled(gate.run_users_command(command)).await;
    agent.conversation.record_unfinished()?;
    let Some(result) = result.transpose()? else { return Ok(()) };
    let (command, output) = (code_block("sh", command), code_block("", &text_of(&result.parts)));
    let note = format!("The user ran a command:\n{command}\n{output}");
    agent.conversation.record(Event::context(note))?;
    // A script can tell only by the exit code.
    ensure!(!(result.failed && agent.project.is_unattended()), "the command failed");
    Ok(())
}

pub async fn compact(context: &mut CommandContext<'_>, focus: &str) -> Result<CommandResult> {
    context.record(format!("/compact {focus}").trim_end(), String::new())?;
    if !context.runner.window().compact(focus).await? {
        let conversation = &context.agent().conversation;
        conversation.record_notice(Severity::Info, "There is nothing to compact.")?;
    }
    Ok(CommandResult::Recorded)
}

pub async fn reload(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let runner = &mut context.runner;
    runner.reload(None).await?;
    trust::ask_if_needed(runner).await?;
    runner.setup.mcp.wait_until_ready().await;
    let model = runner.agent.model.current().await?;
    runner.window().prefix.renew(&model)?;
    answer("Reloaded.")
}

pub async fn clear_queue(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    answer(format!("Dropped {}.", text::count(context.queue.clear(), "queued prompt")))
}

pub async fn jobs(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    answer(context.agent().project.processes.jobs().describe())
}

pub async fn subagents(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let lines = subagents::list(&context.agent().project).into_iter().map(|it| {
        let state = if it.running { "running" } else { "ended" };
        bullet(&it.id, &format!("{}, {state}: {}", it.agent, it.task))
    });
    list(lines, "No subagent has run in this session.")
}

/// With only one running, its id can be left out.
pub async fn kill_subagent(context: &mut CommandContext<'_>, id: &str) -> Result<CommandResult> {
    let project = &context.agent().project;
    let running: Vec<_> = subagents::list(project).into_iter().filter(|it| it.running).collect();
    let id = match (id, running.as_slice()) {
        (_, []) => bail!("no subagent is running"),
        ("", [only]) => &only.id,
        (id, _) => id,
    };
    ensure!(project.subagents.stop(id), "name a running subagent by the id that /subagents gives");
    answer(format!("Stopped subagent `{id}`."))
}
