//! A one-shot prompt, from arguments and from standard input.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::base::{Environment, files};
use crate::client::mentions;
use crate::protocol::acp;

const MAX_STDIN: u64 = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Request {
    /// The prompt's words, and `@file` attachments.
    pub arguments: Vec<String>,
    pub stdin: Stdin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stdin {
    Ignore,
    Read,
}

impl Request {
    /// Empty if there is nothing to ask.
    pub async fn into_prompt(
        self,
        cwd: &Path,
        env: &Environment,
    ) -> Result<Vec<acp::ContentBlock>> {
        let is_attachment = |mention: &&str| {
            !mention.is_empty()
                && (!mention.contains(char::is_whitespace) || env.absolute(mention, cwd).exists())
        };
        let (mut words, mut attachments) = (Vec::new(), Vec::new());
        for argument in &self.arguments {
            match argument.strip_prefix('@').filter(is_attachment) {
                Some(mention) => attachments.push(mentions::link(mention, cwd, env, true)),
                None => words.push(argument.as_str()),
            }
        }
        let text = words.join(" ");
        let mut prompt =
            if text.trim().is_empty() { Vec::new() } else { mentions::prompt(&text, cwd, env) };
        // Piped text is material: an `@` in it attaches nothing.
        if self.stdin == Stdin::Read {
            // A command comes first, so this keeps piped text from ever being taken for one.
            let shield = prompt.is_empty().then(|| "".into());
            let piped = Some(read_stdin().await?).filter(|piped| !piped.trim().is_empty());
            prompt.extend(
                piped.map(|piped| shield.into_iter().chain([piped.into()])).into_iter().flatten(),
            );
        }
        prompt.append(&mut attachments);
        Ok(prompt)
    }
}

async fn read_stdin() -> Result<String> {
    let mut reading = tokio::task::spawn_blocking(|| {
        let mut bytes = Vec::new();
        io::stdin().take(MAX_STDIN + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    let read = match tokio::time::timeout(PATIENCE, &mut reading).await {
        Ok(read) => read,
        Err(_) => {
            super::printer::say(
                "kit: waiting for standard input to end. Use --no-stdin to go on without it.",
            );
            reading.await
        }
    };
    let bytes = read?.context("cannot read standard input")?;
    ensure!(
        bytes.len() as u64 <= MAX_STDIN,
        "standard input is larger than the limit of 16 MiB; save it to a file and name that"
    );
    Ok(files::decode(&bytes))
}
