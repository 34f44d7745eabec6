//! `@` mentions: completing one, and what it puts in the prompt.

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{Target, read, search};
use crate::base::text::{code_block, code_span};
use crate::model::Part;
use crate::policy;
use crate::tools::Context;

/// What an `@` mention of a resolved path puts in the prompt: a file's text or media, or a
/// folder's listing. The caller has checked that the policy lets it be read.
pub async fn attach(path: &Path, context: &Context) -> Result<Vec<Part>> {
    let target = Target::resolved(path.into(), context);
    let heading = format!("Contents of {}:", code_span(&target.name));
    Ok(match read::content(&target, None, None, context).await? {
        Part::Text(text) => vec![Part::Text(format!("{heading}\n{}", code_block("", &text)))],
        media => vec![Part::Text(heading), media],
    })
}

/// The workspace's paths and the `others` that best match an unfinished `@` mention.
pub async fn find_mentions(query: &str, others: Vec<String>, context: &Context) -> Vec<String> {
    let (workspace, cwd) = (&context.workspace, context.files.real_cwd());
    let added = workspace.additional_directories.iter();
    let added = added.flat_map(|folder| policy::resolve(workspace, folder));
    let roots = std::iter::once(cwd.into()).chain(added.filter(|root| !root.starts_with(cwd)));
    // The next keystroke wants the same walk, so nothing cancels it.
    let trees = roots.map(|root| search::tree(root, CancellationToken::new(), context)).collect();
    context.files.complete(query.trim_start_matches("./"), trees, others).await
}
