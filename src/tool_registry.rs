//! Every tool of kit's own, with the names that other agents' files and models have for it.
//! Calls, rules, hooks, agent files and MCP settings all look a name up here.

use crate::base::text;

pub const READ: &str = "read";
pub const WRITE: &str = "write";
pub const EDIT: &str = "edit";
pub const GREP: &str = "grep";
pub const FIND: &str = "find";
pub const LS: &str = "ls";
pub const SHELL: &str = "shell";
pub const JOB: &str = "job";
pub const FETCH: &str = "fetch";
pub const UPDATE_PLAN: &str = "update_plan";
pub const SUBAGENT: &str = "subagent";
pub const ACTIVATE_SKILL: &str = "activate_skill";
pub const SEARCH_TOOLS: &str = "search_tools";
pub const CALL_TOOL: &str = "call_tool";

pub struct Registered {
    pub name: &'static str,
    /// The commonest comes first.
    aliases: &'static [&'static str],
    /// The `builtin` entry of `mcpServers` that selects it, if any does.
    pub server: Option<&'static str>,
    /// Its other names in that entry's lists of tools.
    pub names_in_server: &'static [&'static str],
}

pub const TOOLS: [Registered; 14] = [
    tool(READ, &["Read"]).in_server("fs", &["read_file", "read_multiple_files"]),
    tool(WRITE, &["Write"]).in_server("fs", &["write_file"]),
    tool(EDIT, &["Edit", "MultiEdit"]).in_server("fs", &["edit_file", "modify_file"]),
    tool(GREP, &["Grep"]).in_server("fs", &["search_within_files"]),
    tool(FIND, &["Glob"]).in_server("fs", &["search_files"]),
    tool(LS, &["LS"]).in_server("fs", &["list_directory", "tree"]),
    tool(SHELL, &["Bash"]).in_server("bash", &["bash", "run_shell_cmd"]),
    tool(JOB, &["BashOutput"]).in_server("bash", &["shell", "bash", "run_shell_cmd"]),
    tool(UPDATE_PLAN, &["TodoWrite", "todo"]).in_server("todo", &["todowrite"]),
    tool(FETCH, &["WebFetch"])
        .in_server("http", &["fetch_summarize", "fetch_extract", "fetch_filtered_json"]),
    tool(SUBAGENT, &["Task", "Agent"]),
    tool(ACTIVATE_SKILL, &["Skill"]),
    tool(SEARCH_TOOLS, &[]),
    tool(CALL_TOOL, &[]),
];

const fn tool(name: &'static str, aliases: &'static [&'static str]) -> Registered {
    Registered { name, aliases, server: None, names_in_server: &[] }
}

impl Registered {
    const fn in_server(self, server: &'static str, names: &'static [&'static str]) -> Self {
        Self { server: Some(server), names_in_server: names, ..self }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.aliases.iter().copied().chain([self.name])
    }
}

/// The tool of exactly this name.
pub fn get(name: &str) -> Option<&'static Registered> {
    TOOLS.iter().find(|tool| tool.name == name)
}

/// The tool that a name or an alias means, in any letter case.
pub fn find(name: &str) -> Option<&'static Registered> {
    TOOLS.iter().find(|tool| tool.names().any(|known| known.eq_ignore_ascii_case(name)))
}

/// kit's name for the tool that `name` means. Any other name stays as it is.
pub fn canonical(name: &str) -> &str {
    find(name).map_or(name, |tool| tool.name)
}

/// Every name and alias.
pub fn all_names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().flat_map(Registered::names)
}

/// The name that this looks like a typo of. With another initial it is another word, as `ask` is.
pub fn misspelt(name: &str) -> Option<&'static str> {
    let initial = |name: &str| name.chars().next().map(|c| c.to_ascii_lowercase());
    let candidates = all_names().filter(|known| initial(known) == initial(name));
    text::nearest(name, candidates).filter(|_| find(name).is_none())
}

/// Whether a rule or a matcher would take this for one of kit's tools, or an MCP server's.
pub fn is_taken(name: &str) -> bool {
    find(name).is_some() || name.contains("__")
}

/// Every name for a tool, the one that existing hook scripts expect first.
pub fn spellings(name: &str) -> Vec<String> {
    let aliases = get(name).map_or(&[][..], |tool| tool.aliases).iter();
    let lower_case = aliases.clone().map(|alias| alias.to_lowercase());
    aliases.map(ToString::to_string).chain([name.into()]).chain(lower_case).collect()
}
