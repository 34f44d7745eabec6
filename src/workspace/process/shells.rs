//! Starts a launcher's shells. bash takes longer to start than most commands take to run, so the
//! next one is started ahead and waits for its script.

use std::io::{PipeReader, pipe};

use anyhow::Result;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Sender;

use super::launcher::{Keeper, Launcher, Request};

/// Runs the script only if all of it arrives. The folder may have been replaced meanwhile.
pub const AWAIT_SCRIPT: &str = concat!(
    r#"IFS= read -rd '' BASH_EXECUTION_STRING && exec </dev/null && cd -- "$PWD" && "#,
    r#"eval -- "$BASH_EXECUTION_STRING""#
);

pub struct Shells {
    pub launcher: Launcher,
    next: Option<(Request, Waiting)>,
}

pub struct Shell {
    pub keeper: Keeper,
    /// Its errors too.
    pub output: PipeReader,
}

struct Waiting {
    shell: Shell,
    input: Sender,
}

impl Shells {
    pub fn new(launcher: Launcher) -> Self {
        Self { launcher, next: None }
    }

    pub(super) async fn run(&mut self, request: Request, script: &str) -> Result<Shell> {
        let script = [script.as_bytes(), b"\0"].concat();
        let mut next = self.next.take().filter(|(made_for, _)| *made_for == request).map(|n| n.1);
        // One that was killed as it waited has run nothing.
        if let Some(waiting) = &mut next
            && waiting.input.write_all(&script).await.is_err()
        {
            next = None;
        }
        let running = match next {
            Some(running) => running,
            None => {
                let mut fresh = self.start(&request)?;
                // If it did not start, its keeper says why.
                let _ = fresh.input.write_all(&script).await;
                fresh
            }
        };
        self.next = self.start(&request).ok().map(|waiting| (request, waiting));
        Ok(running.shell)
    }

    fn start(&self, request: &Request) -> Result<Waiting> {
        let ((output, writer), (reader, input)) = (pipe()?, pipe()?);
        let streams = [reader.into(), writer.try_clone()?.into(), writer.into()];
        let shell = Shell { keeper: self.launcher.start(request, streams)?, output };
        Ok(Waiting { shell, input: Sender::from_owned_fd(input.into())? })
    }
}
