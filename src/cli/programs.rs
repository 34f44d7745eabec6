//! Running another program to its end.

use anyhow::{Context, Result, ensure};
use tokio::io::{self, AsyncWrite, AsyncWriteExt};

use crate::base::{Environment, text};
use crate::protocol::Launch;
use crate::workspace::process::{self, Program};

/// Runs a program, and returns its stdout. If it fails, the error quotes the end of its stderr.
pub async fn output(program: Program, env: &Environment, input: &[u8]) -> Result<Vec<u8>> {
    let (mut printed, mut errors) = (Vec::new(), Vec::new());
    let ran = run(program, env, input, &mut printed, &mut errors).await;
    let errors = text::one_line(text::tail(&String::from_utf8_lossy(&errors), 1000), 1000);
    match ran {
        Err(error) if !errors.is_empty() => anyhow::bail!("{error:#}: {errors}"),
        ran => ran.map(|()| printed),
    }
}

/// Runs a program, and copies all that it prints to kit's stderr as it comes.
pub async fn show(program: Program, env: &Environment) -> Result<()> {
    run(program, env, &[], &mut io::stderr(), &mut io::stderr()).await
}

async fn run(
    program: Program,
    env: &Environment,
    input: &[u8],
    printed: &mut (impl AsyncWrite + Unpin),
    errors: &mut (impl AsyncWrite + Unpin),
) -> Result<()> {
    let name = program.argv.first().cloned().unwrap_or_default();
    let mut child = process::spawn(program, env)?;
    let streams = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, mut stdout), mut stderr) = streams.context("the program has no streams")?;
    // A failed write is ignored, since the exit status tells why the program stopped reading.
    let feed = async move { drop(stdin.write_all(input).await) };
    // Once it has exited, dropping it ends any helper that would keep its streams open.
    let exit = async move { child.wait().await };
    let ((), status, copied_stdout, copied_stderr) =
        tokio::join!(feed, exit, io::copy(&mut stdout, printed), io::copy(&mut stderr, errors));
    copied_stdout.and(copied_stderr)?;
    let status = status?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}

pub fn is_installed(program: &str, launch: &Launch) -> bool {
    which::which_in(program, launch.env.get("PATH"), &launch.dir).is_ok()
}
