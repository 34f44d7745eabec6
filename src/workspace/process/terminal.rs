//! A command in an editor's terminal.
//!
//! The editor runs kit's launcher, which attaches to kit over a private socket. Only then does the
//! command start, under the session's own keeper: so it shares the session's sandbox, no
//! environment passes through the editor, and kit has the true output and exit status. The
//! terminal is sent the text, then a NUL and the code to exit with.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;

use super::launcher::{SHOW, executable};
use super::{EditorTerminal, EditorTerminals, temporary_folder};
use crate::workspace::Workspace;

/// An editor may load the user's shell profile first.
const ATTACH: Duration = Duration::from_secs(5);
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Dropping it releases the terminal.
pub struct Terminal {
    handle: Arc<dyn EditorTerminal>,
    exited: BoxFuture<'static, Result<()>>,
    socket: UnixStream,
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
        let listener = UnixListener::bind(&address)?;
        let arguments = [SHOW, &address.to_string_lossy(), label].map(String::from).into();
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
                    exited = std::future::ready(outcome).boxed();
                    listener.accept().await
                }
            };
            Ok(Self { handle, exited, socket: accepted?.0 })
        };
        timeout(ATTACH, attach).await.context("the terminal did not start")?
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

    /// Gives the editor a moment to show the end, which some never confirm.
    pub async fn finish(mut self, text: &str, code: Option<i32>) {
        let code = code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1);
        let last_words = async {
            self.socket.write_all(&[text.as_bytes(), &[0, code]].concat()).await?;
            self.exited.await
        };
        let _ = timeout(LAST_WORDS, last_words).await;
    }
}

/// What runs in the terminal. Returns the command's exit code.
pub(super) fn show(address: &Path) -> Result<i32> {
    let socket = std::os::unix::net::UnixStream::connect(address).context("cannot reach kit")?;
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
