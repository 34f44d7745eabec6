//! A one-shot prompt, from arguments and from standard input.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::base::{Environment, files};
use crate::client::console::say;
use crate::client::mentions;
use crate::protocol::acp;

const MAX_STDIN: u64 = 16 << 20;
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// `arguments` are the prompt's words, and `@file` attachments. Empty if there is nothing to ask.
pub async fn prompt(
    arguments: &[String],
    reads_stdin: bool,
    cwd: &Path,
    env: &Environment,
) -> Result<Vec<acp::ContentBlock>> {
    let is_attachment = |mention: &&str| {
        !mention.is_empty()
            && (!mention.contains(char::is_whitespace) || env.absolute(mention, cwd).exists())
    };
    let (mut words, mut attachments) = (Vec::new(), Vec::new());
    for argument in arguments {
        match argument.strip_prefix('@').filter(is_attachment) {
            Some(mention) => attachments.push(mentions::link(mention, cwd, env, true)),
            None => words.push(argument.as_str()),
        }
    }
    let text = words.join(" ");
    let mut prompt =
        if text.trim().is_empty() { Vec::new() } else { mentions::prompt(&text, cwd, env) };
    if reads_stdin && let Some(piped) = content_block(&read_stdin().await?) {
        // Only the first block can be a command, and piped text must never be taken for one.
        if prompt.is_empty() {
            prompt.push("".into());
        }
        prompt.push(piped);
    }
    prompt.append(&mut attachments);
    Ok(prompt)
}

/// Text, in which an `@` attaches nothing; or an image, a PDF or a recording.
fn content_block(bytes: &[u8]) -> Option<acp::ContentBlock> {
    const MEDIA: [&str; 11] =
        ["png", "jpg", "gif", "webp", "pdf", "wav", "flac", "ogg", "opus", "mp3", "m4a"];
    // Text in a legacy encoding may start with one of their signatures, but has no zero byte.
    let kind = infer::get(bytes).filter(|_| bytes.contains(&0) || bytes.starts_with(b"%PDF-"));
    if kind.is_some_and(|kind| MEDIA.contains(&kind.extension())) {
        let blob = acp::BlobResourceContents::new(BASE64_STANDARD.encode(bytes), "stdin");
        let blob = acp::EmbeddedResourceResource::BlobResourceContents(blob);
        return Some(acp::ContentBlock::Resource(acp::EmbeddedResource::new(blob)));
    }
    Some(files::decode(bytes)).filter(|text| !text.trim().is_empty()).map(Into::into)
}

async fn read_stdin() -> Result<Vec<u8>> {
    let mut reading = tokio::task::spawn_blocking(|| {
        let mut bytes = Vec::new();
        io::stdin().take(MAX_STDIN + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    let read = match tokio::time::timeout(QUIET_WAIT, &mut reading).await {
        Ok(read) => read,
        Err(_) => {
            say("kit: waiting for standard input to end. Use --no-stdin to go on without it.");
            reading.await
        }
    };
    let bytes = read?.context("cannot read standard input")?;
    ensure!(
        bytes.len() as u64 <= MAX_STDIN,
        "standard input is larger than the limit of 16 MiB; save it to a file and name that"
    );
    Ok(bytes)
}
