//! Runs one hook: JSON on stdin, and an exit code or JSON in return.

use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::outcome::clip;
use super::stdout::{self, BrokenVerdict};
use super::{Hook, Outcome};
use crate::base::{files, text};
use crate::workspace::process::{Processes, Program};

const MAX_OUTPUT: u64 = 16 << 20;
/// How long to wait for the pipes after the hook has ended: something it started may hold them.
const PIPE_TIMEOUT: Duration = Duration::from_millis(100);

struct Finished {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

pub async fn run(hook: &Hook, payload: &Value, root: &Path, processes: &Processes) -> Outcome {
    let started = Instant::now();
    let finished = timeout(hook.timeout, execute(hook, payload, root, processes)).await;
    let late = |_| Err(anyhow!("it gave no answer within its timeout of {:?}", hook.timeout));
    let result = finished.unwrap_or_else(late).and_then(|finished| outcome_of(hook, finished));
    tracing::debug!(
        event = ?hook.event,
        // A command's arguments and assignments may hold a token.
        program = hook.command.split_whitespace().next().filter(|word| !word.contains('=')),
        outcome = result.as_ref().map_or("failed", Outcome::label),
        elapsed = ?started.elapsed(),
        "hook ran"
    );
    result.unwrap_or_else(|error| {
        let reason = format!("{} failed: {error:#}", title(hook));
        // A broken `Stop` hook blocks only once, or the turn would never end.
        if error.is::<BrokenVerdict>() && payload["stop_hook_active"] != true {
            return Outcome::failed_closed(hook.event, &reason);
        }
        Outcome::failed(hook.event, &reason)
    })
}

fn outcome_of(hook: &Hook, Finished { status, stdout, stderr }: Finished) -> Result<Outcome> {
    match status.code() {
        Some(0) => stdout::parse(hook.event, &stdout),
        Some(2) => Ok(Outcome::blocking(hook.event, &stderr)),
        // These are the shell's codes for a program that it cannot run, or that a signal ended.
        Some(126..) | None => bail!("{status}. {stderr}"),
        // A script may print its refusal and then exit with 1. Nothing else that it prints counts.
        Some(_) => {
            let verdict = stdout::parse(hook.event, &stdout);
            let Outcome { blocked, halt, .. } =
                verdict.with_context(|| format!("{status}. {}", stderr.trim()))?;
            let notices = vec![clip(&format!("{} failed: {status}. {stderr}", title(hook)))];
            Ok(Outcome { blocked, halt, notices, ..Outcome::default() })
        }
    }
}

fn title(hook: &Hook) -> String {
    format!("The {:?} hook {}", hook.event, text::code_span(&text::one_line(&hook.command, 80)))
}

async fn execute(
    hook: &Hook,
    payload: &Value,
    root: &Path,
    processes: &Processes,
) -> Result<Finished> {
    // The shell expands variables, so that a value is never run as code.
    let script = hook.command.replace("${env://", "${");
    let root = root.display().to_string();
    let env = ["KIT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"].map(|name| (name.into(), root.clone()));
    let argv = vec!["/bin/sh".into(), "-c".into(), script];
    let mut child = processes.spawn(Program { argv, env: env.into(), ..Program::default() })?;

    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut printed, mut errors) = (Vec::new(), Vec::new());
    let feed = async {
        // A hook need not read its input.
        stdin?.write_all(format!("{payload}\n").as_bytes()).await.ok()
    };
    let mut streams = Box::pin(async {
        tokio::join!(feed, drain(stdout, &mut printed), drain(stderr, &mut errors))
    });
    let status = tokio::select! {
        _ = &mut streams => child.wait().await?,
        status = child.wait() => {
            timeout(PIPE_TIMEOUT, &mut streams).await.ok();
            status?
        }
    };
    drop(streams);
    let is_whole = (printed.len() as u64) < MAX_OUTPUT;
    ensure!(is_whole, "it printed more than the limit of {} MiB", MAX_OUTPUT >> 20);
    Ok(Finished { status, stdout: files::decode(&printed), stderr: files::decode(&errors) })
}

/// Keeps the start of a stream, and reads the rest so that the hook never waits on a full pipe.
async fn drain(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) -> Option<u64> {
    let mut start = stream?.take(MAX_OUTPUT);
    while start.read_buf(kept).await.ok()? > 0 {}
    io::copy(&mut start.into_inner(), &mut io::sink()).await.ok()
}
