//! What `grep`, `find` and `ls` share: a walk off the main thread, and lines that fit a result.

use std::io;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use tokio_util::sync::CancellationToken;

use super::{NOTE_BYTES, Target};
use crate::base::text::{count, head};
use crate::tools::Context;
use crate::workspace::files::offload;
use crate::workspace::files::walk::Tree;

/// What a result says when it has no lines, and when it has too many.
pub struct Advice {
    pub none: &'static str,
    pub too_many: &'static str,
}

/// The tree under `root`, without what the policy hides.
pub fn tree(root: PathBuf, cancel: CancellationToken, context: &Context) -> Tree {
    let policy = context.policy.clone();
    context.files.tree(root, move |path| policy.hides(path), cancel)
}

/// Runs `find` on a blocking thread, and cuts its lines to fit a result. It is told how many bytes
/// are enough, and stops early if this future is dropped.
pub async fn collect(
    target: &Target,
    advice: Advice,
    context: &Context,
    find: impl FnOnce(&Tree, usize) -> io::Result<String> + Send + 'static,
) -> Result<String> {
    if matches!(target.path.try_exists(), Ok(false)) {
        return Err(target.not_found(context));
    }
    let cancel = context.cancel.child_token();
    let _stop_when_dropped = cancel.clone().drop_guard();
    let tree = tree(target.path.clone(), cancel, context);
    // A search that fills the window is better narrowed than read.
    let room = context.max_bytes.saturating_sub(NOTE_BYTES) / 2;
    let work = move || {
        let lines = find(&tree, room)?;
        anyhow::ensure!(!tree.cancel.is_cancelled(), "cancelled");
        Ok(fit(lines, room, tree.unreadable(), advice))
    };
    offload(work).await.with_context(|| format!("Cannot read {}", target.name))
}

fn fit(mut lines: String, room: usize, unreadable: usize, advice: Advice) -> String {
    if lines.len() > room {
        let start = head(&lines, room);
        let whole_lines = start.rsplit_once('\n').map_or(start, |(whole, _)| whole);
        let shown = count(whole_lines.lines().count(), "line");
        return format!("{whole_lines}\n\n[Stopped after {shown}. {}]", advice.too_many);
    }
    if lines.is_empty() {
        lines.extend([advice.none, "\n"]);
    }
    if unreadable > 0 {
        lines += &format!("[{} could not be read.]\n", count(unreadable, "path"));
    }
    lines.pop();
    lines
}
