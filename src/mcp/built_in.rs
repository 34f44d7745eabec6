//! Which core tools the `builtin` entries keep.

use crate::config::{McpServer, same_name};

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

/// The core tools that an entry for the built-in server `group` selects.
pub fn selected_tools(group: &str, entry: &McpServer) -> Vec<&'static str> {
    let selected = BUILT_IN.into_iter().filter(|(tool, server, others)| {
        let is_named = |names: &Vec<String>| names.iter().any(|name| means(name, tool, others));
        *server == group
            && entry.allowed_tools.as_ref().is_none_or(is_named)
            && !is_named(&entry.excluded_tools)
    });
    selected.map(|(tool, ..)| tool).collect()
}

/// Whether the built-in server `group` has a tool that goes by `name`.
pub fn has_tool(group: &str, name: &str) -> bool {
    BUILT_IN.iter().any(|(tool, server, others)| *server == group && means(name, tool, others))
}

/// Whether `builtin` entries have a say over this core tool.
pub fn is_selectable(tool: &str) -> bool {
    BUILT_IN.iter().any(|(name, ..)| *name == tool)
}

fn means(name: &str, tool: &str, others: &[&str]) -> bool {
    others.iter().chain([&tool]).any(|known| same_name(known, name))
}
