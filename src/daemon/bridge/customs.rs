//! Keeps what belongs to the editor's machine from a daemon on another.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use url::Url;

use crate::protocol::{self, acp};

pub struct Customs {
    /// The host's folder, which stands in for the editor's.
    workdir: Option<PathBuf>,
    editors_folders: Vec<PathBuf>,
}

impl Customs {
    pub fn new(workdir: Option<PathBuf>) -> Self {
        Self { workdir, editors_folders: Vec::new() }
    }

    /// `None` if the frame needs no change.
    pub(super) fn clear(&mut self, frame: &mut Value) -> Option<()> {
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
