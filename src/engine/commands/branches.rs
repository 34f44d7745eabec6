//! Commands that move through the session's tree, or start another session from it.

use anyhow::{Context, Result, bail};

use super::{CommandContext, CommandResult, answer};
use crate::base::text::{self, code_span};
use crate::engine::Session;
use crate::engine::agent::Agent;
use crate::engine::navigation::{self, TreePosition};
use crate::journal::{Entries, Entry, EntryId, Journal};

const COMMANDS_STAY: &str = "What commands did stays as it is.";

pub async fn undo(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let prompt = latest_prompt(context.agent().conversation.journal().entries());
    let files = go_with_files(context.agent(), TreePosition::Undo).await?;
    answer(format!(
        "Took back the turn {}; the model no longer sees it. {files} {COMMANDS_STAY} \
         `/redo` brings it back.",
        code_span(&text::one_line(&prompt.unwrap_or_default(), 60))
    ))
}

pub async fn redo(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let files = go_with_files(context.agent(), TreePosition::Redo).await?;
    answer(format!("Brought the turn back. {files}"))
}

pub async fn clear(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    navigation::go_to(context.agent(), TreePosition::Start, false).await?;
    answer("Cleared: the model no longer sees anything above. `/tree` still has it.")
}

pub async fn diff(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    match navigation::diff(context.agent()).await?.as_str() {
        "" => answer("kit's tools have changed no file."),
        diff => answer(text::code_block("diff", diff)),
    }
}

pub async fn tree(context: &mut CommandContext<'_>, arguments: &str) -> Result<CommandResult> {
    let agent = context.agent();
    let mut words: Vec<_> = arguments.split_whitespace().collect();
    let with_files = words.pop_if(|word| *word == "files").is_some();
    let (destination, place) = match words[..] {
        [] => return answer(draw(agent.conversation.journal().entries())),
        [id] => (TreePosition::After(prompt_id(id)?), format!("the end of turn {id}")),
        ["before", id] => {
            (TreePosition::Before(prompt_id(id)?), format!("just before prompt {id}"))
        }
        _ => bail!("use /tree ID or /tree before ID, with `files` added to take the files along"),
    };
    if with_files {
        let files = go_with_files(agent, destination).await?;
        return answer(format!("Moved to {place}. {files} {COMMANDS_STAY}"));
    }
    navigation::go_to(agent, destination, false).await?;
    answer(format!("Moved to {place}. The files are as they were."))
}

pub async fn fork(context: &mut CommandContext<'_>, before: &str) -> Result<CommandResult> {
    let before = if before.is_empty() { None } else { Some(prompt_id(before)?) };
    let entries = navigation::fork(context.agent().conversation.journal().entries(), before)?;
    start_session(context, "Forked into", entries)
}

pub async fn new(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    start_session(context, "Started", Entries::default())
}

/// Makes a session of `entries`, and moves the client to it or else tells the user its id.
pub fn start_session(
    context: &CommandContext<'_>,
    verb: &str,
    entries: Entries,
) -> Result<CommandResult> {
    let project = &context.agent().project;
    let id = match &project.store {
        // The journal is dropped at once, so that any process can open it.
        Some(store) => {
            let header = project.params.new_header();
            Journal::create(header, Some(store), entries, &project.secrets())?.header.id
        }
        None => {
            let session = Session::with_entries(project.params.clone(), entries)?;
            context.sender.keep_open(session.clone());
            session.id().into()
        }
    };
    if context.sender.switch_to(&id) {
        return answer(format!("{verb} session `{id}`."));
    }
    answer(format!(
        "{verb} session `{id}`. Open it from your editor's history, or with `kit --resume {id}`."
    ))
}

/// Moves the conversation and the files, and says what became of the files.
async fn go_with_files(agent: &Agent, destination: TreePosition) -> Result<String> {
    let changed = navigation::go_to(agent, destination, true).await?;
    if changed.is_empty() {
        return Ok("No file needed restoring.".into());
    }
    let (restored, removed): (Vec<_>, Vec<_>) = changed.iter().partition(|path| path.exists());
    let mut sentences = Vec::new();
    for (verb, paths) in [("Restored", restored), ("Removed", removed)] {
        let names: Vec<_> = paths.iter().map(|path| code_span(&agent.files.name(path))).collect();
        if !names.is_empty() {
            sentences.push(format!("{verb} {}.", names.join(", ")));
        }
    }
    Ok(sentences.join(" "))
}

fn latest_prompt(entries: &Entries) -> Option<String> {
    Some(entries.backwards().find_map(Entry::turn_start)?.as_typed())
}

fn prompt_id(word: &str) -> Result<EntryId> {
    let id = word.parse().ok();
    id.with_context(|| format!("{word:?} is not the id of a prompt; /tree lists them"))
}

/// One line for each prompt. A prompt that does not follow the one above it says which it does.
fn draw(entries: &Entries) -> String {
    let (mut lines, mut above) = (String::new(), None);
    for node in navigation::tree(entries) {
        let mark = if node.on_current_branch { "●" } else { "○" };
        let origin = match node.parent {
            parent if parent == above => String::new(),
            Some(parent) => format!(" (after {parent})"),
            None => " (from the start)".into(),
        };
        let prompt = text::escape_markdown(&text::one_line(&node.text, 80));
        lines += &format!("- {mark} `{}`{origin} {prompt}\n", node.id);
        above = Some(node.id);
    }
    if lines.is_empty() {
        return "There are no prompts yet.".into();
    }
    lines
        + "\n● is the current branch. `/tree ID` goes to the end of a turn, `/tree before ID` to \
           its start; add `files` to take the files along."
}
