//! The built-in slash commands.

use anyhow::Result;
use futures::future::BoxFuture;

use super::{Invocation, Outcome, branches, choices, extensions, reports, transfer, work};

pub struct Command {
    /// Its name, then its aliases.
    pub names: &'static [&'static str],
    pub hint: Option<&'static str>,
    pub about: &'static str,
    pub when: When,
    pub run: for<'a> fn(&'a mut Invocation<'_>, &'a str) -> BoxFuture<'a, Result<Outcome>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// It leaves the conversation alone, so it need not wait for the running turn.
    Now,
    Queued,
    /// Queued, and not to be cancelled halfway through its files.
    Whole,
}

macro_rules! table {
    ($($names:expr, $hint:literal, $when:ident, $run:path, $about:literal;)*) => {
        &[$(Command {
            names: &$names,
            hint: if $hint.is_empty() { None } else { Some($hint) },
            about: $about,
            when: When::$when,
            run: |invocation, arguments| Box::pin($run(invocation, arguments)),
        }),*]
    };
}

pub static TABLE: &[Command] = table![
    ["help"], "", Now, reports::help, "List the commands";
    ["model"], "provider/name", Queued, choices::model, "Show or switch the model";
    ["thinking"], "level", Queued, choices::thinking, "Show or set how hard the model thinks";
    ["plan"], "task", Queued, choices::plan, "Explore and plan, changing nothing";
    ["undo"], "", Whole, branches::undo, "Take back the last turn and its file changes";
    ["redo"], "", Whole, branches::redo, "Bring back what /undo took";
    ["diff"], "", Now, branches::diff, "Show what kit's tools have changed";
    ["compact"], "focus", Queued, work::compact, "Summarise the conversation to free context";
    ["clear"], "", Queued, branches::clear, "Start afresh in this session";
    ["new"], "", Queued, branches::new, "Start a new session";
    ["tree"], "[before] ID [files]", Whole, branches::tree, "List the session's branches, or go to one";
    ["fork"], "ID", Queued, branches::fork, "Copy the session, up to a prompt, into a new one";
    ["name"], "title", Now, choices::name, "Show or set the session's title";
    ["session"], "", Now, reports::session, "Show the session's id, folder and journal";
    ["history"], "", Now, reports::history, "List the conversation's messages";
    ["context"], "", Queued, reports::context, "Show what fills the context window";
    ["usage"], "", Now, reports::usage, "Show tokens and cost";
    ["reset-usage"], "", Now, choices::reset_usage, "Count tokens and cost from zero";
    ["tools"], "", Now, reports::tools, "List the model's tools";
    ["servers", "mcp"], "", Now, reports::servers, "Show the MCP servers";
    ["jobs"], "", Now, work::jobs, "List the background commands";
    ["subagents"], "", Now, work::subagents, "List the subagents";
    ["kill-subagent", "ks"], "ID", Now, work::kill_subagent, "Stop a subagent";
    ["clear-queue"], "", Now, work::clear_queue, "Drop the prompts that are waiting";
    ["reload"], "", Queued, work::reload, "Read settings, instructions, skills and hooks afresh";
    ["extensions"], "", Now, extensions::list, "Show the extensions, with their status and widgets";
    ["reload-ext", "re"], "", Queued, extensions::reload, "Load the extensions afresh";
    ["export"], "path", Queued, transfer::export, "Save the session as .jsonl, .md or .html";
    ["import"], "path", Queued, transfer::import, "Make a session from an exported .jsonl";
    ["share"], "", Queued, transfer::share, "Upload the conversation as a secret gist";
];
