//! A command in an editor's terminal.
//!
//! The terminal only displays the command. The editor runs kit's launcher in it, which connects to
//! kit over a private socket, while kit runs the command as it runs any other. So the command has
//! the session's sandbox, no environment passes through the editor, and kit has the true output and
//! exit status. The socket carries the text to show, then a NUL and the code to exit with.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::launcher::{TERMINAL, executable};
use super::temporary_folder;
use crate::platform::socket::{self, Listener, Stream};
use crate::workspace::Workspace;

/// An editor may load the user's shell profile first.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(5);
/// Some editors never confirm that a terminal has exited.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// An editor's terminals.
#[async_trait]
pub trait EditorTerminals: Send + Sync {
    async fn create(
        &self,
        program: &Path,
        args: Vec<String>,
        cwd: &Path,
    ) -> Result<Box<dyn EditorTerminal>>;
}

/// Dropping it releases the terminal.
#[async_trait]
pub trait EditorTerminal: Send + Sync {
    fn id(&self) -> &str;
    async fn wait(&self) -> Result<()>;
}

/// Dropping it releases the terminal.
pub struct Terminal {
    handle: Arc<dyn EditorTerminal>,
    exited: BoxFuture<'static, Result<()>>,
    socket: Stream,
}

impl Terminal {
    /// `label` is only there for editors that show what a terminal runs.
    pub async fn open(
        editor: &dyn EditorTerminals,
        label: &str,
        workspace: &Workspace,
    ) -> Result<Self> {
        let folder = temporary_folder(&workspace.env)?;
        let address = folder.path().join("terminal");
        let listener = Listener::bind(&address)?;
        let arguments = [TERMINAL, &address.to_string_lossy(), label].map(String::from).into();
        let attach = async {
            let handle: Arc<dyn EditorTerminal> =
                editor.create(&executable()?, arguments, &workspace.cwd).await?.into();
            let waiting = handle.clone();
            let mut exited = async move { waiting.wait().await }.boxed();
            let accepted = tokio::select! {
                biased;
                accepted = listener.accept() => accepted,
                outcome = &mut exited => {
                    if outcome.is_ok() {
                        bail!("the terminal closed without running kit");
                    }
                    // An editor that cannot report an exit may still have started the terminal.
                    exited = std::future::ready(outcome).boxed();
                    listener.accept().await
                }
            };
            Ok(Self { handle, exited, socket: accepted? })
        };
        timeout(ATTACH_TIMEOUT, attach).await.context("the terminal did not start")?
    }

    pub fn id(&self) -> &str {
        self.handle.id()
    }

    pub async fn write(&mut self, text: &str) {
        // A terminal that has gone is noticed by `closed`.
        let _ = self.socket.write_all(text.as_bytes()).await;
    }

    /// Returns when the user or the editor closes the terminal.
    pub async fn closed(&mut self) {
        let _ = self.socket.read_u8().await;
    }

    /// Sends the last of the text and the exit code, and gives the editor a moment to show them.
    pub async fn finish(mut self, text: &str, code: Option<i32>) {
        let code = code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1);
        let send_and_wait = async {
            self.socket.write_all(&[text.as_bytes(), &[0, code]].concat()).await?;
            self.exited.await
        };
        let _ = timeout(EXIT_TIMEOUT, send_and_wait).await;
    }
}

/// What runs in the terminal. Returns the command's exit code.
pub(super) fn show(address: &Path) -> Result<i32> {
    let socket = socket::connect_blocking(address).context("cannot reach kit")?;
    let (mut from_kit, mut screen) = (BufReader::new(socket), std::io::stdout());
    loop {
        let chunk = from_kit.fill_buf()?;
        let length = memchr::memchr(0, chunk).unwrap_or(chunk.len());
        if length == 0 {
            let mut end = [0; 2];
            from_kit.read_exact(&mut end).ok().context("the command was stopped")?;
            return Ok(end[1].into());
        }
        screen.write_all(&chunk[..length])?;
        screen.flush()?;
        from_kit.consume(length);
    }
}
