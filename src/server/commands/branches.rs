//! Commands that move through the session's tree, or start another session from it.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

use super::reports::listing;
use super::{Invocation, Outcome};
use crate::agent::Destination;
use crate::base::text;
use crate::journal::{Entries, Entry, Prompt};
use crate::server::{extensions, opening};

const COMMANDS_STAY: &str = "What commands did stays as it is.";

pub async fn undo(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let prompt = {
        let journal = invocation.session().journal();
        journal.entries().backwards().find_map(Entry::turn_start).map(Prompt::as_typed)
    };
    let prompt = text::code_span(&text::one_line(&prompt.unwrap_or_default(), 60));
    let files = go(invocation, Destination::Undo, true).await?;
    Ok(format!("Took back the turn {prompt}; the model no longer sees it. {files} {COMMANDS_STAY} `/redo` brings it back.").into())
}

pub async fn redo(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    Ok(format!("Brought the turn back. {}", go(invocation, Destination::Redo, true).await?).into())
}

pub async fn clear(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    go(invocation, Destination::Start, false).await?;
    Ok(String::from("Cleared: the model no longer sees anything above. `/tree` still has it.")
        .into())
}

pub async fn diff(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let diff = invocation.session().diff().await?;
    Ok(if diff.is_empty() {
        "kit's tools have changed no file.".into()
    } else {
        text::code_block("diff", &diff)
    }
    .into())
}

pub async fn tree(invocation: &mut Invocation<'_>, arguments: &str) -> Result<Outcome> {
    let mut words: Vec<_> = arguments.split_whitespace().collect();
    let with_files = words.pop_if(|word| *word == "files").is_some();
    let (destination, place) = match words[..] {
        [] => return Ok(draw(invocation.session().journal().entries())),
        [id] => (Destination::After(prompt_id(id)?), format!("the end of turn {id}")),
        ["before", id] => (Destination::Before(prompt_id(id)?), format!("just before prompt {id}")),
        _ => bail!("use /tree ID or /tree before ID, with `files` added to take the files along"),
    };
    let files = go(invocation, destination, with_files).await?;
    let files = if with_files {
        format!("{files} {COMMANDS_STAY}")
    } else {
        "The files are as they were.".into()
    };
    Ok(format!("Moved to {place}. {files}").into())
}

pub async fn fork(invocation: &mut Invocation<'_>, before: &str) -> Result<Outcome> {
    let before = Some(before).filter(|id| !id.is_empty()).map(prompt_id).transpose()?;
    let entries = opening::fork_of(invocation.session().journal().entries(), before)?;
    invocation.start_another("Forked into", entries)
}

pub async fn new(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    invocation.start_another("Started", Entries::default())
}

async fn go(
    invocation: &Invocation<'_>,
    destination: Destination,
    with_files: bool,
) -> Result<String> {
    let session = invocation.session();
    let changed = session.go_to(destination, with_files).await?;
    let sentence = |(verb, is_there)| {
        let paths = changed.iter().filter(|path| path.exists() == is_there);
        let names: Vec<_> = paths.map(|path| text::code_span(&session.files.name(path))).collect();
        (!names.is_empty()).then(|| format!("{verb} {}.", names.join(", ")))
    };
    let sentences: Vec<_> =
        [("Restored", true), ("Removed", false)].into_iter().filter_map(sentence).collect();
    Ok(if changed.is_empty() { "No file needed restoring.".into() } else { sentences.join(" ") })
}

fn prompt_id(word: &str) -> Result<u32> {
    word.parse()
        .ok()
        .with_context(|| format!("{word:?} is not the id of a prompt; /tree lists them"))
}

/// One line a prompt. A prompt that does not follow the line above it names the one that it does.
fn draw(entries: &Entries) -> Outcome {
    let nodes = extensions::tree(entries);
    let above: HashMap<_, _> = nodes.windows(2).map(|pair| (pair[1].id, pair[0].id)).collect();
    let lines = nodes.iter().map(|node| {
        let mark = if node.on_current_branch { "●" } else { "○" };
        let origin = match node.parent {
            parent if parent == above.get(&node.id).copied() => String::new(),
            Some(parent) => format!(" (after {parent})"),
            None => " (from the start)".into(),
        };
        format!(
            "- {mark} `{}`{origin} {}\n",
            node.id,
            text::escape_markdown(&text::one_line(&node.text, 80))
        )
    });
    let help = "\n● is the current branch. `/tree ID` goes to the end of a turn, `/tree before ID` to its start; add `files` to take the files along.";
    listing(lines.chain((!nodes.is_empty()).then(|| help.into())), "There are no prompts yet.")
}
