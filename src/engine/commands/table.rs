//! The built-in slash commands.

use anyhow::Result;
use futures::future::BoxFuture;

use super::{
    CommandContext, CommandListing, CommandResult, branches, choices, extensions, reports,
    transfer, work,
};
use crate::protocol::messages::CommandOrigin;

pub struct Command {
    /// Its name, then its aliases.
    pub names: &'static [&'static str],
    pub hint: Option<&'static str>,
    pub about: &'static str,
    pub timing: Timing,
    pub run:
        for<'a> fn(&'a mut CommandContext<'_>, &'a str) -> BoxFuture<'a, Result<CommandResult>>,
}

impl Command {
    pub fn listing(&self) -> Option<CommandListing> {
        let (name, aliases) = self.names.split_first()?;
        Some(CommandListing {
            name: name.to_string(),
            description: self.about.into(),
            hint: self.hint.map(String::from),
            origin: CommandOrigin {
                badge: None,
                aliases: aliases.iter().map(ToString::to_string).collect(),
                immediate: self.timing == Timing::Immediate,
            },
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// It leaves the conversation alone, so it need not wait for the running turn.
    Immediate,
    Queued,
    /// Queued, and not ended by a cancel, which would leave only some files restored.
    Uninterruptible,
}

macro_rules! table {
    ($($names:expr, $hint:literal, $timing:ident, $run:path, $about:literal;)*) => {
        &[$(Command {
            names: &$names,
            hint: if $hint.is_empty() { None } else { Some($hint) },
            about: $about,
            timing: Timing::$timing,
            run: |context, arguments| Box::pin($run(context, arguments)),
        }),*]
    };
}

pub static TABLE: &[Command] = table![
    ["help"], "", Immediate, reports::help, "List the commands";
    ["model"], "provider/name", Queued, choices::model, "Show or switch the model";
    ["thinking"], "level", Queued, choices::thinking, "Show or set how hard the model thinks";
    ["plan"], "task", Queued, choices::plan, "Explore and plan, changing nothing";
    ["undo"], "", Uninterruptible, branches::undo, "Take back the last turn and its file changes";
    ["redo"], "", Uninterruptible, branches::redo, "Bring back what /undo took";
    ["diff"], "", Immediate, branches::diff, "Show what kit's tools have changed";
    ["compact"], "focus", Queued, work::compact, "Summarise the conversation to free context";
    ["clear"], "", Queued, branches::clear, "Start afresh in this session";
    ["new"], "", Queued, branches::new, "Start a new session";
    ["tree"], "[before] ID [files]", Uninterruptible, branches::tree, "List the session's branches, or go to one";
    ["fork"], "ID", Queued, branches::fork, "Copy the session, up to a prompt, into a new one";
    ["name"], "title", Immediate, choices::name, "Show or set the session's title";
    ["session"], "", Immediate, reports::session, "Show the session's id, folder and journal";
    ["history"], "", Immediate, reports::history, "List the conversation's messages";
    ["context"], "", Queued, reports::context, "Show what fills the context window";
    ["usage"], "", Immediate, reports::usage, "Show tokens and cost";
    ["reset-usage"], "", Immediate, choices::reset_usage, "Count tokens and cost from zero";
    ["tools"], "", Immediate, reports::tools, "List the model's tools";
    ["servers", "mcp"], "", Immediate, reports::servers, "Show the MCP servers";
    ["jobs"], "", Immediate, work::jobs, "List the background commands";
    ["subagents"], "", Immediate, work::subagents, "List the subagents";
    ["kill-subagent", "ks"], "ID", Immediate, work::kill_subagent, "Stop a subagent";
    ["clear-queue"], "", Immediate, work::clear_queue, "Drop the prompts that are waiting";
    ["reload"], "", Queued, work::reload, "Read settings, instructions, skills and hooks afresh";
    ["extensions"], "", Immediate, extensions::show, "Show the extensions, with their status and widgets";
    ["reload-ext", "re"], "", Queued, extensions::reload, "Load the extensions afresh";
    ["export"], "path", Queued, transfer::export, "Save the session as .jsonl, .md or .html";
    ["import"], "path", Queued, transfer::import, "Make a session from an exported .jsonl";
    ["share"], "", Queued, transfer::share, "Upload the conversation as a secret gist";
];
