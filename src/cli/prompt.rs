//! `kit` with no subcommand: one prompt if there is any, and otherwise the terminal UI.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::{WrongUsage, arguments, background, interactive, project};
use crate::base::Mask;
use crate::client::Start;
use crate::config::Settings;
use crate::headless::{self, Report, Style};
use crate::model::providers::Models;
use crate::protocol::{Launch, acp};
use crate::server::Server;

#[derive(Default, PartialEq, clap::Args)]
#[group(skip)]
pub struct Args {
    /// What to do, and @files to attach; `-` reads standard input
    #[arg(value_name = "PROMPT")]
    words: Vec<String>,
    /// Run this prompt once; with none, read it from standard input
    #[arg(short, long, alias = "print", num_args = 0..=1, default_missing_value = "-")]
    prompt: Option<String>,
    /// Start the prompt in the daemon, and return
    #[arg(long, conflicts_with_all = ["continue_latest", "resume", "json", "output", "no_daemon", "interactive"])]
    bg: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    interactive: interactive::Args,
}

#[derive(Default, PartialEq, clap::Args)]
pub struct RunArgs {
    /// Go on with the latest session in this folder
    #[arg(short, long = "continue", conflicts_with = "resume")]
    continue_latest: bool,
    /// Go on with this session; with no id, pick one
    #[arg(short, long, value_name = "ID", num_args = 0..=1)]
    resume: Option<Option<String>>,
    /// Print one JSON object; with =stream, one event a line
    #[arg(long, value_name = "FORM", num_args = 0..=1, require_equals = true, default_missing_value = "object")]
    json: Option<Json>,
    /// Also write a Markdown report of the run
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Do not read standard input
    #[arg(long)]
    no_stdin: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Json {
    Object,
    Stream,
}

impl RunArgs {
    fn start(&self) -> Start {
        match &self.resume {
            Some(Some(id)) => Start::Resume(id.clone()),
            _ if self.continue_latest => Start::Continue,
            _ => Start::New,
        }
    }

    fn picks_session(&self) -> bool {
        self.resume == Some(None)
    }

    async fn read_prompt(
        &self,
        mut arguments: Vec<String>,
        launch: &Launch,
    ) -> Result<Vec<acp::ContentBlock>> {
        const NO_PROMPT: &str =
            "there is no prompt: give one, as in kit \"fix the tests\", or run kit in a terminal";
        let asks_for_stdin = arguments.extract_if(.., |argument| argument == "-").count() > 0;
        let reads_stdin = !self.no_stdin
            && (!io::stdin().is_terminal() || (asks_for_stdin && arguments.is_empty()));
        let prompt = headless::prompt(&arguments, reads_stdin, &launch.dir, &launch.env).await?;
        ensure!(!prompt.is_empty(), WrongUsage(NO_PROMPT.into()));
        Ok(prompt)
    }

    fn style(&self, settings: &Settings, launch: &Launch) -> Style {
        match self.json {
            Some(Json::Object) => Style::Json,
            Some(Json::Stream) => Style::JsonStream,
            None if settings.quiet => Style::Quiet,
            None if settings.compact => Style::Compact,
            None => Style::Usual { colour: launch.env.get("NO_COLOR").is_none() },
        }
    }
}

pub async fn run(args: Args, launch: Launch) -> Result<ExitCode> {
    let wants_output = args.run.json.is_some() || args.run.output.is_some();
    let has_prompt = !args.words.is_empty() || args.prompt.is_some() || !io::stdin().is_terminal();
    if args.interactive.is_given() || !(has_prompt || wants_output || args.bg) {
        let (start, picks_session) = (args.run.start(), args.run.picks_session());
        return interactive::run(args.interactive, launch, start, picks_session).await;
    }
    let could_be_command = args.prompt.is_none() && matches!(args.run.start(), Start::New);
    if could_be_command && let Some(meant) = arguments::meant_by(&args.words) {
        let typed = args.words.join(" ");
        bail!(WrongUsage(format!(
            "did you mean `kit {meant}`? To send {typed:?} as a prompt, use -p"
        )));
    }
    let arguments = args.prompt.into_iter().chain(args.words).collect();
    if args.bg {
        return background::run(args.run.read_prompt(arguments, &launch).await?, launch).await;
    }
    run_once(args.run, arguments, launch).await
}

pub async fn run_once(
    run: RunArgs,
    arguments: Vec<String>,
    mut launch: Launch,
) -> Result<ExitCode> {
    const NEEDS_ID: &str =
        "with a prompt, --resume needs a session's id; `kit sessions` lists them";
    ensure!(!run.picks_session(), WrongUsage(NEEDS_ID.into()));
    // The session reports a broken config, so that `--json` has it too.
    let config = project::config(&launch).ok();
    let settings = config.as_ref().map(|config| config.settings.clone()).unwrap_or_default();
    if settings.debug {
        super::log_to_stderr();
    }
    let prompt = run.read_prompt(arguments, &launch).await?;

    launch.unattended = true;
    let (server, style, start) = (own_server(&launch), run.style(&settings, &launch), run.start());
    let mask = Mask::new(&config.map(|it| Models::new(it).secrets().values).unwrap_or_default());
    let report = run.output.map(|path| Report::begin(launch.dir.join(path)));
    let options = headless::Options { prompt, start, launch, style, report };
    let ending = headless::run(server.connect(), options, mask).await;
    server.close_all().await;
    Ok(ExitCode::from(ending? as u8))
}

/// A server inside this process. It is given no flags, since the client sends them with each session.
pub fn own_server(launch: &Launch) -> Arc<Server> {
    Server::new(Launch { env: launch.env.clone(), ..Launch::default() })
}
