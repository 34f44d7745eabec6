//! `grep`: the lines that match a regular expression.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Target;
use super::listing::{self, Advice};
use crate::base::text::{code_span, one_line};
use crate::journal::{Card, Kind};
use crate::policy::Access;
use crate::tool_registry;
use crate::tools::{BuiltIn, Call, Context, Output};
use crate::workspace::files::search::{Pattern, grep};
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
        Ok(Box::new(GrepCall {
            target: Target::new(self.path.as_deref(), context)?,
            arguments: self,
        }))
    }
}

struct GrepCall {
    target: Target,
    arguments: Grep,
}

#[async_trait]
impl Call for GrepCall {
    fn card(&self) -> Card {
        let pattern = code_span(&one_line(&self.arguments.pattern, 60));
        Card::new(Kind::Search, format!("Search for {pattern}{}", self.target.title_suffix()))
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::Read(self.target.path.clone())]
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        let Grep { pattern, glob, ignore_case, .. } = self.arguments;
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
        let lines = listing::collect(&self.target, advice, context, move |tree, enough| {
            grep(tree, &pattern, glob.as_ref(), enough)
        });
        Ok(Output::text(lines.await? + remark))
    }
}
