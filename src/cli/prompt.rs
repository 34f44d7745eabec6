//! `kit` with no subcommand: one prompt if there is any, and otherwise the terminal UI.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::{WrongUsage, interactive};
use crate::base::text;
use crate::client::Start;
use crate::config::{Config, Settings};
use crate::headless::{self, Request, Stdin, Style};
use crate::protocol::Launch;
use crate::server::Server;

#[derive(clap::Args)]
#[group(id = "prompting")]
pub struct Args {
    /// What to do, and @files to attach; `-` reads standard input
    #[arg(value_name = "PROMPT")]
    words: Vec<String>,
    /// Run this prompt once; with none, read it from standard input
    #[arg(short, long, num_args = 0..=1, default_missing_value = "-")]
    prompt: Option<String>,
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
    #[command(flatten)]
    interactive: interactive::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Json {
    Object,
    Stream,
}

impl Args {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && self.prompt.is_none()
    }

    fn start(&self) -> Start {
        match &self.resume {
            Some(Some(id)) => Start::Resume(id.clone()),
            _ if self.continue_latest => Start::Continue,
            _ => Start::New,
        }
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

pub async fn run(args: Args, mut launch: Launch) -> Result<ExitCode> {
    let (start, cwd, picks_session) = (args.start(), launch.dir.clone(), args.resume == Some(None));
    // The server gets only the environment from this process: the flags come to it with the session.
    let server = Server::new(Launch { flags: Default::default(), ..launch.clone() });
    let is_piped = !io::stdin().is_terminal();
    if args.is_empty() && !is_piped && args.json.is_none() && args.output.is_none() {
        let dialled = server.clone();
        let dial = Box::new(move || Box::pin(std::future::ready(Ok(dialled.connect()))) as _);
        let outcome =
            interactive::run(args.interactive, launch, cwd, start, picks_session, dial).await;
        server.close_all().await;
        return outcome;
    }

    ensure!(
        !picks_session,
        WrongUsage(
            "with a prompt, --resume needs a session's id; `kit sessions` lists them".into()
        )
    );
    if let ([word], None) = (args.words.as_slice(), &args.prompt) {
        refuse_mistyped_subcommand(word)?;
    }
    // The session reports a broken config, so that `--json` has it too.
    let settings = Config::load(&launch, None).map(|config| config.settings).unwrap_or_default();
    if settings.debug {
        super::log_to_stderr();
    }
    let style = args.style(&settings, &launch);
    let mut arguments: Vec<_> = args.prompt.into_iter().chain(args.words).collect();
    let asks_for_stdin = arguments.extract_if(.., |argument| argument == "-").count() > 0;
    let reads_stdin = !args.no_stdin && (is_piped || (asks_for_stdin && arguments.is_empty()));
    let request =
        Request { arguments, stdin: if reads_stdin { Stdin::Read } else { Stdin::Ignore } };
    let prompt = request.into_prompt(&cwd, &launch.env).await?;
    ensure!(
        !prompt.is_empty(),
        WrongUsage(
            "there is no prompt: give one, as in kit \"fix the tests\", or run kit in a terminal"
                .into()
        )
    );

    launch.unattended = true;
    let options = headless::Options { prompt, start, cwd, launch, style, report: args.output };
    let ending = headless::run(server.connect(), options).await;
    server.close_all().await;
    Ok(ExitCode::from(ending? as u8))
}

fn refuse_mistyped_subcommand(word: &str) -> Result<(), WrongUsage> {
    let command = super::command();
    match text::nearest(
        word,
        command.get_subcommands().map(clap::Command::get_name).chain(["help", "version"]),
    ) {
        Some(flag @ ("help" | "version")) if flag == word => {
            Err(WrongUsage(format!("did you mean `kit --{flag}`?")))
        }
        Some("help" | "version") | None => Ok(()),
        Some(meant) => Err(WrongUsage(format!(
            "there is no subcommand {word:?}. Did you mean `kit {meant}`? To send it as a prompt, use -p"
        ))),
    }
}
