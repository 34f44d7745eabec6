//! Commands for long work: context, the queue, jobs and subagents.

use anyhow::{Result, bail, ensure};

use super::reports::{bullet, listing};
use super::{Invocation, Outcome};
use crate::base::text;
use crate::journal::{Event, Severity};

pub async fn compact(invocation: &mut Invocation<'_>, focus: &str) -> Result<Outcome> {
    let typed = format!("/compact {focus}").trim_end().to_owned();
    invocation.session().record(Event::Command { typed, answer: String::new() })?;
    if !invocation.turn.compact(focus).await? {
        invocation.session().notice(Severity::Info, "There is nothing to compact.")?;
    }
    Ok(Outcome::Recorded)
}

pub async fn reload(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    invocation.turn.reload(None).await?;
    invocation.turn.settle_trust().await?;
    invocation.turn.setup.mcp.wait_until_ready().await;
    invocation.turn.renew_prefix(&*invocation.session().model().await?)?;
    Ok(String::from("Reloaded.").into())
}

pub async fn clear_queue(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    Ok(format!("Dropped {}.", text::count(invocation.hosted.queue.clear(), "queued prompt")).into())
}

pub async fn jobs(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    Ok(invocation.session().project.processes.describe_jobs().into())
}

pub async fn subagents(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let lines = invocation.session().list_subagents().into_iter().map(|listed| {
        let state = if listed.is_running { "running" } else { "ended" };
        bullet(&listed.id, &format!("{}, {state}: {}", listed.record.agent, listed.record.task))
    });
    Ok(listing(lines, "No subagent has run in this session."))
}

/// With one running, its id can be left out.
pub async fn kill_subagent(invocation: &mut Invocation<'_>, id: &str) -> Result<Outcome> {
    let session = invocation.session();
    let running: Vec<_> =
        session.list_subagents().into_iter().filter(|listed| listed.is_running).collect();
    let id = match (id, running.as_slice()) {
        (_, []) => bail!("no subagent is running"),
        ("", [only]) => &only.id,
        (id, _) => id,
    };
    ensure!(session.kill_subagent(id), "name a running subagent by the id that /subagents gives");
    Ok(format!("Stopped subagent `{id}`.").into())
}
