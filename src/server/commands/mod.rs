//! Slash commands. They run in the server, so that every client has them.

mod branches;
mod choices;
mod extensions;
mod reports;
mod table;
mod transfer;
mod work;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use table::{Command, TABLE, When};

use super::{Hosted, Peer, Server};
use crate::agent::{Input, Session, Stop, Turn, shell_command};
use crate::base::text;
use crate::customize::CommandInfo;
use crate::journal::{Entries, Event, Journal, Prompt};
use crate::model::Part;
use crate::protocol::messages::{CommandOrigin, OpenSession};
use crate::protocol::{self, acp};

/// One prompt, and all that a command may act on.
pub struct Invocation<'a> {
    pub server: &'a Server,
    pub hosted: &'a Arc<Hosted>,
    pub peer: &'a Arc<Peer>,
    pub turn: Turn,
}

pub enum Outcome {
    /// Markdown for the user.
    Answer(String),
    /// The command has put itself in the journal, ahead of what it did.
    Recorded,
    /// The command stands for this prompt.
    Prompt { parts: Vec<Part>, pinned: bool },
}

impl From<String> for Outcome {
    fn from(answer: String) -> Self {
        Self::Answer(answer)
    }
}

impl Invocation<'_> {
    pub async fn run(mut self, input: Input) -> Result<Stop> {
        let typed = input.leading_text().to_owned();
        let cancel =
            if when(&typed) == When::Whole { Default::default() } else { self.turn.cancel.clone() };
        if !is_immediate(&typed) {
            self.turn.settle_trust().await?;
        }
        if let Some(command) = shell_command(&typed).filter(|command| !command.is_empty()) {
            return self.turn.run_users_command(command).await.map(|()| Stop::Done);
        }
        let preparing = async {
            let (expansion, pinned) = match self.dispatch(&typed).await? {
                Some(Outcome::Answer(answer)) => {
                    return self.session().record(Event::Command { typed, answer }).map(|()| None);
                }
                Some(Outcome::Recorded) => return Ok(None),
                Some(Outcome::Prompt { parts, pinned }) => (Some(parts), pinned),
                None => (None, false),
            };
            Ok(Some(Prompt { pinned, ..self.turn.prepare(input, expansion).await? }))
        };
        match cancel.run_until_cancelled(preparing).await.transpose()?.flatten() {
            Some(prompt) => self.turn.run_and_follow_up(prompt).await,
            None => Ok(Stop::Done),
        }
    }

    /// Built-in commands come first, then extensions', MCP prompts, templates and skills. `None` for a prompt.
    async fn dispatch(&mut self, typed: &str) -> Result<Option<Outcome>> {
        let Some((name, arguments)) = split(typed) else { return Ok(None) };
        if let Some(command) = built_in(name) {
            return (command.run)(self, arguments).await.map(Some);
        }
        if let Some(outcome) = extensions::run(self, name, arguments).await? {
            return Ok(Some(outcome));
        }
        let setup = &self.turn.setup;
        if name.contains(':') {
            setup.mcp.wait_until_ready().await;
            if setup.mcp.commands().iter().any(|prompt| prompt.name == name) {
                return Ok(Some(Outcome::Prompt {
                    parts: setup.mcp.prompt(name, arguments).await?,
                    pinned: false,
                }));
            }
        }
        if let Some(expansion) = setup.custom.expand(name, arguments).transpose()? {
            return Ok(Some(Outcome::Prompt {
                parts: vec![Part::Text(expansion.text)],
                pinned: expansion.pinned,
            }));
        }
        if Path::new("/").join(name).exists() {
            return Ok(None);
        }
        let known = available(self.session());
        match text::nearest(name, known.iter().map(|command| command.name.as_str())) {
            Some(meant) => bail!("there is no command /{name}; did you mean /{meant}?"),
            None if arguments.is_empty() => bail!("there is no command /{name}; /help lists them"),
            None => Ok(None),
        }
    }

    fn session(&self) -> &Arc<Session> {
        &self.hosted.session
    }

    /// Version 1 of ACP cannot move a client to another session, so editors are told its name.
    fn start_another(&self, what: &str, entries: Entries) -> Result<Outcome> {
        let project = &self.session().project;
        let header = project.opening.new_header();
        let id = acp::SessionId::from(header.id.clone());
        let id = match &project.store {
            // The journal is dropped at once, so that any process can open it.
            Some(store) => {
                Journal::create(header, Some(store), entries, &project.models().secrets().values)
                    .map(|_| id)?
            }
            None => {
                self.server.host_new(project.opening.clone(), Some(entries))?.audience.id.clone()
            }
        };
        if self.peer.can().is_kit {
            self.peer.notify(OpenSession {
                session_id: self.hosted.audience.id.clone(),
                open: id.clone(),
            });
            return Ok(format!("{what} session `{id}`.").into());
        }
        Ok(format!("{what} session `{id}`. Open it from your editor's history, or with `kit --resume {id}`.").into())
    }
}

fn split(typed: &str) -> Option<(&str, &str)> {
    let typed = typed.strip_prefix('/')?;
    let (name, arguments) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    (!name.is_empty() && !name.contains('/')).then(|| (name, arguments.trim()))
}

fn built_in(name: &str) -> Option<&'static Command> {
    TABLE.iter().find(|command| command.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

/// Whether the text is a command that does not wait for the running turn.
pub fn is_immediate(typed: &str) -> bool {
    when(typed) == When::Now
}

fn when(typed: &str) -> When {
    split(typed).and_then(|(name, _)| built_in(name)).map_or(When::Queued, |command| command.when)
}

pub fn reserved() -> Vec<&'static str> {
    TABLE.iter().flat_map(|command| command.names).copied().collect()
}

pub fn available(session: &Session) -> Vec<acp::AvailableCommand> {
    let describe = |name: &str, description: &str, hint: Option<&str>, origin: CommandOrigin| {
        let input = hint.map(|hint| {
            acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(hint))
        });
        acp::AvailableCommand::new(name, description).input(input).meta(protocol::to_meta(&origin))
    };
    let own = TABLE.iter().filter_map(|command| {
        let (name, aliases) = command.names.split_first()?;
        let origin = CommandOrigin {
            badge: None,
            aliases: aliases.iter().map(ToString::to_string).collect(),
            immediate: command.when == When::Now,
        };
        Some(describe(name, command.about, command.hint, origin))
    });
    let added = session.project.loaded_setup().into_iter().flat_map(|setup| {
        let mut prompts = setup.custom.commands();
        prompts.retain(|prompt| setup.extensions.command(&prompt.name).is_none());
        [setup.extensions.commands(), setup.mcp.commands(), prompts].concat()
    });
    let added = added.map(|CommandInfo { name, description, hint, badge }| {
        describe(
            &name,
            &description,
            hint.as_deref(),
            CommandOrigin { badge: Some(badge.into()), ..CommandOrigin::default() },
        )
    });
    own.chain(added).collect()
}
