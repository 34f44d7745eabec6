//! Commands that only report.

use anyhow::Result;

use super::{Invocation, Outcome};
use crate::base::text::{self, code_span, escape_markdown};
use crate::journal::Event;
use crate::protocol::acp;
use crate::server::options;

pub async fn help(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let lines = super::available(invocation.session()).into_iter().map(|command| {
        let usage = match command.input {
            Some(acp::AvailableCommandInput::Unstructured(input)) => {
                format!("/{} {}", command.name, input.hint)
            }
            _ => format!("/{}", command.name),
        };
        bullet(&usage, &command.description)
    });
    Ok(lines
        .chain([bullet("!command", "Run a command and add its output to the conversation")])
        .collect::<String>()
        .into())
}

pub async fn tools(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    invocation.turn.setup.mcp.wait_until_ready().await;
    let window =
        options::current_model(invocation.session(), &[]).map_or(u64::MAX, |model| model.context);
    let specs = invocation.turn.tools(window).into_iter().map(|tool| tool.spec());
    Ok(specs.map(|spec| bullet(&spec.name, &spec.description)).collect::<String>().into())
}

pub async fn servers(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    invocation.turn.setup.mcp.wait_until_ready().await;
    Ok(invocation.turn.setup.mcp.describe().into())
}

pub async fn session(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let session = invocation.session();
    let (title, model, mode) = (session.title(), session.model_id(), session.project.mode());
    let journal = session.journal();
    let rows = [
        ("Id", Some(session.id.clone())),
        ("Title", title),
        ("Folder", Some(session.project.workspace.cwd.display().to_string())),
        ("Model", model),
        ("Approval", Some(options::id_of(&mode.approval))),
        ("Sandbox", Some(options::id_of(&mode.sandbox))),
        (
            "Turns",
            Some(
                journal
                    .entries()
                    .backwards()
                    .filter(|entry| entry.turn_start().is_some())
                    .count()
                    .to_string(),
            ),
        ),
        ("Journal", journal.path().map(|path| path.display().to_string())),
    ];
    Ok(rows
        .into_iter()
        .filter_map(|(name, value)| Some(format!("- {name}: {}\n", code_span(&value?))))
        .collect::<String>()
        .into())
}

pub async fn history(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let journal = invocation.session().journal();
    let messages = journal.entries().branch().into_iter().filter_map(|entry| match &entry.event {
        Event::Prompt(prompt) => Some(("You", prompt.as_typed())),
        Event::Reply { message, void: false, .. } => Some(("kit", message.text())),
        _ => None,
    });
    let said = messages.filter(|(_, text)| !text.trim().is_empty());
    let lines = said.map(|(who, text)| {
        format!("- **{who}:** {}\n", escape_markdown(&text::one_line(&text, 160)))
    });
    Ok(listing(lines, "Nothing has been said yet."))
}

pub async fn context(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let session = invocation.session();
    let model = session.model().await?;
    invocation.turn.prefix(&model)?;
    let (used, window) = (session.context_use(), model.info.context);
    let percent = used.total.saturating_mul(100) / window.max(1);
    let shares = [
        ("System prompt and instructions", used.system),
        ("Tool definitions", used.tools),
        ("Conversation", used.conversation),
        ("Tool output", used.tool_output),
    ];
    // The total may be the provider's count, which the estimates should add up to.
    let estimated = shares.iter().map(|(_, tokens)| tokens).sum::<u64>().max(1);
    let row = |(name, tokens): (&str, u64)| {
        format!("| {name} | {} |\n", tokens.saturating_mul(used.total) / estimated)
    };
    let rows = shares.map(row).concat();
    Ok(format!(
        "{} of {window} tokens ({percent}%).\n\n| Part | Estimated tokens |\n|---|--:|\n{rows}",
        used.total
    )
    .into())
}

pub async fn usage(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let usage = invocation.session().journal().entries().usage();
    let cost =
        if usage.cost > 0.0 { format!("- Cost: ${:.4}\n", usage.cost) } else { String::new() };
    let (input, output, read, written) =
        (usage.input, usage.output, usage.cache_read, usage.cache_write);
    Ok(format!("- Input: {input} tokens ({read} read from the cache, {written} written to it)\n- Output: {output} tokens\n{cost}").into())
}

pub fn bullet(name: &str, description: &str) -> String {
    format!("- {}: {}\n", code_span(name), escape_markdown(&text::one_line(description, 120)))
}

pub fn listing(lines: impl Iterator<Item = String>, if_none: &str) -> Outcome {
    Some(lines.collect::<String>())
        .filter(|list| !list.is_empty())
        .unwrap_or_else(|| if_none.into())
        .into()
}
