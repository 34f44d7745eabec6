//! Tool names that every provider accepts. Each depends on its own server and tool alone, so it
//! stays the same whatever else is configured, and rules that name it keep their meaning.

use crate::base::files::digest;

const MAX_NAME: usize = 64;
const MAX_SERVER: usize = 24;
const HASH_DIGITS: usize = 8;

/// The name that the model sees, in the form `mcp__server__tool`.
pub fn tool_name(server: &str, tool: &str) -> String {
    // No underscore in the server's part may be taken for the separator.
    let plain_server = portable(server).replace("__", "--");
    let prefix =
        format!("mcp__{}__", shortened(server, plain_server.trim_matches('_'), MAX_SERVER));
    let tool = shortened(tool, &portable(tool), MAX_NAME - prefix.len());
    prefix + &tool
}

/// A server's or prompt's name as one word of a command or mention.
pub fn word(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || c.is_control() || c == ':', "-")
}

fn portable(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// A name that had to change ends in a hash of the original, which keeps it apart from others.
fn shortened(original: &str, plain: &str, length: usize) -> String {
    if plain == original && plain.len() <= length {
        return plain.into();
    }
    let hash = digest(original.as_bytes());
    format!("{plain:.kept$}-{hash:.HASH_DIGITS$}", kept = length - HASH_DIGITS - 1)
}
