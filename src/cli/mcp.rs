//! `kit mcp`: the MCP servers that sessions use.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::project::Project;
use crate::base::callback;
use crate::base::files::project_root;
use crate::client::console::{print, say};
use crate::config::{self, Config, McpEntry};
use crate::mcp::{self, ClientContext, Mcp, Report};
use crate::model::providers::Models;
use crate::policy::trust::Trust;
use crate::protocol::Launch;
use crate::workspace::process::{self, Program};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Connect to each server, and show its state and tools
    List,
    /// Add a server: `add NAME URL`, or `add NAME -- COMMAND ARGS...`
    Add(Add),
    /// Remove a server, and its stored sign-in
    Remove {
        /// The server
        name: String,
        /// Remove it from this project's files, not from yours
        #[arg(long)]
        project: bool,
    },
    /// Sign in to a remote server through the browser
    Login {
        /// The server
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Add {
    /// What to call it
    #[arg(value_parser = server_name)]
    name: String,
    /// Its address, or the command that starts it
    #[arg(required = true, value_name = "URL|COMMAND")]
    target: Vec<String>,
    /// A variable for the command
    #[arg(long, value_name = "NAME=VALUE", value_parser = |text: &str| pair(text, '='))]
    env: Vec<(String, Value)>,
    /// A header for the address
    #[arg(long, value_name = "NAME: VALUE", value_parser = |text: &str| pair(text, ':'))]
    header: Vec<(String, Value)>,
    /// Write to this project's .mcp.json, not to your own config
    #[arg(long)]
    project: bool,
}

pub async fn run(action: Option<Action>, launch: Launch) -> Result<ExitCode> {
    match action.unwrap_or(Action::List) {
        Action::List => return list(&launch).await,
        Action::Add(server) => add(&server, &launch)?,
        Action::Remove { name, project } => remove(&name, project, &launch)?,
        Action::Login { name } => login(&name, &launch).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(launch: &Launch) -> Result<ExitCode> {
    let (config, entries) = load(launch, &say)?;
    if entries.is_empty() {
        print("No MCP servers. Add one with `kit mcp add`.")?;
        return Ok(ExitCode::SUCCESS);
    }
    let sources: Vec<_> = entries.iter().map(|it| (it.name.clone(), it.source.clone())).collect();
    let (reports, mut warnings) = try_servers(entries, config, launch).await;

    let mut code = ExitCode::SUCCESS;
    for report in reports {
        let source = sources.iter().find(|(name, _)| *name == report.name);
        let source = source.map_or("", |(_, source)| source);
        let state = report.state.unwrap_or_else(|cause| {
            code = ExitCode::FAILURE;
            warnings.retain(|warning| !warning.ends_with(&cause));
            format!("failed: {cause}")
        });
        let details = textwrap::indent(&[vec![state], report.tools].concat().join("\n"), "  ");
        print(format!("{} ({source})\n{details}", report.name))?;
    }
    warnings.into_iter().for_each(say);
    Ok(code)
}

fn add(server: &Add, launch: &Launch) -> Result<()> {
    let Add { name, project, .. } = server;
    let file = if *project { project_file(launch) } else { user_file(launch)? };
    ensure!(
        mcp::edit::set_server(&file, name, Some(&server.entry()?), &launch.env)?,
        "{} already has a server named {name}; remove it first, or choose another name",
        file.display()
    );
    let next = if *project { "Allow it with `kit trust`." } else { "Try it with `kit mcp list`." };
    Ok(print(format!("Added {name} to {}. {next}", file.display()))?)
}

impl Add {
    /// The server's entry in a config file, in the form that other agents read too.
    fn entry(&self) -> Result<Value> {
        let (first, args) = self.target.split_first().context("give an address or a command")?;
        let (mut entry, key, pairs) = if first.contains("://") && !first.contains([' ', '$']) {
            let is_web = url::Url::parse(first).is_ok_and(|it| it.scheme().starts_with("http"));
            ensure!(is_web, "{first} is not an http:// or https:// address");
            ensure!(
                args.is_empty() && self.env.is_empty(),
                "an address takes no --env or arguments"
            );
            (json!({"type": "http", "url": first}), "headers", &self.header)
        } else {
            ensure!(self.header.is_empty(), "a command takes no --header; use --env");
            (json!({"command": first, "args": args}), "env", &self.env)
        };
        if !pairs.is_empty() {
            entry[key] = Map::from_iter(pairs.iter().cloned()).into();
        }
        Ok(entry)
    }
}

fn remove(name: &str, from_project: bool, launch: &Launch) -> Result<()> {
    let env = &launch.env;
    let (files, hint) = if from_project {
        let own = config::project_file(project_root(&launch.dir), env);
        ([own, Some(project_file(launch))], "for one of your own, leave out --project")
    } else {
        let files = [user_file(launch)?, config::preferences_file(env)];
        (files.map(Some), "for one of this project's, add --project")
    };
    let entries = load(launch, &drop).map(|(_, entries)| entries).unwrap_or_default();
    for file in files.iter().flatten().filter(|file| file.exists()) {
        if mcp::edit::set_server(file, name, None, env)? {
            let is_removed =
                |it: &McpEntry| it.name == name && it.source == file.display().to_string();
            if let Some(McpEntry { server: Ok(server), .. }) = entries.into_iter().find(is_removed)
            {
                mcp::login::forget(&server, env)?;
            }
            return Ok(print(format!("Removed {name} from {}.", file.display()))?);
        }
    }
    bail!("there is no MCP server named {name}; {hint}")
}

async fn login(name: &str, launch: &Launch) -> Result<()> {
    let (config, entries) = load(launch, &say)?;
    let entry = entries.into_iter().find(|entry| entry.name == name);
    let unknown = || format!("there is no MCP server named {name}; add it with `kit mcp add`");
    let server = entry.with_context(unknown)?.server?;
    let show = |page: &url::Url| {
        say(format!("Sign in at this address:\n{page}"));
        callback::open_browser(page, &launch.env);
    };
    let context = client_context(config, launch);
    let signed_in = mcp::login::sign_in(name, &server, &context, &show).await;
    signed_in.with_context(|| format!("cannot sign in to {name}"))?;
    Ok(print(format!("Signed in to {name}."))?)
}

/// The config and its servers, which include the project's only if it is trusted.
pub(super) fn load(launch: &Launch, warn: &dyn Fn(String)) -> Result<(Arc<Config>, Vec<McpEntry>)> {
    let project = Project::here(launch)?;
    if matches!(project.trust, Trust::Missing(_)) {
        warn("This project is not trusted, so its servers are left out. See `kit trust`.".into());
    }
    let config = project.config()?;
    let entries = mcp::entries(&config, project.trust.trusted_root(), &[], warn);
    Ok((config, entries))
}

/// Connects to every server, and returns the state of each and the warnings that arose.
pub(super) async fn try_servers(
    entries: Vec<McpEntry>,
    config: Arc<Config>,
    launch: &Launch,
) -> (Vec<Report>, Vec<String>) {
    let (sender, warnings) = mpsc::channel();
    let warn = Arc::new(move |warning| drop(sender.send(warning)));
    let context = ClientContext { warn, ..client_context(config, launch) };
    let mcp = Mcp::start(entries, context, launch.env.cache_dir());
    mcp.wait_for_all().await;
    (mcp.reports(), warnings.try_iter().collect())
}

fn client_context(config: Arc<Config>, launch: &Launch) -> ClientContext {
    let network = config.network();
    let env = Models::new(config).child_environment();
    let dir = launch.dir.clone();
    let spawn = move |mut program: Program| {
        program.cwd.get_or_insert_with(|| dir.clone());
        process::spawn(program, &env)
    };
    let (warn, commands_changed) = (Arc::new(|warning: String| say(warning)), Arc::new(|| ()));
    ClientContext { spawn: Box::new(spawn), network, host: None, warn, commands_changed }
}

fn user_file(launch: &Launch) -> Result<PathBuf> {
    let in_use = Config::load(launch)?.user_file().map(PathBuf::from);
    Ok(in_use.unwrap_or_else(|| launch.env.home().join(config::FILE_NAMES[0])))
}

fn project_file(launch: &Launch) -> PathBuf {
    project_root(&launch.dir).join(mcp::PROJECT_FILE)
}

fn server_name(name: &str) -> Result<String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(
        is_plain && !name.is_empty(),
        "a name comes first, of letters, digits, `-`, `_` and `.`"
    );
    Ok(name.into())
}

fn pair(text: &str, separator: char) -> Result<(String, Value)> {
    let (name, value) = text.split_once(separator).with_context(|| format!("no `{separator}`"))?;
    let value = if separator == ':' { value.trim() } else { value };
    Ok((name.trim().into(), value.into()))
}
