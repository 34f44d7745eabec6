//! Runs one hook: JSON on stdin, and an exit code or JSON in return.

use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::outcome::brief;
use super::{EventName, Hook, Outcome};
use crate::base::{files, text};
use crate::workspace::process::{Processes, Program};

const MAX_OUTPUT: u64 = 16 << 20;
/// How long to wait for the pipes after the hook has ended: something it started may hold them.
const LINGER: Duration = Duration::from_millis(100);

struct Ended {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

pub async fn run(hook: &Hook, payload: &Value, root: &Path, processes: &Processes) -> Outcome {
    let ended = timeout(hook.timeout, execute(hook, payload, root, processes)).await;
    let late = |_| Err(anyhow!("it gave no answer within its timeout of {:?}", hook.timeout));
    ended.unwrap_or_else(late).and_then(|ended| understand(hook, ended)).unwrap_or_else(|error| {
        Outcome::unanswered(hook.event, &format!("{} failed: {error:#}", title(hook)))
    })
}

fn title(hook: &Hook) -> String {
    format!("The {:?} hook {}", hook.event, text::code_span(&text::one_line(&hook.command, 80)))
}

async fn execute(
    hook: &Hook,
    payload: &Value,
    root: &Path,
    processes: &Processes,
) -> Result<Ended> {
    // The shell expands variables, so that a value is never run as code.
    let script = hook.command.replace("${env://", "${");
    let root = root.display().to_string();
    let env = ["KIT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"].map(|name| (name.into(), root.clone()));
    let argv = vec!["/bin/sh".into(), "-c".into(), script];
    let mut child = processes.spawn(Program { argv, env: env.into(), ..Program::default() })?;

    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut printed, mut complaints) = (Vec::new(), Vec::new());
    let feed = async {
        // A hook need not read its input.
        stdin?.write_all(format!("{payload}\n").as_bytes()).await.ok()
    };
    let mut streams = Box::pin(async {
        tokio::join!(feed, drain(stdout, &mut printed), drain(stderr, &mut complaints))
    });
    let status = tokio::select! {
        _ = &mut streams => child.wait().await?,
        status = child.wait() => {
            timeout(LINGER, &mut streams).await.ok();
            status?
        }
    };
    drop(streams);
    Ok(Ended { status, stdout: files::decode(&printed), stderr: files::decode(&complaints) })
}

async fn drain(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) -> Option<u64> {
    let mut start = stream?.take(MAX_OUTPUT);
    while start.read_buf(kept).await.ok()? > 0 {}
    io::copy(&mut start.into_inner(), &mut io::sink()).await.ok()
}

fn understand(hook: &Hook, Ended { status, stdout, stderr }: Ended) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    match status.code() {
        Some(0) if let Some(verdict) = verdict_in(&stdout) => {
            let reply = verdict.parse().context("its output is not valid JSON")?;
            return Ok(Outcome::of_reply(hook.event, &reply)?.0);
        }
        Some(0) => {
            let informs =
                matches!(hook.event, EventName::SessionStart | EventName::UserPromptSubmit);
            outcome.context.extend(Some(brief(&stdout)).filter(|it| informs && !it.is_empty()));
        }
        Some(2) => return Ok(Outcome::blocking(hook.event, &stderr)),
        // The shell's codes for a program that it cannot run, or that a signal ended.
        Some(126..) | None => bail!("{status}. {stderr}"),
        Some(_) => {
            outcome.notices.push(brief(&format!("{} failed: {status}. {stderr}", title(hook))))
        }
    }
    Ok(outcome)
}

/// The whole output if it is JSON, or the last line of a script that talks before it decides.
fn verdict_in(stdout: &str) -> Option<&str> {
    let decides = |line: &&str| {
        ["\"decision\"", "\"continue\"", "\"hookSpecificOutput\""]
            .iter()
            .any(|key| line.contains(key))
    };
    let candidates = [Some(stdout), stdout.trim().lines().last().filter(decides)];
    candidates.into_iter().flatten().find(|text| text.trim_start().starts_with('{'))
}
