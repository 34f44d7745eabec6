//! `ls`: the names in one folder.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Target;
use super::listing::{self, Advice};
use crate::base::text::code_span;
use crate::journal::{Card, Kind};
use crate::policy::Access;
use crate::tool_registry;
use crate::tools::{BuiltIn, Call, Context, Output};
use crate::workspace::files::walk::on_one_line;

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
        Ok(Box::new(LsCall(Target::new(self.path.as_deref(), context)?)))
    }
}

struct LsCall(Target);

#[async_trait]
impl Call for LsCall {
    fn card(&self) -> Card {
        Card::new(Kind::Read, format!("List {}", code_span(&self.0.name)))
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::Read(self.0.path.clone())]
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        ensure!(!self.0.path.is_file(), "{} is a file. Use read.", self.0.name);
        list(&self.0, context).await.map(Output::text)
    }
}

pub(super) async fn list(folder: &Target, context: &Context) -> Result<String> {
    let advice =
        Advice { none: "The folder is empty.", too_many: "For the rest, use find with a pattern." };
    let names = listing::collect(folder, advice, context, |tree, _| {
        let mut names = String::new();
        let left_out = tree.list(|entry| {
            let is_folder = entry.kind.is_dir() || (entry.kind.is_symlink() && entry.path.is_dir());
            names += &on_one_line(entry.name.as_ref());
            names += if is_folder { "/\n" } else { "\n" };
        })?;
        if left_out > 0 {
            names += &format!("[{left_out} ignored]\n");
        }
        Ok(names)
    });
    names.await
}
