//! Plain `kit`: the terminal UI, and the agent that it drives.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;

use super::WrongUsage;
use crate::base::{Environment, text};
use crate::client::Start;
use crate::client::console::say;
use crate::client::daemons::{Autostart, Machine, NotRunning};
use crate::config::{Config, DaemonMode, Settings};
use crate::daemon::Connector;
use crate::protocol::{Launch, Pipe};
use crate::tui::{self, Agent, DaemonAccess, Destination, StartAgent, Startup};
use crate::workspace::process::{self, Program};

const KEPT_STDERR: usize = 2000;

#[derive(Default, PartialEq, clap::Args)]
#[group(id = "interactive", conflicts_with_all = ["words", "prompt", "json", "output"])]
pub struct Args {
    /// Drive another ACP agent from the terminal UI, such as "ssh host kit acp"
    #[arg(long, value_name = "COMMAND")]
    agent_command: Option<String>,
    /// Choose the folder to work in first
    #[arg(long)]
    pick_dir: bool,
}

impl Args {
    pub fn is_given(&self) -> bool {
        self.agent_command.is_some() || self.pick_dir
    }
}

/// The end of what the agent has written to stderr, which tells why it stopped.
type StderrTail = Arc<Mutex<String>>;

pub async fn run(args: Args, launch: Launch, start: Start, pick_session: bool) -> Result<ExitCode> {
    let (settings, cwd) = (prepare(&launch)?, launch.dir.clone());
    let startup = Startup { start, cwd: cwd.clone(), pick_dir: args.pick_dir, pick_session };
    if args.agent_command.is_none()
        && let Some(connector) = daemon_to_use(&launch, &settings).await?
    {
        return in_daemon(connector, Machine::Local, Destination::Begin(startup), launch, settings)
            .await;
    }
    let (stderr_tail, server) = (StderrTail::default(), super::prompt::own_server(&launch));
    let start: StartAgent = match &args.agent_command {
        Some(command) => agent_starter(command, &launch, stderr_tail.clone())?,
        None => {
            let server = server.clone();
            Box::new(move || Ok(server.connect()))
        }
    };
    let agent = Agent::Own { start, is_local_kit: args.agent_command.is_none(), startup };
    let ended = tui::run(tui::Options { agent, settings, launch }).await;
    server.close_all().await;
    let ended = ended?;

    if let Some((id, folder)) = &ended.session {
        let (id, path) = (id.to_string(), folder.to_string_lossy());
        let mut words = vec!["kit"];
        if let Some(command) = &args.agent_command {
            words.extend(["--agent-command", command]);
        }
        if *folder != cwd {
            words.extend(["--workdir", &path]);
        }
        words.extend(["--resume", &id]);
        say(format!("To go on with this session: {}", shlex::try_join(words)?));
    }
    ended.result.map(ExitCode::from).map_err(|error| match stderr_tail.lock().trim() {
        "" => error,
        tail => anyhow!("{error:#}. It last wrote:\n{tail}"),
    })
}

/// Runs the terminal UI as a client of a daemon.
pub async fn in_daemon(
    connector: Connector,
    machine: Machine,
    destination: Destination,
    launch: Launch,
    settings: Settings,
) -> Result<ExitCode> {
    let daemon =
        DaemonAccess { daemons: Arc::new(connector), machine, start_dir: launch.dir.clone() };
    let ended =
        tui::run(tui::Options { agent: Agent::Daemon(daemon, destination), settings, launch })
            .await?;
    if let Some((id, _)) = &ended.session {
        let host = ended.host.map(|host| format!("--host {host} ")).unwrap_or_default();
        say(format!("To go on with this session: kit attach {host}{id}"));
    }
    ended.result.map(ExitCode::from)
}

/// The daemon that is to host the session, or `None` if this process is to.
async fn daemon_to_use(launch: &Launch, settings: &Settings) -> Result<Option<Connector>> {
    let autostart = match settings.daemon_mode {
        _ if settings.no_daemon || settings.quiet => return Ok(None),
        DaemonMode::Never => return Ok(None),
        DaemonMode::Auto => Autostart::Never,
        DaemonMode::Always => Autostart::Always,
    };
    let connector = Connector::new(launch.clone())?;
    match connector.control(autostart).await {
        Err(error) if error.is::<NotRunning>() => Ok(None),
        reached => reached.map(|_| Some(connector)),
    }
}

/// Checks that there is a terminal, and reads the user's settings.
pub fn prepare(launch: &Launch) -> Result<Settings> {
    ensure!(
        io::stdin().is_terminal()
            && io::stdout().is_terminal()
            && launch.env.get("TERM") != Some("dumb"),
        WrongUsage("the terminal UI needs a terminal; to run without one, give a prompt".into())
    );
    let settings = Config::load(launch)?.settings;
    if settings.debug && !io::stderr().is_terminal() {
        super::log_to_stderr();
    }
    Ok(settings)
}

/// The function with which the UI starts `--agent-command`.
fn agent_starter(command: &str, launch: &Launch, stderr_tail: StderrTail) -> Result<StartAgent> {
    let argv = shlex::split(command).filter(|words| !words.is_empty());
    let argv =
        argv.context(WrongUsage("--agent-command needs a command, with its quotes closed".into()))?;
    let program = Program { argv, cwd: Some(launch.dir.clone()), ..Program::default() };
    let env = launch.env.clone();
    Ok(Box::new(move || start_agent(program, &env, stderr_tail)))
}

fn start_agent(program: Program, env: &Environment, stderr_tail: StderrTail) -> Result<Pipe> {
    let mut child = process::spawn(program, env)?;
    let streams = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
    let ((stdout, stdin), mut stderr) = streams.context("the agent has no streams")?;
    tokio::spawn(async move {
        let mut chunk = Vec::with_capacity(KEPT_STDERR);
        while let Ok(1..) = stderr.read_buf(&mut chunk).await {
            let mut tail = stderr_tail.lock();
            tail.push_str(&String::from_utf8_lossy(&chunk));
            *tail = text::tail(&tail, KEPT_STDERR).into();
            chunk.clear();
        }
        child.wait().await
    });
    Ok(Pipe::new(stdout, stdin))
}
