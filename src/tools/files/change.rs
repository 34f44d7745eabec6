//! What `write` and `edit` share: a call that makes exactly the change that its preview showed.

use anyhow::Result;
use async_trait::async_trait;

use super::Target;
use crate::journal::{Card, Content, Event, Kind};
use crate::policy::Access;
use crate::tools::{Call, Context, Output};
use crate::workspace::files::{Change, Preview};

/// What the model asked for.
#[async_trait]
pub trait ChangeRequest: Send + Sync {
    fn verb(&self) -> &str;

    async fn plan(&self, target: &Target, context: &Context) -> Result<Change>;

    /// What the model is told once the change is made.
    fn summary(&self, name: &str, change: &Change) -> String;
}

struct ChangeCall {
    target: Target,
    request: Box<dyn ChangeRequest>,
    previewed: Option<Change>,
}

pub fn call(
    path: &str,
    request: Box<dyn ChangeRequest>,
    context: &Context,
) -> Result<Box<dyn Call>> {
    anyhow::ensure!(!path.ends_with('/'), "{path} names a folder. Give the path of a file.");
    Ok(Box::new(ChangeCall { target: Target::new(Some(path), context)?, request, previewed: None }))
}

#[async_trait]
impl Call for ChangeCall {
    fn card(&self) -> Card {
        let line = self.previewed.as_ref().map(|change| change.line);
        self.target.card(Kind::Edit, self.request.verb(), line)
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::Edit(self.target.path.clone())]
    }

    async fn preview(&mut self, context: &Context) -> Result<Vec<Content>> {
        let change = self.request.plan(&self.target, context).await?;
        let Preview { path, old, new } = self.previewed.insert(change).preview.clone();
        Ok(vec![Content::Diff { path, old, new }])
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        let Self { target, request, previewed } = *self;
        let change = match previewed {
            Some(change) => change,
            None => request.plan(&target, context).await?,
        };
        if change.is_empty() {
            return Ok(Output::text(format!("{} already has this content.", target.name)));
        }
        let mut summary = request.summary(&target.name, &change);
        let record = |change| context.host.record(Event::FileChange(change));
        if let Some(remark) = context.files.apply(change, record).await? {
            summary.extend([" ", remark]);
        }
        // The diff stays on the card.
        Ok(Output::text(summary).showing(Vec::new()))
    }
}
