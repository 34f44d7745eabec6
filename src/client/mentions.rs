//! `@` mentions become links, which the server reads under its policy.

use std::path::Path;

use url::Url;

use crate::base::{Environment, text};
use crate::protocol::messages::Attachment;
use crate::protocol::{self, acp};

/// A link to what follows an `@`: a path, or `mcp:server:uri`. If it is not `required`, the
/// server passes over one that names nothing, as `@override` in prose does.
pub fn link(mention: &str, cwd: &Path, env: &Environment, required: bool) -> acp::ContentBlock {
    let file = Url::from_file_path(env.absolute(mention, cwd))
        .ok()
        .filter(|_| !mention.starts_with("mcp:"));
    let uri = file.map_or_else(|| mention.to_owned(), String::from);
    let link =
        acp::ResourceLink::new(mention, uri).meta(protocol::to_meta(&Attachment { required }));
    acp::ContentBlock::ResourceLink(link)
}

/// The text, followed by a link for each mention in it.
pub fn prompt(typed: &str, cwd: &Path, env: &Environment) -> Vec<acp::ContentBlock> {
    let links = text::mentions(typed).map(|mention| link(mention, cwd, env, false));
    std::iter::once(typed.into()).chain(links).collect()
}
