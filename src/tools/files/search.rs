//! `grep`, `find` and `ls`. Each walks a tree off the main thread, and cuts its lines to fit a result.

use std::io;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{NOTE_BYTES, Target};
use crate::base::text::{code_span, count, head, one_line};
use crate::journal::{Card, Kind};
use crate::tool_registry;
use crate::tools::built_in::plain_call;
use crate::tools::{BuiltIn, Call, Context, Output};
use crate::workspace::files::search::{Pattern, grep};
use crate::workspace::files::walk::{Tree, on_one_line};
use crate::workspace::files::{Glob, offload};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Grep {
    #[serde(alias = "query", alias = "regex")]
    pattern: String,
    #[serde(alias = "file_path", alias = "directory", alias = "dir")]
    path: Option<String>,
    #[serde(alias = "include")]
    glob: Option<String>,
    // Not advertised, since `(?i)` does the same, but models know it from other tools.
    #[serde(default, alias = "ignoreCase", alias = "case_insensitive", alias = "-i")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    ignore_case: bool,
}

impl BuiltIn for Grep {
    const NAME: &str = tool_registry::GREP;
    const DESCRIPTION: &str =
        "Search file contents by regex; (?i) ignores case. glob picks files, e.g. *.py";
    const IS_PARALLEL: bool = true;

    fn call(self, context: &Context) -> Result<Box<dyn Call>> {
        let Self { pattern, path, glob, ignore_case } = self;
        let target = Target::new(path.as_deref(), context)?;
        let card = search_card("Search for", &pattern, &target);
        Ok(plain_call(card, target.read_access(), async move |context| {
            let (pattern, glob) = offload(move || {
                let glob = glob.filter(|glob| !glob.is_empty()).map(|glob| Glob::new(&glob, false));
                Ok((Pattern::new(&pattern, ignore_case)?, glob.transpose()?))
            })
            .await?;
            let remark = if pattern.is_literal {
                "\n[The pattern is not a valid regex, so it was taken as plain text.]"
            } else {
                ""
            };
            let advice = Advice {
                none: "No matches. Ignored and binary files were not searched.",
                too_many: "For the rest, narrow the pattern, path or glob.",
            };
            let lines = collect(&target, advice, &context, move |tree, enough| {
                grep(tree, &pattern, glob.as_ref(), enough)
            });
            Ok(Output::text(lines.await? + remark))
        }))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Find {
    #[serde(alias = "glob", alias = "name", alias = "query")]
    pattern: String,
    #[serde(alias = "directory", alias = "dir")]
    path: Option<String>,
}

impl BuiltIn for Find {
    const NAME: &str = tool_registry::FIND;
    const DESCRIPTION: &str = "Find files by name glob at any depth, e.g. *.py";
    const IS_PARALLEL: bool = true;

    fn call(self, context: &Context) -> Result<Box<dyn Call>> {
        let target = Target::new(self.path.as_deref(), context)?;
        let card = search_card("Find", &self.pattern, &target);
        Ok(plain_call(card, target.read_access(), async move |context| {
            // A plain word matches any name that contains it.
            let glob = if self.pattern.contains(['*', '?', '[', '{', '/', '!']) {
                Glob::new(&self.pattern, false)?
            } else {
                Glob::new(&format!("*{}*", self.pattern), true)?
            };
            let advice = Advice {
                none: "Nothing found. Ignored files were left out.",
                too_many: "For the rest, narrow the pattern or path.",
            };
            let paths = collect(&target, advice, &context, move |tree, enough| {
                tree.paths(enough, |entry| glob.picks(tree, entry))
            });
            Ok(Output::text(paths.await?))
        }))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Ls {
    #[serde(alias = "file_path", alias = "directory", alias = "dir")]
    path: Option<String>,
}

impl BuiltIn for Ls {
    const NAME: &str = tool_registry::LS;
    const DESCRIPTION: &str = "List a folder.";
    const IS_PARALLEL: bool = true;

    fn call(self, context: &Context) -> Result<Box<dyn Call>> {
        let target = Target::new(self.path.as_deref(), context)?;
        let card = Card::new(Kind::Read, format!("List {}", code_span(&target.name)));
        Ok(plain_call(card, target.read_access(), async move |context| {
            ensure!(!target.path.is_file(), "{} is a file. Use read.", target.name);
            list(&target, &context).await.map(Output::text)
        }))
    }
}

pub(super) async fn list(folder: &Target, context: &Context) -> Result<String> {
    let advice =
        Advice { none: "The folder is empty.", too_many: "For the rest, use find with a pattern." };
    let names = collect(folder, advice, context, |tree, _| {
        let (folder, mut names) = (tree.list_root()?, String::new());
        for entry in folder.entries {
            let is_folder = entry.kind.is_dir() || (entry.kind.is_symlink() && entry.path.is_dir());
            names += &on_one_line(entry.name());
            names += if is_folder { "/\n" } else { "\n" };
        }
        if folder.left_out > 0 {
            names += &format!("[{} ignored]\n", folder.left_out);
        }
        Ok(names)
    });
    names.await
}

fn search_card(verb: &str, pattern: &str, target: &Target) -> Card {
    let mut title = format!("{verb} {}", code_span(&one_line(pattern, 60)));
    if target.name != "." {
        title += &format!(" in {}", code_span(&target.name));
    }
    Card::new(Kind::Search, title)
}

/// What a result says when it has no lines, and when it has too many.
struct Advice {
    none: &'static str,
    too_many: &'static str,
}

/// The tree under `root`, without what the policy hides.
pub(super) fn tree(root: PathBuf, cancel: CancellationToken, context: &Context) -> Tree {
    let policy = context.policy.clone();
    context.files.tree(root, move |path| policy.hides(path), cancel)
}

/// Runs `find` on a blocking thread, and cuts its lines to fit a result. It is told how many bytes
/// are enough, and stops early if this future is dropped.
async fn collect(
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
        ensure!(!tree.cancel.is_cancelled(), "cancelled");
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
