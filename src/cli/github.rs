//! `kit github`: writing the workflow, and running in it.

mod install;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::{programs, prompt};
use crate::base::{Environment, Mask};
use crate::config::{Config, Sandbox};
use crate::github::{self, Git, GitCall, Job};
use crate::model::providers::Models;
use crate::platform;
use crate::protocol::Launch;
use crate::workspace::process::Program;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write .github/workflows/kit.yml, for the model that --model names
    Install(install::Args),
    /// Answer the comment that started this workflow
    Run,
}

pub async fn run(args: Args, launch: Launch) -> Result<ExitCode> {
    match args.action {
        Action::Install(args) => install::run(args, launch).await.map(|()| ExitCode::SUCCESS),
        Action::Run => answer_comment(launch).await,
    }
}

async fn answer_comment(mut launch: Launch) -> Result<ExitCode> {
    let token = take_token(&mut launch.env)?;
    let config = Arc::new(Config::load(&launch)?);
    ensure!(
        config.settings.sandbox != Sandbox::Off,
        "without the sandbox, the model's commands could take the runner's token; \
         if they need the network, use `--sandbox online`"
    );
    let server = prompt::own_server(&launch);
    let git = GitProgram(launch.env.clone());
    let network = config.network();
    let mask = Mask::new(&[vec![token.clone()], Models::new(config).secrets().values].concat());
    let job = Job { token, mask, launch, network, git: &git };
    let ending = github::run(server.connect(), job).await;
    server.close_all().await;
    Ok(ExitCode::from(ending? as u8))
}

/// Returns `GITHUB_TOKEN`. It and the runner's other tokens are removed from `env` and from what
/// /proc shows of this process, so that the model's commands cannot read them.
fn take_token(env: &mut Environment) -> Result<String> {
    let token = env.get("GITHUB_TOKEN").map(str::trim).filter(|token| !token.is_empty());
    let missing =
        "GITHUB_TOKEN is not set: this command runs in the workflow of `kit github install`";
    let token = token.context(missing)?.to_owned();
    let is_secret = |(name, value): &(&str, &str)| {
        value.contains(&token)
            || (name.ends_with("_TOKEN")
                && (name.starts_with("ACTIONS_") || name.starts_with("GH_")))
    };
    for (name, _) in env.iter().filter(is_secret) {
        // SAFETY: no other thread is running yet.
        unsafe { platform::process::erase_variable(name) };
    }
    platform::process::hide_memory().context("cannot hide kit's memory")?;
    *env = env.iter().filter(|variable| !is_secret(variable)).collect();
    Ok(token)
}

struct GitProgram(Environment);

#[async_trait]
impl Git for GitProgram {
    async fn run(&self, GitCall { arguments, cwd, env, input }: GitCall) -> Result<Vec<u8>> {
        let argv = [vec!["git".into()], arguments].concat();
        programs::output(Program { argv, env, cwd: Some(cwd) }, &self.0, &input).await
    }
}
