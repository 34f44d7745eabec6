//! The slash commands that need a screen. All others are the agent's, and go to it as prompts.

use super::list::Item;
use super::session::Session;
use super::setting::SettingKind;

#[derive(Clone, Copy)]
pub enum Command {
    Choose(SettingKind),
    Connect,
    Theme,
    New,
    Resume,
    Tree,
    Fork,
    Subagents,
    KillSubagent,
    ClearQueue,
    Copy,
    Shortcuts,
    Help,
    Detach,
    Quit,
}

/// When the UI handles a command itself. Otherwise it goes to the agent, arguments and all.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Always,
    /// Always with another agent. With kit, which takes the argument itself, only without one.
    Bare,
    KitOnly,
    /// With kit, and without an argument.
    KitOnlyBare,
    /// Only with another agent, since kit has the command itself.
    OtherAgents,
}

/// The command, its name and aliases, its scope, and what it does.
#[rustfmt::skip]
const TABLE: &[(Command, &[&str], Scope, &str)] = {
    use self::{Command::*, Scope::*};
    &[
        (Choose(SettingKind::Model), &["model"], Bare, "Choose the model"),
        (Choose(SettingKind::Thinking), &["thinking"], Bare, "Choose how hard the model thinks"),
        (Choose(SettingKind::Mode), &["approval", "mode"], Always, "Choose what runs without asking"),
        (Choose(SettingKind::Sandbox), &["sandbox"], KitOnly, "Choose what confines commands"),
        (New, &["new"], OtherAgents, "Start a new session"),
        (Resume, &["resume", "r"], Always, "Open an earlier session"),
        (Tree, &["tree"], KitOnlyBare, "Go to another point of the session"),
        (Fork, &["fork"], KitOnlyBare, "Start a new session from an earlier prompt"),
        (Connect, &["connect", "login"], KitOnly, "Add a provider's API key"),
        (Theme, &["theme"], Always, "Choose the colours"),
        (Subagents, &["subagents"], KitOnly, "Inspect the latest subagent"),
        (KillSubagent, &["kill-subagent", "ks"], KitOnlyBare, "Stop a subagent"),
        (ClearQueue, &["clear-queue"], Always, "Drop the queued messages"),
        (Copy, &["copy", "cp"], Always, "Copy the last reply"),
        (Shortcuts, &["shortcuts"], Always, "List the keys"),
        (Help, &["help"], Always, "List the commands"),
        (Detach, &["detach"], KitOnly, "Leave kit, and let the session go on in the daemon"),
        (Quit, &["quit", "exit", "q"], Always, "Leave kit"),
    ]
};

impl Scope {
    fn applies(self, is_kit: bool, is_bare: bool) -> bool {
        match self {
            Self::Always => true,
            Self::Bare => is_bare || !is_kit,
            Self::KitOnly => is_kit,
            Self::KitOnlyBare => is_kit && is_bare,
            Self::OtherAgents => !is_kit,
        }
    }
}

/// The name and the argument of `/name argument`.
pub fn split(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('/')?;
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some((name, argument.trim()))
}

/// The command that `text` gives, if it is handled here, and its argument.
pub fn parse(text: &str, is_kit: bool) -> Option<(Command, &str)> {
    let (name, argument) = split(text)?;
    let (command, _, scope, _) = TABLE.iter().find(|(_, names, ..)| names.contains(&name))?;
    scope.applies(is_kit, argument.is_empty()).then_some((*command, argument))
}

/// Every command, these and the agent's, for completion and for help.
pub fn items(session: &Session, is_kit: bool) -> Vec<Item> {
    let item = |name: &str, description: &str, aliases: Vec<&str>| Item {
        aliases: aliases.into_iter().map(String::from).collect(),
        ..Item::new(format!("/{name}"), description)
    };
    let own = TABLE.iter().filter(|(_, _, scope, _)| scope.applies(is_kit, true));
    let own =
        own.filter_map(|(_, names, _, help)| Some(item(names.first()?, help, names.to_vec())));
    let theirs =
        session.commands.iter().filter(|c| parse(&format!("/{}", c.name), is_kit).is_none());
    let theirs = theirs.map(|command| Item {
        badge: command.origin.badge.clone().unwrap_or_default(),
        ..item(
            &command.name,
            &command.description,
            command.origin.aliases.iter().map(String::as_str).collect(),
        )
    });
    own.chain(theirs).collect()
}
