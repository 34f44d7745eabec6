//! Which core tools the `builtin` entries keep.

use crate::config::{McpServer, same_name};
use crate::tool_registry::{self, Registered, TOOLS};

/// The core tools that an entry for the built-in server `group` selects.
pub fn selected_tools(group: &str, entry: &McpServer) -> Vec<&'static str> {
    let selected = tools_of(group).filter(|tool| {
        let is_named = |names: &Vec<String>| names.iter().any(|name| means(name, tool));
        entry.allowed_tools.as_ref().is_none_or(is_named) && !is_named(&entry.excluded_tools)
    });
    selected.map(|tool| tool.name).collect()
}

/// Whether the built-in server `group` has a tool that goes by `name`.
pub fn has_tool(group: &str, name: &str) -> bool {
    tools_of(group).any(|tool| means(name, tool))
}

/// Whether `builtin` entries have a say over this core tool.
pub fn is_selectable(tool: &str) -> bool {
    tool_registry::get(tool).is_some_and(|tool| tool.server.is_some())
}

fn tools_of(group: &str) -> impl Iterator<Item = &'static Registered> {
    TOOLS.iter().filter(move |tool| tool.server == Some(group))
}

fn means(name: &str, tool: &Registered) -> bool {
    tool.names_in_server.iter().chain([&tool.name]).any(|known| same_name(known, name))
}
