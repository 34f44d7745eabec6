//! What the agent has told of the open session, apart from its transcript.

use std::path::PathBuf;

use super::setting::{Setting, SettingKind};
use crate::client::{Connection, Opened};
use crate::protocol::acp::{self, SessionUpdate};
use crate::protocol::extension_ui::Panel;
use crate::protocol::messages::CommandOrigin;

/// What a task needs to send requests about the open session.
#[derive(Clone)]
pub struct SessionHandle {
    pub agent: Connection,
    pub id: acp::SessionId,
    pub cwd: PathBuf,
}

pub fn is_kit(agent: &Connection) -> bool {
    agent.info.agent_capabilities.meta.as_ref().is_some_and(|meta| meta.contains_key("kit"))
}

#[derive(Default)]
pub struct Session {
    pub settings: Vec<Setting>,
    pub commands: Vec<Command>,
    pub usage: Option<acp::UsageUpdate>,
    /// What its extensions show.
    pub panel: Panel,
    /// Something was said in it, so it is worth resuming.
    pub has_begun: bool,
}

/// One of the agent's slash commands.
pub struct Command {
    pub name: String,
    pub description: String,
    pub origin: CommandOrigin,
}

impl Session {
    pub fn opened(&mut self, opened: Opened) {
        self.settings.extend(opened.modes.map(Setting::of_modes));
        self.set_options(opened.options);
    }

    /// Keeps an update that is about the session, and hands back one that is for the transcript.
    pub fn apply(&mut self, update: SessionUpdate) -> Option<SessionUpdate> {
        match update {
            SessionUpdate::ConfigOptionUpdate(update) => self.set_options(update.config_options),
            SessionUpdate::UsageUpdate(usage) => self.usage = Some(usage),
            SessionUpdate::CurrentModeUpdate(update) => {
                let mode =
                    self.settings.iter_mut().find(|setting| setting.kind == SettingKind::Mode)?;
                mode.current = update.current_mode_id.to_string();
            }
            SessionUpdate::AvailableCommandsUpdate(update) => {
                let commands = update.available_commands.into_iter().map(|command| Command {
                    origin: crate::protocol::from_meta(&command.meta).unwrap_or_default(),
                    name: command.name,
                    description: command.description,
                });
                self.commands = commands.collect();
            }
            other => {
                self.has_begun |= matches!(other, SessionUpdate::UserMessageChunk(_));
                return Some(other);
            }
        }
        None
    }

    pub fn setting(&self, kind: SettingKind) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.kind == kind)
    }

    pub fn command(&self, name: &str) -> Option<&Command> {
        self.commands.iter().find(|c| c.name == name || c.origin.aliases.iter().any(|a| a == name))
    }

    fn set_options(&mut self, options: Vec<acp::SessionConfigOption>) {
        let modes = self.settings.drain(..).find(|setting| setting.id.is_none());
        self.settings = options.into_iter().filter_map(Setting::of_option).chain(modes).collect();
    }
}
