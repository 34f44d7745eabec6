use std::sync::Arc;

pub fn tools() -> Vec<Arc<dyn super::Tool>> {
    Vec::new()
}

/// What an `@` mention of a resolved path puts in the prompt: a file's text or media, or a
/// folder's listing. The caller has checked that the policy lets it be read.
pub async fn attach(
    path: &std::path::Path,
    _context: &super::Context,
) -> anyhow::Result<Vec<crate::model::Part>> {
    Ok(vec![crate::model::Part::Text(std::fs::read_to_string(path)?)])
}

/// The workspace's paths and the `others` that best match an unfinished `@` mention.
pub async fn find_mentions(
    _query: &str,
    _others: Vec<String>,
    _context: &super::Context,
) -> Vec<String> {
    Vec::new()
}
