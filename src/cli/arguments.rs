//! The command line's grammar, and reading it.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::{Map, Value};

#[cfg(feature = "remote")]
use super::remote;
use super::{
    acp, attach, auth, completions, connect, daemon, doctor, extensions, github, hooks, install,
    ls, mcp, models, permissions, prompt, script, sessions, settings, setup, skill, trust, update,
    update_models,
};
use crate::base::text;
use crate::config::Settings;

/// What people try, having used other tools, and what kit calls it.
const OTHER_NAMES: [(&str, &str); 10] = [
    ("help", "--help"),
    ("login", "auth login"),
    ("logout", "auth logout"),
    ("config", "settings"),
    ("status", "doctor"),
    ("list", "sessions"),
    ("upgrade", "update"),
    ("resume", "--resume"),
    ("continue", "--continue"),
    ("version", "--version"),
];

/// A small, fast coding agent. Plain `kit` opens the terminal UI; with a prompt it runs once.
#[derive(Parser)]
#[command(name = "kit", version, max_term_width = 100, disable_help_subcommand = true)]
pub(super) struct Cli {
    #[arg(skip)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub prompt: prompt::Args,
    /// Work in this folder, not the current one; with --host, a folder of the host's
    #[arg(long, global = true, value_name = "DIR")]
    pub workdir: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    /// The settings that were given, under their keys.
    #[arg(skip)]
    pub flags: Map<String, Value>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// Serve an editor over the Agent Client Protocol, on stdin and stdout
    Acp(acp::Args),
    /// Add, remove and list keys and sign-ins
    Auth(Optional<auth::Action>),
    /// Add a provider of your own, with its address, model and key
    Connect(connect::Args),
    /// List the known models
    Models(models::Args),
    /// Refresh the list of models
    UpdateModels(update_models::Args),
    /// List, search and delete stored sessions
    Sessions(sessions::Args),
    /// Show each setting's value and where it comes from
    Settings(settings::Args),
    /// List and remove rules, and explain a verdict
    Permissions(Optional<permissions::Action>),
    /// List, grant and revoke trust in projects
    Trust(Optional<trust::Action>),
    /// List, add, remove and sign in to MCP servers
    Mcp(Optional<mcp::Action>),
    /// Install kit's own skills, and list and check skills
    Skill(Optional<skill::Action>),
    /// Create, list and check hooks
    Hooks(Optional<hooks::Action>),
    /// Run a file that holds a prompt and its settings
    Script(script::Args),
    /// Host sessions that outlive their window
    Daemon(daemon::Args),
    /// Join one of the daemon's sessions, or start one there
    Attach(attach::Args),
    /// List the daemon's sessions
    Ls(ls::Args),
    /// Pair with another machine, and work there
    #[cfg(feature = "remote")]
    Remote(remote::Args),
    /// Create, list and check Lua extensions
    Extensions(Optional<extensions::Action>),
    /// Install extensions from a git repository
    Install(install::Args),
    /// Answer /kit comments on GitHub
    Github(github::Args),
    /// Add kit to an editor's settings
    Setup(setup::Args),
    /// Check that kit can work, and name the first fix
    Doctor(doctor::Args),
    /// Update kit the way that it was installed
    Update(update::Args),
    /// Print shell completions or the man page
    Completions(completions::Args),
}

// The arguments of a subcommand that has nothing but actions, one of which is its default.
#[derive(clap::Args)]
pub(super) struct Optional<A: Subcommand> {
    #[command(subcommand)]
    pub action: Option<A>,
}

impl Command {
    pub fn names_host(&self) -> bool {
        match self {
            Self::Acp(args) => args.host.is_some(),
            Self::Attach(args) => args.host.is_some(),
            #[cfg(feature = "remote")]
            Self::Remote(args) => args.host.is_some(),
            _ => false,
        }
    }
}

/// The whole command line.
pub fn command() -> clap::Command {
    command_with(|_| true)
}

/// Every setting is a flag of every subcommand. Copying them into each takes clap longer than the
/// rest of start-up together, so parsing leaves out the subcommands that are not `wanted`.
fn command_with(wanted: impl Fn(&str) -> bool) -> clap::Command {
    let all = Command::augment_subcommands(clap::Command::new("kit"));
    let subcommands = all.get_subcommands().filter(|it| wanted(it.get_name())).cloned();
    Cli::command().subcommands(subcommands).mut_args(|flag| match flag.get_help_heading() {
        Some("Settings") => {
            let is_common = ["model", "approval", "sandbox", "local", "quiet"]
                .contains(&flag.get_id().as_str());
            flag.global(true).hide_short_help(!is_common)
        }
        _ => flag,
    })
}

pub(super) fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Cli, clap::Error> {
    let words = respell(words);
    let is_given = |name: &str| words.iter().any(|word| word == name);
    let command = command_with(|name| is_given(name) || is_given("-h") || is_given("--help"));
    let matches = command.try_get_matches_from(&words)?;
    let command = matches.subcommand().map(|_| Command::from_arg_matches(&matches)).transpose()?;
    let cli = Cli::from_arg_matches(&matches)?;
    Ok(Cli { command, flags: cli.settings.given_in(&matches), ..cli })
}

/// Rewrites the forms that clap has no way to take.
pub fn respell(words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<_> = words.into_iter().collect();
    let names_command = |word: &OsString| word.to_str().is_some_and(Command::has_subcommand);
    if words.get(1).is_some_and(|word| word == "help") && words.get(2).is_none_or(names_command) {
        words.remove(1);
        words.push("--help".into());
    }
    // No flag has a space in its name, so `-p "- a list"` can only be a prompt.
    let is_prose = |word: &OsString| {
        let word = word.to_string_lossy();
        let name = word.split('=').next().unwrap_or_default();
        name.starts_with('-') && name.contains(char::is_whitespace)
    };
    let (mut words, mut respelt) = (words.into_iter().peekable(), Vec::new());
    while let Some(word) = words.next_if(|word| word != "--") {
        let flag = word.to_str().unwrap_or_default();
        let (mut joined, value) = match flag.strip_prefix("--args:") {
            Some(pair) => (format!("--args={pair}").into(), words.next_if(|_| !pair.contains('='))),
            None if ["-p", "--prompt"].contains(&flag) => (word, words.next_if(is_prose)),
            None => (word, None),
        };
        if let Some(value) = value {
            joined.push("=");
            joined.push(value);
        }
        respelt.push(joined);
    }
    respelt.extend(words);
    respelt
}

/// The command that a prompt of one or two `words` was most likely meant to be. Sent as a prompt,
/// it would set a model to work unasked.
pub(super) fn meant_by(words: &[String]) -> Option<String> {
    let (first, second) = match words {
        [first] => (first, None),
        [first, second] => (first, Some(second)),
        _ => return None,
    };
    if let Some((_, meant)) = OTHER_NAMES.iter().find(|(name, _)| name == first) {
        return second.is_none().then(|| meant.to_string());
    }
    let all = Command::augment_subcommands(clap::Command::new("kit"));
    let name = text::nearest(first, all.get_subcommands().map(clap::Command::get_name))?;
    let Some(second) = second else { return Some(name.into()) };
    let mut nearest = all.find_subcommand(name)?.clone();
    nearest.build();
    match nearest.find_subcommand(second) {
        Some(_) => Some(format!("{name} {second}")),
        None => (second == "list").then(|| name.into()),
    }
}
