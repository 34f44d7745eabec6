//! The names that files written for other agents have for kit's tools.

use crate::base::text;

/// Each tool with its other names, the commonest first.
const OTHER_NAMES: [(&str, &[&str]); 12] = [
    ("shell", &["Bash"]),
    ("read", &["Read"]),
    ("write", &["Write"]),
    ("edit", &["Edit", "MultiEdit"]),
    ("grep", &["Grep"]),
    ("find", &["Glob"]),
    ("ls", &["LS"]),
    ("fetch", &["WebFetch"]),
    ("job", &["BashOutput"]),
    ("subagent", &["Task", "Agent"]),
    ("update_plan", &["TodoWrite", "todo"]),
    ("activate_skill", &["Skill"]),
];

/// kit's name for the tool that `name` means, in either case.
pub fn ours(name: &str) -> &str {
    let means = |(ours, others): &&(&str, &[&str])| {
        others.iter().chain([ours]).any(|known| known.eq_ignore_ascii_case(name))
    };
    OTHER_NAMES.iter().find(means).map_or(name, |(ours, _)| ours)
}

pub fn is_known(name: &str) -> bool {
    OTHER_NAMES.iter().any(|(tool, _)| *tool == ours(name))
}

/// Every name of every tool of kit's.
pub fn all() -> impl Iterator<Item = &'static str> {
    OTHER_NAMES.iter().flat_map(|(ours, others)| others.iter().chain([ours]).copied())
}

/// The name that this looks like a slip for. With another initial it is another word, as `ask` is.
pub fn misspelt(name: &str) -> Option<&'static str> {
    let initial = |name: &str| name.chars().next().map(|c| c.to_ascii_lowercase());
    text::nearest(name, all().filter(|it| initial(it) == initial(name))).filter(|_| !is_known(name))
}

/// Whether a rule or a matcher would take this for one of kit's tools, or an MCP server's.
pub fn is_taken(name: &str) -> bool {
    is_known(name) || ["search_tools", "call_tool"].contains(&name) || name.contains("__")
}

/// Every name for one of kit's tools, the one that existing scripts expect first.
pub fn spellings(tool: &str) -> Vec<String> {
    let others = OTHER_NAMES.iter().filter(|(ours, _)| *ours == tool).flat_map(|(_, it)| *it);
    let lower_case = others.clone().map(|name| name.to_lowercase());
    others.map(|name| name.to_string()).chain([tool.into()]).chain(lower_case).collect()
}
