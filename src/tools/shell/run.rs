//! `shell`: runs a command, now or in the background.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::live_output::LiveOutput;
use super::with_notes;
use crate::journal::{Card, Kind};
use crate::policy::Access;
use crate::tool_registry;
use crate::tools::built_in::plain_call;
use crate::tools::{BuiltIn, Call, Context, Output};
use crate::workspace::process::{Command, ExitReason, Script};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_COMMAND: usize = 1 << 20;
/// Long output is rarely useful whole, and a file holds the rest.
const MAX_OUTPUT: usize = 24 << 10;
/// The bytes left free in a result for the exit code and other notes.
const ROOM_FOR_NOTES: usize = 1000;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Shell {
    #[serde(alias = "cmd", alias = "script")]
    command: String,
    /// Seconds, default 120
    timeout: Option<Number>,
    /// Return a job id at once
    #[serde(alias = "run_in_background")]
    background: Option<bool>,
}

impl BuiltIn for Shell {
    const NAME: &str = tool_registry::SHELL;
    const DESCRIPTION: &str =
        "Run a bash command. Each starts afresh in the working directory, with no input.";

    fn call(self, _: &Context) -> Result<Box<dyn Call>> {
        let Self { command, timeout, background } = self;
        ensure!(!command.trim().is_empty(), "The command is empty.");
        ensure!(!command.contains('\0'), "A command cannot hold a NUL byte. Use printf '\\0'.");
        ensure!(
            command.len() <= MAX_COMMAND,
            "The command is longer than the limit of 1 MiB. Write it to a file, and run that."
        );
        let seconds = timeout.and_then(|seconds| seconds.as_f64());
        let timeout = seconds.filter(|seconds| *seconds != 0.0).map(Duration::try_from_secs_f64);
        let timeout =
            timeout.transpose().ok().context("`timeout` is a number of seconds above 0.")?;
        let (card, access) = (Card::new(Kind::Execute, &command), Access::Shell(command.clone()));
        let background = background.unwrap_or_default();
        let timeout = timeout.or((!background).then_some(DEFAULT_TIMEOUT));
        Ok(plain_call(card, access, move |context| run(command, timeout, background, context)))
    }
}

async fn run(
    text: String,
    timeout: Option<Duration>,
    background: bool,
    context: Context,
) -> Result<Output> {
    let room = context.max_bytes.saturating_sub(ROOM_FOR_NOTES).max(context.max_bytes / 2);
    let (confinement, max_bytes) = (context.confinement, room.min(MAX_OUTPUT));
    let script = Script { text, confinement, timeout, background, max_bytes };
    if background {
        context.processes.jobs().ensure_room()?;
        let id = context.processes.jobs().add(context.processes.run(script).await?);
        return Ok(Output::text(format!("Started job {id}. You will be told when it ends.")));
    }
    let start = async {
        let view = LiveOutput::open(&context, &script.text).await;
        anyhow::Ok((view, context.processes.run(script).await?))
    };
    let (view, command) = tokio::select! {
        biased;
        () = context.cancel.cancelled() => return Ok(Output::failure("Cancelled before it ran.")),
        started = start => started?,
    };
    Ok(run_to_end(command, view, &context).await)
}

/// Shows the output until the command ends or is stopped, and makes the result.
async fn run_to_end(command: Command, mut view: LiveOutput<'_>, context: &Context) -> Output {
    let (ending, advice) = tokio::select! {
        biased;
        ending = command.ended() => (ending, ""),
        () = context.cancel.cancelled() => (ExitReason::Stopped, " The user cancelled it."),
        () = view.follow(&command) => (ExitReason::Stopped, " Its terminal was closed in the editor."),
    };
    tracing::debug!(elapsed = ?command.age(), "command {ending}");
    let advice = match ending {
        ExitReason::TimedOut(_) => " Give a longer `timeout`, or set `background`.",
        _ => advice,
    };
    let ((output, mut notes), unshown) = (command.take_output(), command.take_live_output());
    if !ending.is_success() {
        notes.insert(0, format!("The command {ending}.{advice}"));
    }
    if command.outlived_its_shell() && !context.cancel.is_cancelled() {
        let id = context.processes.jobs().add(command);
        notes.push(format!("What it left running is now job {id}."));
    } else {
        drop(command);
    }
    let shown = view.final_content();
    // A terminal shows the exit code by itself.
    let remarks = notes.get(usize::from(ending.code().is_some_and(|code| code != 0))..);
    tokio::select! {
        biased;
        () = view.finish(unshown, remarks.unwrap_or_default(), ending.code()) => {}
        () = context.cancel.cancelled() => {}
    }
    let text = Some(with_notes(output, &notes)).filter(|text| !text.is_empty());
    let result = Output::text(text.unwrap_or_else(|| "[No output.]".into()));
    Output { failed: !ending.is_success(), shown, ..result }
}
