//! `write`: a new file, or new content for one that the model has seen.

use anyhow::{Result, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Target;
use super::changing::{self, Request};
use crate::base::text::count;
use crate::model::ToolSpec;
use crate::tools::{self, Call, Context, Tool};
use crate::workspace::files::{Change, Text};

pub struct Write;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(alias = "file_path", alias = "filePath", alias = "file", alias = "filename")]
    path: String,
    #[serde(alias = "contents", alias = "text", alias = "file_text")]
    content: String,
}

impl Tool for Write {
    fn name(&self) -> &str {
        "write"
    }

    fn spec(&self) -> ToolSpec {
        tools::spec::<Arguments>(self.name(), "Create a file, or replace all of one you have read.")
    }

    fn call(&self, arguments: Value, context: &Context) -> Result<Box<dyn Call>> {
        let arguments: Arguments = tools::parse(arguments)?;
        changing::call(&arguments.path.clone(), Box::new(arguments), context)
    }
}

#[async_trait]
impl Request for Arguments {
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
        let at_stake = change.old().filter(|old| !old.as_str().is_empty() && !change.is_empty());
        match at_stake.map(|old| context.files.matches_seen(path, old)) {
            Some(None) => bail!("{name} already exists. Read it before you replace it."),
            Some(Some(false)) => bail!("{name} has changed since you read it. Read it again."),
            _ => Ok(change),
        }
    }
}
