//! Commands that take a session elsewhere.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Invocation, Outcome};
use crate::agent::{self, ChoiceKind, Session};
use crate::base::text;
use crate::journal::format::{self, Stored};
use crate::journal::{Card, Content, Entry, Event, Kind, export, keys};
use crate::platform::files::private_file;
use crate::workspace::process::Program;

pub async fn export(invocation: &mut Invocation<'_>, path: &str) -> Result<Outcome> {
    let session = invocation.session();
    let default = format!("kit-{}.jsonl", session.id);
    let path = locate(session, if path.is_empty() { &default } else { path });
    let content = render(session, &path)?;
    let write =
        || private_file().write(true).create_new(true).open(&path)?.write_all(content.as_bytes());
    write().with_context(|| format!("cannot create {}, so choose another path", path.display()))?;
    Ok(format!("Exported to {}.", text::code_span(&path.display().to_string())).into())
}

pub async fn import(invocation: &mut Invocation<'_>, path: &str) -> Result<Outcome> {
    ensure!(!path.is_empty(), "name the file: /import PATH");
    let path = locate(invocation.session(), path);
    let read = || {
        ensure!(path.is_file(), "there is no such file");
        let stored = Stored::read(BufReader::new(File::open(&path)?))?;
        match stored.damaged.first().or(stored.torn.as_ref()) {
            Some(line) => bail!("line {line} is damaged"),
            None => Ok(stored.entries),
        }
    };
    let entries = read().with_context(|| format!("cannot import {}", path.display()))?;
    // A file from elsewhere chooses neither where its text is sent nor the system prompt.
    let is_safe = |entry: &&Entry| match &entry.event {
        Event::Set { key, .. } => [keys::TITLE, keys::USAGE_RESET].contains(&key.as_str()),
        event => !matches!(event, Event::Prefix(_)),
    };
    let branch = agent::excerpt(&entries, entries.head());
    invocation.start_another("Imported as", branch.all().iter().filter(is_safe).cloned().collect())
}

pub async fn share(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let session = invocation.session();
    ensure!(
        !session.project.is_unattended(),
        "sharing needs you to confirm it, so do it in an editor or the terminal UI"
    );
    let name = format!("kit-{}.md", session.id);
    let transcript = render(session, Path::new(&name))?;
    let warning = format!(
        "This uploads the whole conversation ({} KB), with file contents and command output. Anyone who has the link can read it.",
        transcript.len().div_ceil(1000)
    );
    let card = Card {
        content: vec![Content::Markdown(warning)],
        ..Card::new(Kind::Fetch, "Upload this session as a secret gist?")
    };
    let choices = vec![
        ChoiceKind::Once.offer("upload", "Upload"),
        ChoiceKind::Reject.offer("reject", "Keep it private"),
    ];
    if invocation
        .turn
        .ask_about(card, choices)
        .await?
        .is_none_or(|answer| answer.choice.kind == ChoiceKind::Reject)
    {
        return Ok(String::from("Nothing was uploaded.").into());
    }
    let address = upload(session, &name, transcript).await;
    Ok(format!(
        "Shared: {}",
        address.context("cannot make a gist (it takes GitHub's `gh`, after `gh auth login`)")?
    )
    .into())
}

async fn upload(session: &Session, name: &str, transcript: String) -> Result<String> {
    let argv = ["gh", "gist", "create", "--filename", name, "-"].map(String::from).into();
    let mut gh = session.project.processes.spawn(Program { argv, ..Program::default() })?;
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

fn locate(session: &Session, path: &str) -> PathBuf {
    let workspace = &session.project.workspace;
    workspace.env.absolute(path.trim_matches(['"', '\'']), &workspace.cwd)
}

fn render(session: &Session, path: &Path) -> Result<String> {
    let secrets = session.project.models().secrets().values;
    let journal = session.journal();
    let content = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jsonl") => format::render(&journal.header, journal.entries())?,
        Some("md" | "markdown") => export::markdown(journal.entries()),
        Some("html" | "htm") => export::html(journal.entries()),
        _ => bail!("end the file's name in .jsonl, .md or .html to choose its format"),
    };
    Ok(crate::base::Mask::new(&secrets).apply(content))
}
