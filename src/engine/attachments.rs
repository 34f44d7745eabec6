//! From what a client sent to the parts of a prompt: files, images and resources.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use base64::Engine;

use super::agent::Agent;
use super::runner::Runner;
use super::{Input, Piece};
use crate::base::text;
use crate::journal::Prompt;
use crate::mcp::Mcp;
use crate::model::{Part, media, text_of};
use crate::policy::{self, Access, Verdict};
use crate::tool_registry::READ;
use crate::tools;

const DESCRIBE: &str =
    "Describe this image in full for a programmer who cannot see it. Copy out all text in it.";

pub struct AttachmentReader<'a> {
    agent: &'a Agent,
    mcp: &'a Mcp,
    context: tools::Context,
}

impl<'a> AttachmentReader<'a> {
    pub fn new(runner: &'a Runner) -> Self {
        Self { agent: &runner.agent, mcp: &runner.setup.mcp, context: runner.gate.tool_context() }
    }

    /// `expansion` takes the place of the command that the input begins with.
    pub async fn read(&self, mut input: Input, expansion: Option<Vec<Part>>) -> Result<Prompt> {
        let typed = input.as_typed();
        input.link_mcp_mentions();
        let pieces = input.into_pieces().skip(if expansion.is_some() { 1 } else { 0 });
        let mut parts = expansion.unwrap_or_default();
        for piece in pieces {
            parts.extend(self.parts_of(piece).await?);
        }
        parts.retain(|part| !part.is_blank());
        ensure!(!parts.is_empty(), "the prompt is empty");
        describe_images(self.agent, &mut parts).await;
        let typed = (typed != text_of(&parts)).then_some(typed);
        Ok(Prompt { typed, parts: parts.into(), ..Prompt::default() })
    }

    async fn parts_of(&self, piece: Piece) -> Result<Vec<Part>> {
        Ok(match piece {
            Piece::Text(text) => vec![Part::Text(text)],
            Piece::Blob { data, name } => {
                let prepare =
                    move || media::prepare(&base64::prelude::BASE64_STANDARD.decode(data)?, name);
                let media = tokio::task::spawn_blocking(prepare).await?;
                vec![Part::Media(media.context("cannot use an attachment")?)]
            }
            Piece::Embedded { name, path, text } => {
                match path.map(|path| self.readable(path)).transpose() {
                    Ok(_) => vec![Part::Text(format!("{name}:\n{}", text::code_block("", &text)))],
                    Err(error) => vec![self.left_out(&name, &error)],
                }
            }
            Piece::Link { name, uri, path: None, .. } if !uri.starts_with("mcp:") => {
                vec![Part::Text(format!("[{name}]({uri})"))]
            }
            Piece::Link { path: Some(path), required: false, .. } if !path.exists() => Vec::new(),
            Piece::Link { name, uri, path, required } => match self.follow(&uri, path).await {
                Ok(parts) => parts,
                Err(error) if required && self.agent.project.is_unattended() => {
                    return Err(error.context(format!("cannot attach {name}")));
                }
                Err(error) => vec![self.left_out(&name, &error)],
            },
        })
    }

    /// A link with no path is to an MCP server's resource.
    async fn follow(&self, uri: &str, path: Option<PathBuf>) -> Result<Vec<Part>> {
        let Some(path) = path else {
            self.mcp.wait_until_ready().await;
            return self.mcp.read_resource(uri).await;
        };
        tools::files::attach(&self.readable(path)?, &self.context).await
    }

    /// Naming a file answers any question about reading it, but lifts no refusal.
    fn readable(&self, path: PathBuf) -> Result<PathBuf> {
        let tools::Context { workspace, policy, mode, .. } = &self.context;
        let path = policy::resolve(workspace, path)?;
        match policy.judge(*mode, READ, &Access::Read(path.clone())) {
            Verdict::Refuse { reason, .. } => bail!("{reason}"),
            Verdict::Run(_) | Verdict::Ask { .. } => Ok(path),
        }
    }

    fn left_out(&self, name: &str, error: &anyhow::Error) -> Part {
        let note = format!("{name} was not attached: {error:#}");
        self.agent.conversation.warn(&note);
        Part::Text(format!("[{note}]"))
    }
}

/// Has the vision model put each image into words, if the agent's own model cannot see.
pub async fn describe_images(agent: &Agent, parts: &mut Vec<Part>) {
    let config = agent.project.config();
    let Some(vision) = &config.settings.vision_model else { return };
    let is_image = |part: &&Part| matches!(part, Part::Media(it) if it.mime.starts_with("image/"));
    let images: Vec<_> = parts.iter().filter(is_image).cloned().collect();
    if images.is_empty() || agent.model.current().await.is_ok_and(|it| it.info.takes_images) {
        return;
    }
    for image in images {
        match agent.model.consult(Some(vision), DESCRIBE, vec![image]).await {
            Ok(words) => {
                parts.push(Part::Text(format!("[The image, as {vision} describes it]\n{words}")));
            }
            Err(error) => agent.conversation.warn(&format!("Cannot describe an image: {error:#}")),
        }
    }
}
