//! Which servers a session has.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::names;
use crate::config::{self, Config, McpEntry, McpProtocol, McpServer, McpTransport};
use crate::protocol::acp;

pub const PROJECT_FILE: &str = ".mcp.json";

/// A server that the client names when it opens a session.
pub type ClientServer = acp::McpServer;

/// Every entry, by name. Of two with one name, kit's config wins over `.mcp.json`, and the client
/// over both. A `builtin` entry takes tools away, so nothing hides one.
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
    let mut taken = HashSet::new();
    entries.retain(|entry| entry.is_builtin() || taken.insert(entry.name.clone()));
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
