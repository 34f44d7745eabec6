//! `write`: a new file, or new content for one that the model has seen.

use anyhow::{Result, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Target;
use super::change::{self, ChangeRequest};
use crate::base::text::count;
use crate::tool_registry;
use crate::tools::{BuiltIn, Call, Context};
use crate::workspace::files::{Change, Text};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Write {
    #[serde(alias = "file_path", alias = "filePath", alias = "file", alias = "filename")]
    path: String,
    #[serde(alias = "contents", alias = "text", alias = "file_text")]
    content: String,
}

impl BuiltIn for Write {
    const NAME: &str = tool_registry::WRITE;
    const DESCRIPTION: &str = "Create a file, or replace all of one you have read.";

    fn call(self, context: &Context) -> Result<Box<dyn Call>> {
        change::call(&self.path.clone(), Box::new(self), context)
    }
}

#[async_trait]
impl ChangeRequest for Write {
    fn verb(&self) -> &str {
        "Write"
    }

    fn summary(&self, name: &str, change: &Change) -> String {
        let verb = if change.old().is_some() { "Replaced" } else { "Created" };
        format!("{verb} {name} ({}).", count(self.content.lines().count(), "line"))
    }

    async fn plan(&self, target: &Target, context: &Context) -> Result<Change> {
        let Target { path, name, .. } = target;
        let content = self.content.clone();
        // An existing file keeps its own line endings and byte-order mark.
        let rewrite = move |old: Option<&Text>| match old {
            Some(old) if !old.as_str().is_empty() => Ok(Text::new(content).as_str().into()),
            _ => Ok(content),
        };
        let change = context.files.plan(path, rewrite).await?;
        let overwritten = change.old().filter(|old| !old.as_str().is_empty() && !change.is_empty());
        match overwritten.map(|old| context.files.matches_seen(path, old)) {
            Some(None) => bail!("{name} already exists. Read it before you replace it."),
            Some(Some(false)) => bail!("{name} has changed since you read it. Read it again."),
            _ => Ok(change),
        }
    }
}
