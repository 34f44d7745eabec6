//! The tools that one agent may use: kit's own, the client's, extensions' and MCP servers'.

use std::sync::{Arc, Weak};

use anyhow::{Result, anyhow};

use super::agent::Agent;
use super::extensions::ExtensionTool;
use super::gate::Gate;
use super::setup::Setup;
use super::subagents::SubagentTool;
use super::window::view::View;
use crate::journal::Entries;
use crate::model::ToolSpec;
use crate::tool_registry;
use crate::tools::{self, Tool};

pub struct ToolSet {
    built_in: Vec<Arc<dyn Tool>>,
    from_client: Vec<Arc<dyn Tool>>,
    from_extensions: Vec<Arc<dyn Tool>>,
    /// MCP servers' tools come and go, so they are looked up each time.
    setup: Arc<Setup>,
    /// The only names that the agent's profile allows, if it restricts them.
    allowed: Option<Vec<String>>,
}

impl ToolSet {
    /// What an extension's tool runs in its turn passes `gate`.
    pub fn new(agent: &Arc<Agent>, setup: &Arc<Setup>, gate: &Weak<Gate>) -> Self {
        let mut built_in = tools::built_in();
        built_in.retain(|tool| setup.mcp.keeps_built_in(tool.name()));
        if agent.subagent.is_none() {
            built_in.push(Arc::new(SubagentTool { parent: agent.clone(), setup: setup.clone() }));
        }
        built_in.extend(setup.custom.tools());
        Self {
            built_in,
            from_client: agent.project.params.client_tools.clone(),
            from_extensions: ExtensionTool::all(&setup.extensions, gate),
            setup: setup.clone(),
            allowed: agent.profile(setup).ok().flatten().and_then(|profile| profile.tools),
        }
    }

    /// The tool that a call means, by its name or else by an alias.
    pub fn find(&self, name: &str) -> Option<Arc<dyn Tool>> {
        let named = |name: &str| {
            let local = self.local().find(|tool| tool.name() == name).cloned();
            local.or_else(|| self.setup.mcp.tool(name))
        };
        let tool = named(name).or_else(|| named(tool_registry::find(name)?.name));
        tool.filter(|tool| self.is_allowed(tool.name()))
    }

    /// The tools to declare to a model with this context window.
    pub fn declared(&self, window: u64) -> Vec<ToolSpec> {
        let all = self.local().cloned().chain(self.setup.mcp.declared_tools(window));
        all.filter(|tool| self.is_allowed(tool.name())).map(|tool| tool.spec()).collect()
    }

    /// The client's and the extensions' tools, which can differ each time that a session opens.
    pub fn added(&self) -> Vec<ToolSpec> {
        self.from_client.iter().chain(&self.from_extensions).map(|tool| tool.spec()).collect()
    }

    /// Every tool that is not an MCP server's. A client's tool hides an extension's of its name.
    fn local(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        let is_free = |name: &str| self.from_client.iter().all(|tool| tool.name() != name);
        let from_extensions = self.from_extensions.iter().filter(move |it| is_free(it.name()));
        self.built_in.iter().chain(&self.from_client).chain(from_extensions)
    }

    fn is_allowed(&self, name: &str) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.iter().any(|it| it == name))
    }
}

/// The error for a call to a tool that does not exist. It lists those that the model was told of.
pub fn unknown_tool<T>(name: &str, entries: &Entries) -> Result<T> {
    let prefix = View::of(entries).prefix;
    let tools = prefix.iter().flat_map(|prefix| &prefix.tools);
    let names: Vec<_> = tools.map(|tool| tool.name.as_str()).collect();
    Err(anyhow!("There is no tool named {name:?}. The tools are: {}.", names.join(", ")))
}
