//! Commands about extensions, and the ones that they add.

use anyhow::Result;

use super::{CommandContext, CommandResult, list, work};
use crate::base::text::{code_block, code_span, escape_markdown};
use crate::customize::extensions::Extension;
use crate::engine::extensions::{CommandOutput, run_command};

/// This is where an editor's user sees the status lines and widgets.
pub async fn show(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let sections = context.runner.setup.extensions.all().iter().map(|it| describe(it));
    list(sections, "No extension is loaded. `kit extensions init` writes one.")
}

/// Trust and the list of tools depend on the extensions, so everything is read afresh.
pub async fn reload(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    work::reload(context, "").await?;
    show(context, "").await
}

/// `None` if no extension has such a command.
pub async fn run(
    context: &CommandContext<'_>,
    name: &str,
    rest: &str,
) -> Result<Option<CommandResult>> {
    let runner = &context.runner;
    let Some((extension, command)) = runner.setup.extensions.command(name) else { return Ok(None) };
    let CommandOutput { answer, messages } =
        run_command(&runner.gate, extension, command.handler, rest).await?;
    if messages.is_empty() {
        return Ok(Some(CommandResult::Answer(answer)));
    }
    if !answer.is_empty() {
        runner.agent.conversation.inform(&answer);
    }
    Ok(Some(CommandResult::prompt(messages.join("\n\n"))))
}

fn describe(extension: &Extension) -> String {
    let name = code_span(&extension.source.name);
    if let Some(why) = extension.why_stopped() {
        return format!("{name} was stopped: {}\n\n", escape_markdown(&why));
    }
    let mut text = format!("{name}: {}\n\n", escape_markdown(&extension.summary()));
    let shown = extension.shown();
    let lines: Vec<_> = shown.status.into_iter().chain(shown.widget).collect();
    if !lines.is_empty() {
        text += &format!("{}\n\n", code_block("", &lines.join("\n")));
    }
    text
}
