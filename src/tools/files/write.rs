//! `write`: a new file, or new content for one that the model has seen.

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Target, apply};
use crate::base::text::count;
use crate::journal::{Card, Content, Kind};
use crate::model::ToolSpec;
use crate::policy::Access;
use crate::tools::{self, Call, Context, Output, Tool};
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
        let Arguments { path, content } = tools::parse(arguments)?;
        ensure!(!path.ends_with('/'), "{path} names a folder. Give the path of a file.");
        Ok(Box::new(Writing { target: Target::new(Some(&path), context)?, content, change: None }))
    }
}

struct Writing {
    target: Target,
    content: String,
    /// What the preview showed.
    change: Option<Change>,
}

#[async_trait]
impl Call for Writing {
    fn card(&self) -> Card {
        self.target.card(Kind::Edit, "Write", None)
    }

    fn access(&self) -> Access {
        Access::Edit(self.target.path.clone())
    }

    async fn preview(&mut self, context: &Context) -> Result<Vec<Content>> {
        let change = self.plan(context).await?;
        Ok(vec![self.change.insert(change).diff.clone()])
    }

    async fn run(mut self: Box<Self>, context: &Context) -> Result<Output> {
        let change = match self.change.take() {
            Some(change) => change,
            None => self.plan(context).await?,
        };
        let name = &self.target.name;
        if change.is_empty() {
            return Ok(Output::text(format!("{name} already has this content.")));
        }
        let verb = if change.old().is_some() { "Replaced" } else { "Created" };
        let lines = count(self.content.lines().count(), "line");
        apply(change, format!("{verb} {name} ({lines})."), context).await
    }
}

impl Writing {
    async fn plan(&self, context: &Context) -> Result<Change> {
        let Target { path, name, .. } = &self.target;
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
