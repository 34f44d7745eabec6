//! Joins an editor, on standard input and output, to a daemon.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use url::Url;

use crate::base::text;
use crate::protocol::{self, MAX_FRAME, Pipe, acp};

/// Keeps what belongs to the editor's machine from a daemon on another.
pub struct Customs {
    /// The host's folder, which stands in for the editor's.
    workdir: Option<PathBuf>,
    editors_folders: Vec<PathBuf>,
}

/// Runs until the editor has left and has had its replies.
pub async fn run(mut editor: Pipe, mut daemon: Pipe, customs: Option<Customs>) -> Result<()> {
    let inward = async {
        match customs {
            Some(customs) => customs.copy(editor.reader, &mut daemon.writer).await?,
            None => _ = io::copy(&mut editor.reader, &mut daemon.writer).await?,
        }
        daemon.writer.shutdown().await
    };
    let mut outward = std::pin::pin!(io::copy(&mut daemon.reader, &mut editor.writer));
    tokio::select! {
        biased;
        Ok(()) = inward => Ok(outward.await.map(drop)?),
        _ = &mut outward => bail!("the connection to the daemon was lost; its sessions can be loaded again"),
    }
}

impl Customs {
    pub fn new(workdir: Option<PathBuf>) -> Self {
        Self { workdir, editors_folders: Vec::new() }
    }

    /// What is not a frame passes as it is, for the server to refuse.
    async fn copy(
        mut self,
        from: impl io::AsyncRead + Unpin,
        to: &mut (impl io::AsyncWrite + Unpin),
    ) -> io::Result<()> {
        let mut from = BufReader::new(from);
        loop {
            let mut line = Vec::new();
            if (&mut from).take(MAX_FRAME as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
                return Ok(());
            }
            let parse = |line| serde_json::from_str::<Value>(&text::mend_surrogates(line)).ok();
            if let Some(mut frame) = str::from_utf8(&line).ok().and_then(parse)
                && self.clear(&mut frame).is_some()
            {
                line = format!("{frame}\n").into();
            }
            to.write_all(&line).await?;
        }
    }

    /// `None` if the frame needs no change.
    fn clear(&mut self, frame: &mut Value) -> Option<()> {
        let method = frame.get("method")?.as_str()?.to_owned();
        let params = frame.get_mut("params")?.as_object_mut()?;
        if method == "initialize" {
            let offered = params.get_mut("clientCapabilities")?;
            let mut abilities: acp::ClientCapabilities =
                serde_json::from_value(offered.clone()).ok()?;
            protocol::withhold_machine(&mut abilities);
            *offered = json!(abilities);
        }
        params.remove("additionalDirectories");
        if let Some(servers) = params.get_mut("mcpServers").and_then(Value::as_array_mut) {
            servers.retain(|server| server.get("command").is_none());
        }
        if let Some(launch) = params.get_mut("_meta").and_then(|meta| meta.get_mut("kit")) {
            launch.as_object_mut().map(|launch| (launch.remove("env"), launch.remove("dir")));
        }
        if let Some((workdir, Value::String(cwd))) =
            self.workdir.as_ref().zip(params.get_mut("cwd"))
        {
            let own = PathBuf::from(std::mem::replace(cwd, workdir.to_string_lossy().into()));
            if !self.editors_folders.contains(&own) {
                self.editors_folders.push(own);
            }
        }
        for block in params.get_mut("prompt").and_then(Value::as_array_mut).into_iter().flatten() {
            let pointer = if block.get("resource").is_some() { "/resource/uri" } else { "/uri" };
            if let Some(Value::String(uri)) = block.pointer_mut(pointer)
                && let Some(moved) = self.on_host(uri)
            {
                *uri = moved.into();
            }
        }
        Some(())
    }

    /// A file in the editor's folder means the same file in the host's.
    fn on_host(&self, uri: &str) -> Option<Url> {
        let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
        let path = url.to_file_path().ok()?;
        let inside: &Path =
            self.editors_folders.iter().find_map(|own| path.strip_prefix(own).ok())?;
        let mut moved = Url::from_file_path(self.workdir.as_ref()?.join(inside)).ok()?;
        moved.set_fragment(url.fragment());
        Some(moved)
    }
}
