//! From what a client sent to a prompt in the journal: attachments, hooks and the title.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use base64::Engine;
use serde_json::Value;

use super::{Turn, selection};
use crate::base::text;
use crate::customize::hooks::HookEvent;
use crate::journal::{Event, Prompt, keys};
use crate::model::{Part, media, text_of};
use crate::policy::{self, Access, Verdict};
use crate::tools;

const TITLE_LENGTH: usize = 60;

/// A prompt as it arrived.
pub struct Input(pub Vec<Piece>);

pub enum Piece {
    Text(String),
    /// An image, recording or PDF, in base64.
    Blob {
        data: String,
        name: Option<String>,
    },
    /// Text that the client has read for us.
    Embedded {
        name: String,
        path: Option<PathBuf>,
        text: String,
    },
    /// A mention that names nothing is just a word, unless it is `required`.
    Link {
        name: String,
        uri: String,
        path: Option<PathBuf>,
        required: bool,
    },
}

impl Input {
    /// What the user typed first, which is where a command would be.
    pub fn leading_text(&self) -> &str {
        match self.0.first() {
            Some(Piece::Text(text)) => text.trim(),
            _ => "",
        }
    }

    /// Editors know nothing of MCP resources, so they send a mention of one as text.
    fn link_mcp_mentions(&mut self) {
        let typed = self.leading_text().to_owned();
        for uri in text::mentions(&typed).filter(|mention| mention.starts_with("mcp:")) {
            if !self
                .0
                .iter()
                .any(|piece| matches!(piece, Piece::Link { uri: linked, .. } if linked == uri))
            {
                self.0.push(Piece::Link {
                    name: uri.into(),
                    uri: uri.into(),
                    path: None,
                    required: false,
                });
            }
        }
    }

    /// The input as a transcript shows it.
    pub fn as_typed(&self) -> String {
        let mut typed = String::new();
        for piece in &self.0 {
            let word = match piece {
                Piece::Text(text) => text.clone(),
                Piece::Embedded { name, .. } | Piece::Link { name, .. }
                    if !typed.contains(name) =>
                {
                    format!("@{name}")
                }
                _ => continue,
            };
            if typed.ends_with(|c: char| !c.is_whitespace())
                && !word.starts_with(char::is_whitespace)
            {
                typed.push(' ');
            }
            typed += &word;
        }
        typed
    }
}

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
            self.setup.mcp.settle().await;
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

    /// Writes the prompt to the journal, or returns the reason that a hook gave for blocking it.
    pub(super) async fn submit(&self, mut prompt: Prompt) -> Result<Option<String>> {
        // With no model, the prompt must stay out of the history: the user will send it again.
        let model = self.session.model().await?;
        if let Some(reason) = self.screen(&mut prompt).await {
            return Ok(Some(reason));
        }
        let untitled = self.session.title().is_none().then(|| prompt.as_typed());
        self.session.record(Event::Prompt(prompt))?;
        self.session.remember_model(&model)?;
        if let Some(opening) = untitled {
            self.profile
                .as_ref()
                .map(|profile| self.session.set(keys::AGENT, &*profile.name))
                .transpose()?;
            self.entitle(opening)?;
        }
        Ok(None)
    }

    /// Lets the hooks rewrite a user's message, or give their reason for blocking it.
    pub async fn screen(&self, prompt: &mut Prompt) -> Option<String> {
        if self.session.delegate.is_some() {
            return None;
        }
        if self.session.starts_now() {
            let is_new = !self
                .session
                .journal()
                .entries()
                .all()
                .iter()
                .any(|entry| entry.turn_start().is_some());
            self.fire(HookEvent::SessionStart {
                source: if is_new { "startup" } else { "resume" },
            })
            .await;
        }
        let hooks =
            self.fire(HookEvent::UserPromptSubmit { prompt: &text_of(&prompt.parts) }).await;
        if let Some(Value::String(rewritten)) = hooks.rewritten {
            prompt.typed = Some(prompt.as_typed());
            let media = prompt.parts.iter().filter(|part| matches!(part, Part::Media(_))).cloned();
            prompt.parts = std::iter::once(Part::Text(rewritten)).chain(media).collect();
        }
        hooks.halt.or(hooks.blocked)
    }

    /// The first words serve as the title, until a utility model, if one is set, has a better one.
    fn entitle(&self, opening: String) -> Result<()> {
        const INSTRUCTION: &str =
            "Give this request a title of at most six words. Answer with the title alone.";
        // Once cut short, a key would no longer be recognised.
        let opening = text::redact(opening, &self.session.project.models().secrets().values);
        let first_words = text::one_line(&opening, TITLE_LENGTH);
        self.session.set(keys::TITLE, &*first_words)?;
        let utility = self.setup.config.settings.utility_model.clone();
        let Some(utility) = utility.filter(|_| self.session.delegate.is_none()) else {
            return Ok(());
        };
        let (session, models) = (Arc::downgrade(&self.session), self.session.project.models());
        tokio::spawn(async move {
            let model = models.resolve(Some(&utility), Some("off"), &drop).await?;
            let (title, usage) = selection::ask_once(
                &model,
                INSTRUCTION,
                vec![Part::Text(text::head(&opening, 2_000).into())],
            )
            .await?;
            let Some(session) =
                session.upgrade().filter(|session| session.title() == Some(first_words))
            else {
                return Ok(());
            };
            session.record(Event::Spent(usage))?;
            session
                .set(keys::TITLE, text::one_line(title.trim_matches(['"', '*', '#']), TITLE_LENGTH))
        });
        Ok(())
    }
}
