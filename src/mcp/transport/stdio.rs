//! A server that runs as a child process, with one message on each line.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{FutureExt, StreamExt};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Channel, Health, MAX_MESSAGE, TOO_LARGE};
use crate::workspace::process::Child;

/// How long a server that has closed its output gets to exit and finish its log.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

/// The child lives as long as the channel.
pub fn channel(mut child: Child, health: Arc<Health>) -> Result<Channel> {
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((stdin, stdout), stderr) = pipes.context("its streams are not piped")?;
    let draining = AbortOnDropHandle::new(tokio::spawn(drain(stderr, health.clone())));
    let reader = Reader { child, stdout: BufReader::new(stdout), draining, health };
    let incoming = futures::stream::try_unfold(reader, async |mut reader| {
        Ok(Some((reader.next_message().await?, reader)))
    });
    let stdin = Arc::new(Mutex::new(stdin));
    let send = move |message: ClientJsonRpcMessage| {
        let stdin = stdin.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            // A broken pipe means that the server is gone, and the reader can say why.
            let _ = stdin.lock().await.write_all(&line).await;
            Ok(())
        }
        .boxed()
    };
    Ok(Channel::Duplex { send: Box::new(send), incoming: incoming.boxed() })
}

/// A server whose log nobody reads freezes once the pipe is full.
async fn drain(mut stderr: ChildStderr, health: Arc<Health>) {
    let mut output = Vec::with_capacity(16 << 10);
    while let Ok(1..) = stderr.read_buf(&mut output).await {
        health.append_log(&output);
        output.clear();
    }
}

struct Reader {
    child: Child,
    stdout: BufReader<ChildStdout>,
    draining: AbortOnDropHandle<()>,
    health: Arc<Health>,
}

impl Reader {
    async fn next_message(&mut self) -> Result<ServerJsonRpcMessage> {
        loop {
            let mut line = Vec::new();
            let mut capped = (&mut self.stdout).take(MAX_MESSAGE as u64 + 1);
            if capped.read_until(b'\n', &mut line).await? == 0 {
                break;
            }
            ensure!(line.len() <= MAX_MESSAGE, TOO_LARGE);
            match super::parse(&line) {
                Some(message) => return Ok(message),
                None => self.health.append_log(&line),
            }
        }
        let (_, exit) = tokio::join!(
            tokio::time::timeout(EXIT_TIMEOUT, &mut self.draining),
            tokio::time::timeout(EXIT_TIMEOUT, self.child.wait()),
        );
        match exit {
            Ok(Ok(status)) => bail!("it ended ({status})"),
            _ => bail!("it closed its output"),
        }
    }
}
