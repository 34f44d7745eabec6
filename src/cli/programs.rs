//! Running another program to its end.

use anyhow::{Context, Result, ensure};
use tokio::io::{self, AsyncWrite, AsyncWriteExt};

use crate::base::{Environment, text};
use crate::protocol::Launch;
use crate::workspace::process::{self, Program};

/// What it prints. If it fails, the error has its own words.
pub async fn output(program: Program, env: &Environment, input: &[u8]) -> Result<Vec<u8>> {
    let (mut printed, mut complaints) = (Vec::new(), Vec::new());
    let ran = run(program, env, input, &mut printed, &mut complaints).await;
    let complaints = text::one_line(text::tail(&String::from_utf8_lossy(&complaints), 1000), 1000);
    match ran {
        Err(error) if !complaints.is_empty() => anyhow::bail!("{error:#}: {complaints}"),
        ran => ran.map(|()| printed),
    }
}

/// All that it prints goes to stderr as it comes.
pub async fn show(program: Program, env: &Environment) -> Result<()> {
    run(program, env, &[], &mut io::stderr(), &mut io::stderr()).await
}

async fn run(
    program: Program,
    env: &Environment,
    input: &[u8],
    printed: &mut (impl AsyncWrite + Unpin),
    complaints: &mut (impl AsyncWrite + Unpin),
) -> Result<()> {
    let name = program.argv.first().cloned().unwrap_or_default();
    let mut child = process::spawn(program, env)?;
    let streams = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, mut stdout), mut stderr) = streams.context("the program has no streams")?;
    // A program that stops reading says why in its status.
    let feed = async move { drop(stdin.write_all(input).await) };
    // Once it has exited, dropping it ends any helper that would keep its streams open.
    let exit = async move { child.wait().await };
    let ((), status, out, errors) =
        tokio::join!(feed, exit, io::copy(&mut stdout, printed), io::copy(&mut stderr, complaints));
    out.and(errors)?;
    let status = status?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}

pub fn is_installed(program: &str, launch: &Launch) -> bool {
    which::which_in(program, launch.env.get("PATH"), &launch.dir).is_ok()
}
