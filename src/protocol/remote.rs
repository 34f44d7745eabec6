//! What does not cross from a client's machine to a host on another.
//!
//! Both ends apply these filters: the client so that nothing leaks to the host, and the host
//! because it cannot trust the client to have done so.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{Launch, META_KEY, acp};

/// The flags that name the client's own files and keys.
const LOCAL_FLAGS: [&str; 3] = ["config", "theme", "provider-api-key"];

/// Removes the client's files, terminals and sign-ins, which only a local agent can use.
pub fn filter_capabilities(offered: &mut acp::ClientCapabilities) {
    offered.fs = Default::default();
    offered.terminal = false;
    offered.auth = Default::default();
    if let Some(meta) = &mut offered.meta {
        meta.remove("terminal-auth");
    }
}

/// Removes the stdio servers, whose commands and variables are meant for the client's machine.
pub fn filter_mcp_servers(servers: &mut Vec<acp::McpServer>) {
    servers.retain(|server| !matches!(server, acp::McpServer::Stdio(_)));
}

/// Keeps only the flags that make sense on the host. The environment never crosses.
pub fn filter_launch(launch: &Launch) -> Launch {
    let mut flags = launch.flags.clone();
    flags.retain(|name, _| !LOCAL_FLAGS.contains(&name.as_str()));
    Launch { flags, ..Launch::default() }
}

/// Applies the filters above to an editor's raw frames, and maps its folders to the host's.
/// A part that does not parse cannot be filtered, and so is not passed on.
pub struct FrameFilter {
    /// The host's folder, which stands in for the editor's.
    workdir: Option<PathBuf>,
    editor_folders: Vec<PathBuf>,
}

impl FrameFilter {
    pub fn new(workdir: Option<PathBuf>) -> Self {
        Self { workdir, editor_folders: Vec::new() }
    }

    pub fn apply(&mut self, frame: &mut Value) {
        let Some(params) = frame.get_mut("params").and_then(Value::as_object_mut) else { return };
        params.remove("additionalDirectories");
        if let Some(raw) = params.get_mut("clientCapabilities") {
            let mut offered = Deserialize::deserialize(&*raw).unwrap_or_default();
            filter_capabilities(&mut offered);
            *raw = json!(offered);
        }
        if let Some(raw) = params.get_mut("mcpServers") {
            let listed = raw.as_array().into_iter().flatten();
            let mut servers = listed.flat_map(acp::McpServer::deserialize).collect();
            filter_mcp_servers(&mut servers);
            *raw = json!(servers);
        }
        if let Some(raw) = params.get_mut("_meta").and_then(|meta| meta.get_mut(META_KEY)) {
            let launch = json!(filter_launch(&Launch::deserialize(&*raw).unwrap_or_default()));
            // Other fields, such as a replay position, share this object with the launch's.
            for (name, value) in raw.as_object_mut().into_iter().flatten() {
                if let Some(filtered) = launch.get(name) {
                    *value = filtered.clone();
                }
            }
        }
        if let (Some(workdir), Some(Value::String(cwd))) = (&self.workdir, params.get_mut("cwd")) {
            let folder = PathBuf::from(std::mem::replace(cwd, workdir.to_string_lossy().into()));
            if !self.editor_folders.contains(&folder) {
                self.editor_folders.push(folder);
            }
        }
        for block in params.get_mut("prompt").and_then(Value::as_array_mut).into_iter().flatten() {
            let pointer = if block.get("resource").is_some() { "/resource/uri" } else { "/uri" };
            if let Some(Value::String(uri)) = block.pointer_mut(pointer)
                && let Some(mapped) = self.uri_on_host(uri)
            {
                *uri = mapped.into();
            }
        }
    }

    /// A file in the editor's folder means the same file in the host's.
    fn uri_on_host(&self, uri: &str) -> Option<Url> {
        let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
        let path = url.to_file_path().ok()?;
        let inside =
            self.editor_folders.iter().find_map(|folder| path.strip_prefix(folder).ok())?;
        let mut mapped = Url::from_file_path(self.workdir.as_ref()?.join(inside)).ok()?;
        mapped.set_fragment(url.fragment());
        Some(mapped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_the_editors_machine_is_left_in_a_frame() {
        let mut frame = json!({"params": {
            "cwd": "/private/project",
            "additionalDirectories": ["/private/other"],
            "mcpServers": [
                {"name": "stdio", "command": "/private/server", "args": [], "env": []},
                {"command": "/private/malformed"},
                {"type": "http", "name": "web", "url": "https://example.com", "headers": []},
            ],
            "_meta": {"kit": {
                "env": {"TOKEN": "private"},
                "dir": "/private",
                "flags": {"provider-api-key": "private", "approval": "plan"},
                "position": {"entry": 3, "streamed": 0},
            }},
        }});
        FrameFilter::new(Some("/srv".into())).apply(&mut frame);
        assert!(!frame.to_string().contains("private"), "{frame}");
        let params = &frame["params"];
        assert_eq!(params["mcpServers"][0]["name"], "web");
        assert_eq!(params["_meta"]["kit"]["flags"], json!({"approval": "plan"}));
        assert_eq!(params["_meta"]["kit"]["position"]["entry"], 3);
    }
}
