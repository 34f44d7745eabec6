//! `@` mentions become links, which the server reads under its policy.

use std::path::Path;

use url::Url;

use crate::base::Environment;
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

/// The text, followed by a link for each `@word` or `@"quoted words"` in it.
pub fn prompt(text: &str, cwd: &Path, env: &Environment) -> Vec<acp::ContentBlock> {
    let starts_word = |before: &str| before.chars().next_back().is_none_or(char::is_whitespace);
    let mentions = text.match_indices('@').filter_map(|(at, _)| {
        let (before, from_sign) = text.split_at(at);
        let rest = from_sign.strip_prefix('@').filter(|_| starts_word(before))?;
        let mention = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?.0,
            None => rest
                .split(char::is_whitespace)
                .next()?
                .trim_end_matches(['.', ',', ';', ':', '?', '!', ')']),
        };
        (!mention.is_empty()).then(|| link(mention, cwd, env, false))
    });
    std::iter::once(text.into()).chain(mentions).collect()
}
