//! `find`: the files and folders whose names match a glob.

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
use crate::workspace::files::Glob;
use crate::workspace::files::walk::Entry;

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
        let Self { pattern, path } = self;
        Ok(Box::new(FindCall { target: Target::new(path.as_deref(), context)?, pattern }))
    }
}

struct FindCall {
    target: Target,
    pattern: String,
}

#[async_trait]
impl Call for FindCall {
    fn card(&self) -> Card {
        let pattern = code_span(&one_line(&self.pattern, 60));
        Card::new(Kind::Search, format!("Find {pattern}{}", self.target.title_suffix()))
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::Read(self.target.path.clone())]
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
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
        let paths = listing::collect(&self.target, advice, context, move |tree, enough| {
            let note = |entry: &Entry, paths: &mut String| {
                if glob.picks(tree, entry) {
                    tree.add_path(entry, paths);
                }
            };
            tree.gather(enough, || note)
        });
        Ok(Output::text(paths.await?))
    }
}
