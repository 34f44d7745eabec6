//! What `/servers` and `kit mcp list` show.

use super::Mcp;
use super::server::Phase;
use crate::base::text::{self, code_span, count};

/// The state of one configured server.
pub struct Report {
    pub name: String,
    /// A few words, or the cause of the failure.
    pub state: Result<String, String>,
    pub tools: Vec<String>,
}

impl Mcp {
    /// Each server's state and tools, as Markdown.
    pub fn describe(&self) -> String {
        let describe = |Report { name, state, tools }| {
            let state = state.unwrap_or_else(|cause| format!("failed: {cause}"));
            let tools: Vec<_> = tools.iter().map(|tool| code_span(tool)).collect();
            format!("{}: {state}\n\n{}", code_span(&name), tools.join(", ")).trim_end().to_owned()
        };
        match self.reports().into_iter().map(describe).collect::<Vec<_>>().join("\n\n") {
            none if none.is_empty() => "No MCP servers. Add one with `kit mcp add`.".into(),
            servers => text::printable(&servers).into(),
        }
    }

    pub fn reports(&self) -> Vec<Report> {
        let servers = self.servers.iter().map(|server| {
            let status = server.status();
            let (tools, prompts) = (status.tools.len(), status.prompts.len());
            let state = match &status.phase {
                Phase::Busy => Ok("connecting".into()),
                Phase::Ready(_) => {
                    Ok(format!("connected, {}, {}", count(tools, "tool"), count(prompts, "prompt")))
                }
                Phase::Failed(cause) => Err(cause.clone()),
            };
            let tools = status.tools.iter().map(|tool| tool.spec.name.clone()).collect();
            Report { name: server.name.clone(), state, tools }
        });
        let built_in = self.built_in.iter().map(|(name, tools)| Report {
            name: name.clone(),
            state: Ok("built in".into()),
            tools: tools.iter().map(|tool| tool.to_string()).collect(),
        });
        let broken = self.broken.iter().cloned();
        let broken = broken.map(|(name, cause)| Report { name, state: Err(cause), tools: vec![] });
        servers.chain(built_in).chain(broken).collect()
    }
}
