//! From what a client sent to the parts of a prompt: files, images and resources.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use base64::Engine;

use super::{Input, Piece, Turn};
use crate::base::text;
use crate::journal::Prompt;
use crate::model::{Part, media, text_of};
use crate::policy::{self, Access, Verdict};
use crate::tools;

impl Turn {
    /// Reads the attachments. `expansion` stands for the command that the input begins with.
    pub async fn prepare(&self, mut input: Input, expansion: Option<Vec<Part>>) -> Result<Prompt> {
        let typed = input.as_typed();
        input.link_mcp_mentions();
        let pieces = input.0.into_iter().skip(expansion.is_some().into());
        let mut parts = expansion.unwrap_or_default();
        for piece in pieces {
            parts.extend(self.parts_of(piece).await?);
        }
        parts.retain(|part| !part.is_blank());
        ensure!(!parts.is_empty(), "the prompt is empty");
        self.describe_images(&mut parts).await;
        Ok(Prompt {
            typed: (typed != text_of(&parts)).then_some(typed),
            parts: parts.into(),
            ..Prompt::default()
        })
    }

    async fn parts_of(&self, piece: Piece) -> Result<Vec<Part>> {
        Ok(match piece {
            Piece::Text(text) => vec![Part::Text(text)],
            Piece::Blob { data, name } => {
                let prepare =
                    move || media::prepare(&base64::prelude::BASE64_STANDARD.decode(data)?, name);
                vec![Part::Media(
                    tokio::task::spawn_blocking(prepare)
                        .await?
                        .context("cannot use an attachment")?,
                )]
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
            Piece::Link { name, uri, path, required } => match self.attach(&uri, path).await {
                Ok(parts) => parts,
                Err(error) if required && self.session.project.is_unattended() => {
                    return Err(error.context(format!("cannot attach {name}")));
                }
                Err(error) => vec![self.left_out(&name, &error)],
            },
        })
    }

    async fn attach(&self, uri: &str, path: Option<PathBuf>) -> Result<Vec<Part>> {
        let Some(path) = path else {
            self.setup.mcp.wait_until_ready().await;
            return self.setup.mcp.read_resource(uri).await;
        };
        tools::files::attach(&self.readable(path)?, &self.tool_context()).await
    }

    /// Naming a file answers any question about reading it, but lifts no refusal.
    fn readable(&self, path: PathBuf) -> Result<PathBuf> {
        let path = policy::resolve(&self.session.project.workspace, path)?;
        match self.setup.policy.judge(
            self.session.project.mode(),
            "read",
            &Access::Read(path.clone()),
        ) {
            Verdict::Refuse { reason, .. } => bail!("{reason}"),
            Verdict::Run(_) | Verdict::Ask { .. } => Ok(path),
        }
    }

    fn left_out(&self, name: &str, error: &anyhow::Error) -> Part {
        let note = format!("{name} was not attached: {error:#}");
        self.session.warn(&note);
        Part::Text(format!("[{note}]"))
    }

    /// Has the vision model put each image into words for a model that cannot see.
    pub(super) async fn describe_images(&self, parts: &mut Vec<Part>) {
        const INSTRUCTION: &str = "Describe this image in full for a programmer who cannot see it. Copy out all text in it.";
        let is_image =
            |part: &&Part| matches!(part, Part::Media(media) if media.mime.starts_with("image/"));
        let Some(vision) = &self.setup.config.settings.vision_model else { return };
        let images: Vec<_> = parts.iter().filter(is_image).cloned().collect();
        if images.is_empty()
            || self.session.model().await.is_ok_and(|model| model.info.takes_images)
        {
            return;
        }
        for image in images {
            let described = async {
                let model = self.session.resolve(Some(vision), Some("off")).await?;
                self.session.ask_aside(&model, INSTRUCTION, vec![image]).await
            };
            match described.await {
                Ok(words) => parts
                    .push(Part::Text(format!("[The image, as {vision} describes it]\n{words}"))),
                Err(error) => self.session.warn(&format!("Cannot describe an image: {error:#}")),
            }
        }
    }
}
