//! Commands that only report.

use anyhow::Result;

use super::{CommandContext, CommandResult, answer, bullet, list};
use crate::base::text::{self, code_span, escape_markdown};
use crate::config::name_of;
use crate::engine::agent::Agent;
use crate::journal::Event;
use crate::model::Usage;

pub async fn help(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let mut text = String::new();
    for command in super::available(&context.agent().project) {
        let usage = match command.hint {
            Some(hint) => format!("/{} {hint}", command.name),
            None => format!("/{}", command.name),
        };
        text += &bullet(&usage, &command.description);
    }
    answer(text + &bullet("!command", "Run a command and add its output to the conversation"))
}

pub async fn tools(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    context.runner.setup.mcp.wait_until_ready().await;
    let window = context.agent().model.info().map_or(u64::MAX, |model| model.context);
    let specs = context.runner.gate.tools.declared(window);
    answer(specs.iter().map(|spec| bullet(&spec.name, &spec.description)).collect::<String>())
}

pub async fn servers(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    context.runner.setup.mcp.wait_until_ready().await;
    answer(context.runner.setup.mcp.describe())
}

pub async fn session(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let Agent { project, conversation, model, .. } = context.agent();
    let (title, model, mode) = (conversation.title(), model.id(), project.mode());
    let journal = conversation.journal();
    let turns = journal.entries().backwards().filter_map(|entry| entry.turn_start()).count();
    let rows = [
        ("Id", Some(conversation.id.clone())),
        ("Title", title),
        ("Folder", Some(project.workspace.cwd.display().to_string())),
        ("Model", model),
        ("Approval", Some(name_of(mode.approval))),
        ("Sandbox", Some(name_of(mode.sandbox))),
        ("Turns", Some(turns.to_string())),
        ("Journal", journal.path().map(|path| path.display().to_string())),
    ];
    let line =
        |(name, value): (_, Option<String>)| Some(format!("- {name}: {}\n", code_span(&value?)));
    answer(rows.into_iter().filter_map(line).collect::<String>())
}

pub async fn history(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let journal = context.agent().conversation.journal();
    let messages = journal.entries().branch().into_iter().filter_map(|entry| match &entry.event {
        Event::Prompt(prompt) => Some(("You", prompt.as_typed())),
        Event::Reply { message, void: false, .. } => Some(("kit", message.text())),
        _ => None,
    });
    let lines = messages.filter(|(_, text)| !text.trim().is_empty()).map(|(who, text)| {
        format!("- **{who}:** {}\n", escape_markdown(&text::one_line(&text, 160)))
    });
    list(lines, "Nothing has been said yet.")
}

pub async fn context(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let model = context.agent().model.current().await?;
    let window = context.runner.window();
    // Before the first request there is no prefix to count, so this makes one.
    window.prefix.current(&model)?;
    let (used, size) = (window.usage(), model.info.context);
    let percent = used.total.saturating_mul(100) / size.max(1);
    let mut text = format!("{} of {size} tokens ({percent}%).\n\n", used.total);
    text += "| Part | Estimated tokens |\n|---|--:|\n";
    let parts = [
        ("System prompt and instructions", used.system),
        ("Tool definitions", used.tools),
        ("Conversation", used.conversation),
        ("Tool output", used.tool_output),
    ];
    // The total may be the provider's own count, so the estimates are scaled to add up to it.
    let estimated = parts.iter().map(|(_, tokens)| tokens).sum::<u64>().max(1);
    for (name, tokens) in parts {
        text += &format!("| {name} | {} |\n", tokens.saturating_mul(used.total) / estimated);
    }
    answer(text)
}

pub async fn usage(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let Usage { input, output, cache_read, cache_write, cost, .. } =
        context.agent().conversation.journal().entries().usage();
    let mut text = format!(
        "- Input: {input} tokens ({cache_read} read from the cache, {cache_write} written to it)\n\
         - Output: {output} tokens\n"
    );
    if cost > 0.0 {
        text += &format!("- Cost: ${cost:.4}\n");
    }
    answer(text)
}
