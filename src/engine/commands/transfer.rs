//! Commands that take a session elsewhere.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::branches::start_session;
use super::{CommandContext, CommandResult, answer};
use crate::base::text;
use crate::engine::project::Project;
use crate::engine::{Answer, AnswerKind, navigation};
use crate::journal::format::{self, Stored};
use crate::journal::{Card, Content, Entries, Entry, Event, Kind, Property, export};
use crate::platform::files::private_file;
use crate::workspace::process::Program;

pub async fn export(context: &mut CommandContext<'_>, path: &str) -> Result<CommandResult> {
    let project = &context.agent().project;
    let default = format!("kit-{}.jsonl", project.conversation.id);
    let path = locate(project, if path.is_empty() { &default } else { path });
    let content = render(project, &path)?;
    let write =
        || private_file().write(true).create_new(true).open(&path)?.write_all(content.as_bytes());
    write().with_context(|| format!("cannot create {}, so choose another path", path.display()))?;
    answer(format!("Exported to {}.", text::code_span(&path.display().to_string())))
}

pub async fn import(context: &mut CommandContext<'_>, path: &str) -> Result<CommandResult> {
    ensure!(!path.is_empty(), "name the file: /import PATH");
    let path = locate(&context.agent().project, path);
    let read = || {
        ensure!(path.is_file(), "there is no such file");
        let stored = Stored::read(BufReader::new(File::open(&path)?))?;
        match stored.damaged.first().or(stored.torn.as_ref()) {
            Some(line) => bail!("line {line} is damaged"),
            None => Ok(stored.entries),
        }
    };
    let entries = read().with_context(|| format!("cannot import {}", path.display()))?;
    // A file from elsewhere must not choose the model, the mode or the system prompt.
    let is_safe = |entry: &&Entry| match &entry.event {
        Event::Set(property) => matches!(property, Property::Title(_) | Property::UsageReset(_)),
        event => !matches!(event, Event::Prefix(_)),
    };
    let branch = navigation::fork(&entries, None)?;
    start_session(context, "Imported as", branch.all().iter().filter(is_safe).cloned().collect())
}

pub async fn share(context: &mut CommandContext<'_>, _: &str) -> Result<CommandResult> {
    let project = &context.agent().project;
    ensure!(
        !project.is_unattended(),
        "sharing needs you to confirm it, so do it in an editor or the terminal UI"
    );
    let name = format!("kit-{}.md", project.conversation.id);
    let transcript = render(project, Path::new(&name))?;
    let warning = format!(
        "This uploads the whole conversation ({} KB), with file contents and command output. Anyone who has the link can read it.",
        transcript.len().div_ceil(1000)
    );
    let card = Card::new(Kind::Fetch, "Upload this session as a secret gist?")
        .with(Content::Markdown(warning));
    let answers = vec![
        Answer::new(AnswerKind::Once, "upload", "Upload"),
        Answer::new(AnswerKind::Reject, "reject", "Keep it private"),
    ];
    if context.runner.gate.questions.ask(card, answers).await?.is_none_or(|it| it.is_no()) {
        return answer("Nothing was uploaded.");
    }
    let address = upload(project, &name, transcript)
        .await
        .context("cannot make a gist (it takes GitHub's `gh`, after `gh auth login`)")?;
    answer(format!("Shared: {address}"))
}

async fn upload(project: &Project, name: &str, transcript: String) -> Result<String> {
    let argv = ["gh", "gist", "create", "--filename", name, "-"].map(String::from).into();
    let mut gh = project.processes.spawn(Program { argv, ..Program::default() })?;
    let (Some(mut stdin), Some(mut stdout), Some(mut stderr)) =
        (gh.stdin.take(), gh.stdout.take(), gh.stderr.take())
    else {
        bail!("gh has no pipes")
    };
    let (mut address, mut complaint) = (String::new(), String::new());
    // If gh stops reading, its exit status and its own words say why.
    let _ = tokio::join!(
        async move { stdin.write_all(transcript.as_bytes()).await },
        stdout.read_to_string(&mut address),
        stderr.read_to_string(&mut complaint)
    );
    ensure!(gh.wait().await?.success(), "{}", complaint.trim());
    Ok(address.trim().into())
}

fn locate(project: &Project, path: &str) -> PathBuf {
    let workspace = &project.workspace;
    workspace.env.absolute(path.trim_matches(['"', '\'']), &workspace.cwd)
}

fn render(project: &Project, path: &Path) -> Result<String> {
    let mask = project.mask();
    let journal = project.conversation.journal();
    let content = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jsonl") => format::render(&journal.header, &without_addresses(journal.entries()))?,
        Some("md" | "markdown") => export::markdown(journal.entries()),
        Some("html" | "htm") => export::html(journal.entries()),
        _ => bail!("end the file's name in .jsonl, .md or .html to choose its format"),
    };
    Ok(mask.apply(content))
}

/// A model's address can hold a token, and an export is made to be passed on.
fn without_addresses(entries: &Entries) -> Entries {
    let clean = |mut entry: Entry| {
        if let Event::Set(Property::Address(address)) = &mut entry.event {
            *address = None;
        }
        entry
    };
    entries.all().iter().cloned().map(clean).collect()
}
