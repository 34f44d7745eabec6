//! Slash commands and `!command`. They run in the engine, so that every client has them.

mod branches;
mod choices;
mod extensions;
mod reports;
mod table;
mod transfer;
mod work;

use std::path::Path;

use anyhow::{Result, bail};
pub use table::Timing;
use table::{Command, TABLE};
pub use work::run_shell;

use super::agent::Agent;
use super::project::Project;
use super::runner::Runner;
use super::session::Queue;
use super::{Input, Sender};
use crate::base::text::{self, code_span, escape_markdown};
use crate::customize::CommandInfo;
use crate::journal::Event;
use crate::model::Part;
use crate::protocol::messages::CommandOrigin;

/// All that a command may act on.
pub struct CommandContext<'a> {
    pub runner: Runner,
    pub sender: &'a dyn Sender,
    pub queue: &'a Queue,
}

impl CommandContext<'_> {
    /// Records what the user typed, and the answer to it.
    pub fn record(&self, typed: &str, answer: String) -> Result<()> {
        let command = Event::Command { typed: typed.into(), answer };
        self.agent().conversation.record_from(command, Some(self.sender.client()))
    }

    fn agent(&self) -> &Agent {
        &self.runner.agent
    }
}

pub enum CommandResult {
    /// Markdown for the user.
    Answer(String),
    /// The command has put itself in the journal, ahead of what it did.
    Recorded,
    /// The command stands for this prompt. It is `pinned` if compaction must keep it.
    Prompt { parts: Vec<Part>, pinned: bool },
}

impl CommandResult {
    fn prompt(text: impl Into<String>) -> Self {
        Self::Prompt { parts: vec![Part::Text(text.into())], pinned: false }
    }
}

/// A command, as clients list it.
pub struct CommandListing {
    pub name: String,
    pub description: String,
    /// What its argument is, if it takes one.
    pub hint: Option<String>,
    pub origin: CommandOrigin,
}

/// Runs the command that `typed` begins with. `None` if it is an ordinary prompt.
///
/// Built-in commands come first, then extensions', MCP prompts, templates and skills.
pub async fn dispatch(
    context: &mut CommandContext<'_>,
    typed: &str,
) -> Result<Option<CommandResult>> {
    let Some((name, arguments)) = split(typed) else { return Ok(None) };
    if let Some(command) = built_in(name) {
        return (command.run)(context, arguments).await.map(Some);
    }
    if let Some(outcome) = extensions::run(context, name, arguments).await? {
        return Ok(Some(outcome));
    }
    let setup = &context.runner.setup;
    if name.contains(':') {
        setup.mcp.wait_until_ready().await;
        if setup.mcp.commands().iter().any(|prompt| prompt.name == name) {
            let parts = setup.mcp.prompt(name, arguments).await?;
            return Ok(Some(CommandResult::Prompt { parts, pinned: false }));
        }
    }
    if let Some(expansion) = setup.custom.expand(name, arguments).transpose()? {
        let parts = vec![Part::Text(expansion.text)];
        return Ok(Some(CommandResult::Prompt { parts, pinned: expansion.pinned }));
    }
    // A prompt may begin with a path, such as `/tmp`.
    if Path::new("/").join(name).exists() {
        return Ok(None);
    }
    let known = available(&context.agent().project);
    match text::nearest(name, known.iter().map(|command| command.name.as_str())) {
        Some(meant) => bail!("there is no command /{name}; did you mean /{meant}?"),
        None if arguments.is_empty() => bail!("there is no command /{name}; /help lists them"),
        None => Ok(None),
    }
}

pub fn timing(input: &Input) -> Timing {
    let command = split(input.leading_text()).and_then(|(name, _)| built_in(name));
    command.map_or(Timing::Queued, |command| command.timing)
}

/// The names that no template, skill or extension can take.
pub fn reserved_names() -> Vec<&'static str> {
    TABLE.iter().flat_map(|command| command.names).copied().collect()
}

/// The built-in commands, and any that the project's setup has added.
pub fn available(project: &Project) -> Vec<CommandListing> {
    let mut all: Vec<_> = TABLE.iter().filter_map(Command::listing).collect();
    let Some(setup) = project.loaded_setup() else { return all };
    let mut prompts = setup.custom.commands();
    prompts.retain(|prompt| setup.extensions.command(&prompt.name).is_none());
    for added in [setup.extensions.commands(), setup.mcp.commands(), prompts].concat() {
        let CommandInfo { name, description, hint, badge } = added;
        let origin = CommandOrigin { badge: Some(badge.into()), ..CommandOrigin::default() };
        all.push(CommandListing { name, description, hint, origin });
    }
    all
}

/// The name and the arguments of `/name arguments`.
fn split(typed: &str) -> Option<(&str, &str)> {
    let typed = typed.strip_prefix('/')?;
    let (name, arguments) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    (!name.is_empty() && !name.contains('/')).then(|| (name, arguments.trim()))
}

fn built_in(name: &str) -> Option<&'static Command> {
    TABLE.iter().find(|command| command.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

fn answer(markdown: impl Into<String>) -> Result<CommandResult> {
    Ok(CommandResult::Answer(markdown.into()))
}

/// An answer of these lines, or else of `if_none`.
fn list(lines: impl Iterator<Item = String>, if_none: &str) -> Result<CommandResult> {
    let list: String = lines.collect();
    answer(if list.is_empty() { if_none } else { &list })
}

fn bullet(name: &str, description: &str) -> String {
    format!("- {}: {}\n", code_span(name), escape_markdown(&text::one_line(description, 120)))
}
