//! The built-in slash commands.

use anyhow::Result;
use futures::future::BoxFuture;

use super::{Invocation, Outcome, branches, choices, extensions, reports, transfer, work};

pub struct Command {
    /// Its name, then its aliases.
    pub names: &'static [&'static str],
    pub hint: Option<&'static str>,
    pub about: &'static str,
    /// It leaves the conversation alone, so it need not wait for the running turn.
    pub is_immediate: bool,
    pub run: for<'a> fn(&'a mut Invocation<'_>, &'a str) -> BoxFuture<'a, Result<Outcome>>,
}

const NOW: bool = true;
const QUEUED: bool = false;

macro_rules! table {
    ($($names:expr, $hint:literal, $when:expr, $run:path, $about:literal;)*) => {
        &[$(Command {
            names: &$names,
            hint: if $hint.is_empty() { None } else { Some($hint) },
            about: $about,
            is_immediate: $when,
            run: |invocation, arguments| Box::pin($run(invocation, arguments)),
        }),*]
    };
}

pub static TABLE: &[Command] = table![
    ["help"], "", NOW, reports::help, "List the commands";
    ["model"], "provider/name", QUEUED, choices::model, "Show or switch the model";
    ["thinking"], "level", QUEUED, choices::thinking, "Show or set how hard the model thinks";
    ["plan"], "task", QUEUED, choices::plan, "Explore and plan, changing nothing";
    ["undo"], "", QUEUED, branches::undo, "Take back the last turn and its file changes";
    ["redo"], "", QUEUED, branches::redo, "Bring back what /undo took";
    ["diff"], "", NOW, branches::diff, "Show what kit's tools have changed";
    ["compact"], "focus", QUEUED, work::compact, "Summarise the conversation to free context";
    ["clear"], "", QUEUED, branches::clear, "Start afresh in this session";
    ["new"], "", QUEUED, branches::new, "Start a new session";
    ["tree"], "[before] ID [files]", QUEUED, branches::tree, "List the session's branches, or go to one";
    ["fork"], "ID", QUEUED, branches::fork, "Copy the session, up to a prompt, into a new one";
    ["name"], "title", NOW, choices::name, "Show or set the session's title";
    ["session"], "", NOW, reports::session, "Show the session's id, folder and journal";
    ["history"], "", NOW, reports::history, "List the conversation's messages";
    ["context"], "", NOW, reports::context, "Show what fills the context window";
    ["usage"], "", NOW, reports::usage, "Show tokens and cost";
    ["reset-usage"], "", NOW, choices::reset_usage, "Count tokens and cost from zero";
    ["tools"], "", NOW, reports::tools, "List the model's tools";
    ["servers", "mcp"], "", NOW, reports::servers, "Show the MCP servers";
    ["jobs"], "", NOW, work::jobs, "List the background commands";
    ["subagents"], "", NOW, work::subagents, "List the subagents";
    ["kill-subagent", "ks"], "ID", NOW, work::kill_subagent, "Stop a subagent";
    ["clear-queue"], "", NOW, work::clear_queue, "Drop the prompts that are waiting";
    ["reload"], "", QUEUED, work::reload, "Read settings, instructions, skills and hooks afresh";
    ["extensions"], "", NOW, extensions::list, "Show the extensions, with their status and widgets";
    ["reload-ext", "re"], "", QUEUED, extensions::reload, "Load the extensions afresh";
    ["export"], "path", QUEUED, transfer::export, "Save the session as .jsonl, .md or .html";
    ["import"], "path", QUEUED, transfer::import, "Make a session from an exported .jsonl";
    ["share"], "", QUEUED, transfer::share, "Upload the conversation as a secret gist";
];
