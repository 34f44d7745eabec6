//! Plain `kit`: the terminal UI, and the agent that it drives.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;

use super::WrongUsage;
use crate::base::{Environment, text};
use crate::client::Start;
use crate::config::Config;
use crate::headless::say;
use crate::protocol::{Launch, Pipe};
use crate::tui::{self, Dial};
use crate::workspace::process::{self, Program};

const KEPT_STDERR: usize = 2000;

#[derive(clap::Args)]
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
type LastWords = Arc<Mutex<String>>;

/// `own_server` dials a kit server inside this process.
pub async fn run(
    args: Args,
    launch: Launch,
    cwd: PathBuf,
    start: Start,
    pick_session: bool,
    own_server: Dial,
) -> Result<ExitCode> {
    ensure!(
        io::stdin().is_terminal()
            && io::stdout().is_terminal()
            && launch.env.get("TERM") != Some("dumb"),
        WrongUsage("the terminal UI needs a terminal; to run without one, give a prompt".into())
    );
    let settings = Config::load(&launch, None)?.settings;
    if settings.debug && !io::stderr().is_terminal() {
        super::log_to_stderr();
    }
    let last_words = LastWords::default();
    let dial = match &args.agent_command {
        Some(command) => dial_command(command, &cwd, &launch.env, &last_words)?,
        None => own_server,
    };
    let (is_local_kit, pick_dir) = (args.agent_command.is_none(), args.pick_dir);
    let options = tui::Options {
        dial,
        settings,
        launch,
        is_local_kit,
        cwd: cwd.clone(),
        start,
        pick_session,
        pick_dir,
    };
    let ended = tui::run(options).await?;

    if let Some((id, folder)) = &ended.session {
        let (id, path) = (id.to_string(), folder.to_string_lossy());
        let mut words = vec!["kit"];
        words.extend(args.agent_command.iter().flat_map(|command| ["--agent-command", command]));
        words.extend((*folder != cwd).then_some(["--workdir", &path]).into_iter().flatten());
        words.extend(["--resume", &id]);
        say(&format!("To go on with this session: {}", shlex::try_join(words)?));
    }
    ended.result.map(ExitCode::from).map_err(|error| match last_words.lock().trim() {
        "" => error,
        words => anyhow!("{error:#}. It last wrote:\n{words}"),
    })
}

fn dial_command(
    command: &str,
    cwd: &Path,
    env: &Environment,
    last_words: &LastWords,
) -> Result<Dial> {
    let argv = shlex::split(command).filter(|words| !words.is_empty());
    let argv =
        argv.context(WrongUsage("--agent-command needs a command, with its quotes closed".into()))?;
    let (cwd, env, last_words) = (cwd.to_owned(), env.clone(), last_words.clone());
    Ok(Box::new(move || {
        let program = Program { argv: argv.clone(), cwd: Some(cwd.clone()), ..Program::default() };
        Box::pin(std::future::ready(start_agent(program, &env, last_words.clone())))
    }))
}

fn start_agent(program: Program, env: &Environment, last_words: LastWords) -> Result<Pipe> {
    let mut child = process::spawn(program, env)?;
    let streams = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
    let ((stdout, stdin), mut stderr) = streams.context("the agent has no streams")?;
    tokio::spawn(async move {
        let mut chunk = Vec::with_capacity(KEPT_STDERR);
        while let Ok(1..) = stderr.read_buf(&mut chunk).await {
            let mut words = last_words.lock();
            *words =
                text::tail(&format!("{words}{}", String::from_utf8_lossy(&chunk)), KEPT_STDERR)
                    .into();
            chunk.clear();
        }
        child.wait().await
    });
    Ok(Pipe::new(stdout, stdin))
}
