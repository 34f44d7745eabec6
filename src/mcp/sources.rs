//! Which servers a session has, and which core tools its `builtin` entries keep.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::names;
use crate::config::{self, Config, McpEntry, McpProtocol, McpServer, McpTransport};
use crate::protocol::acp;
use crate::tools::Host;
use crate::workspace::Workspace;
use crate::workspace::process::Processes;

pub const PROJECT_FILE: &str = ".mcp.json";

/// Each core tool, its built-in server, and its other names in that server's filters.
const BUILT_IN: [(&str, &str, &[&str]); 10] = [
    ("read", "fs", &["read_file", "read_multiple_files"]),
    ("write", "fs", &["write_file"]),
    ("edit", "fs", &["edit_file", "modify_file"]),
    ("grep", "fs", &["search_within_files"]),
    ("find", "fs", &["search_files"]),
    ("ls", "fs", &["list_directory", "tree"]),
    ("shell", "bash", &["bash", "run_shell_cmd"]),
    ("job", "bash", &["shell", "bash", "run_shell_cmd"]),
    ("update_plan", "todo", &["todowrite"]),
    ("fetch", "http", &["fetch_summarize", "fetch_extract", "fetch_filtered_json"]),
];

pub struct Sources<'a> {
    pub config: &'a Config,
    /// The root of a trusted project, for its `.mcp.json`.
    pub trusted_project: Option<&'a Path>,
    pub from_client: &'a [acp::McpServer],
    pub workspace: Arc<Workspace>,
    pub processes: Arc<Processes>,
    pub host: Arc<dyn Host>,
    /// Tells the user of a server or tool that failed.
    pub warn: Arc<dyn Fn(String) + Send + Sync>,
    /// Called when the servers' prompts have changed.
    pub commands_changed: Arc<dyn Fn() + Send + Sync>,
}

/// Every entry, by name. Of two with one name, kit's config wins over `.mcp.json`, and the client
/// over both.
pub fn entries(
    config: &Config,
    trusted_project: Option<&Path>,
    from_client: &[acp::McpServer],
    warn: &dyn Fn(String),
) -> Vec<McpEntry> {
    let mut entries: Vec<_> = from_client.iter().map(client_entry).collect();
    entries.extend(config.mcp_servers());
    if let Some(root) = trusted_project.filter(|_| !config.settings.bare) {
        match config::read_mcp_json(&root.join(PROJECT_FILE), &config.env) {
            Ok(shared) => entries.extend(shared),
            Err(error) => warn(format!("{error:#}")),
        }
    }
    for entry in &mut entries {
        entry.name = names::word(&entry.name);
        entry.warnings.drain(..).for_each(warn);
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries.dedup_by(|a, b| a.name == b.name);
    entries
}

fn client_entry(server: &acp::McpServer) -> McpEntry {
    let (name, transport) = match server {
        acp::McpServer::Stdio(local) => {
            let program = local.command.display().to_string();
            let argv = std::iter::once(program).chain(local.args.iter().cloned()).collect();
            let env = local.env.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
            (local.name.as_str(), Ok(McpTransport::Stdio { argv, env, cwd: None }))
        }
        acp::McpServer::Http(it) => (&*it.name, remote(&it.url, &it.headers, McpProtocol::Http)),
        acp::McpServer::Sse(it) => (&*it.name, remote(&it.url, &it.headers, McpProtocol::Sse)),
        _ => ("unknown", Err(anyhow!("kit does not know its transport"))),
    };
    let server = transport.map(|transport| McpServer {
        transport,
        allowed_tools: None,
        excluded_tools: Vec::new(),
        timeout: None,
        oauth: Default::default(),
    });
    McpEntry { name: name.into(), source: "the client".into(), server, warnings: Vec::new() }
}

fn remote(url: &str, headers: &[acp::HttpHeader], protocol: McpProtocol) -> Result<McpTransport> {
    let url = url::Url::parse(url).context("its address is not a URL")?;
    ensure!(matches!(url.scheme(), "http" | "https"), "its address must start with http(s)://");
    let headers = headers.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
    Ok(McpTransport::Remote { url, headers, protocol: Some(protocol) })
}

/// The core tools that a `builtin` entry selects.
pub fn selected_tools(entry: &McpServer) -> impl Iterator<Item = &'static str> {
    BUILT_IN.into_iter().filter_map(|(tool, server, aliases)| {
        let is_named =
            |names: &Vec<String>| names.iter().any(|it| it == tool || aliases.contains(&&**it));
        let is_selected = matches!(&entry.transport, McpTransport::Builtin { name, .. } if name == server)
            && entry.allowed_tools.as_ref().is_none_or(is_named)
            && !is_named(&entry.excluded_tools);
        is_selected.then_some(tool)
    })
}

/// Whether `builtin` entries have a say over this core tool.
pub fn is_selectable(tool: &str) -> bool {
    BUILT_IN.iter().any(|(name, ..)| *name == tool)
}
