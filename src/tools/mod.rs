//! The tools that a model can call. The gate in `engine` stands between a call and its running.

mod arguments;
mod built_in;
pub mod files;
mod overflow;
mod plan;
pub mod shell;
pub mod web;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;
pub use arguments::{canonical, parse, spec};
use async_trait::async_trait;
use built_in::BuiltIn;
pub use built_in::plain_call;
pub use overflow::fit;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::base::http::Network;
use crate::journal::{Card, Content, Event};
use crate::model::{Part, ToolSpec};
use crate::policy::{Access, Mode, Policy};
use crate::workspace::Workspace;
use crate::workspace::files::Files;
use crate::workspace::process::{Confinement, Processes};

/// The built-in tools, in the order that the model sees them.
pub fn built_in() -> Vec<Arc<dyn Tool>> {
    [files::tools(), shell::tools(), web::tools(), vec![plan::UpdatePlan::tool()]].concat()
}

pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    /// Called only when a session's prefix is made.
    fn spec(&self) -> ToolSpec;

    /// Whether its calls may run beside one another.
    fn is_parallel(&self) -> bool {
        false
    }

    /// The arguments as the schema spells them, so that whatever guards a call sees what will run.
    /// A tool that forgives other spellings overrides this with [`canonical`].
    fn normalize(&self, arguments: Value) -> Value {
        arguments
    }

    /// Parses the arguments, without reading or changing anything.
    fn call(&self, arguments: Value, context: &Context) -> Result<Box<dyn Call>>;
}

/// An error from any step is the call's result, so it tells the model how to recover.
#[async_trait]
pub trait Call: Send {
    fn card(&self) -> Card;

    /// All that the call would read, change or run. The strictest verdict on any of it holds.
    fn accesses(&self) -> Vec<Access>;

    /// What the call would do, such as its diff. Runs only if the policy does not refuse the call.
    async fn preview(&mut self, _context: &Context) -> Result<Vec<Content>> {
        Ok(Vec::new())
    }

    /// A cancel polls this future once more and then drops it.
    async fn run(self: Box<Self>, context: &Context) -> Result<Output>;
}

#[derive(Clone)]
pub struct Context {
    pub call_id: String,
    pub workspace: Arc<Workspace>,
    pub files: Arc<Files>,
    pub processes: Arc<Processes>,
    pub policy: Arc<Policy>,
    pub network: Network,
    pub mode: Mode,
    /// The policy's decision; set for `run`.
    pub confinement: Confinement,
    /// The most text that the result may hold. The gate cuts off any more.
    pub max_bytes: usize,
    pub cancel: CancellationToken,
    pub host: Arc<dyn Host>,
}

/// What a tool may ask of its session.
#[async_trait]
pub trait Host: Elicitor {
    /// Writes to the journal, and then shows the event.
    fn record(&self, event: Event) -> Result<()>;

    /// Shows how a call is getting on. Waits while a client lags.
    async fn progress(&self, call_id: &str, progress: Progress);

    /// Puts a question about some material to the utility model.
    async fn consult(&self, instruction: &str, material: Vec<Part>) -> Result<String>;
}

#[async_trait]
pub trait Elicitor: Send + Sync {
    /// Has the user fill in a form or visit an address.
    async fn elicit(&self, call_id: Option<&str>, request: Elicitation) -> Elicited;
}

#[derive(Clone, Debug)]
pub enum Progress {
    /// The editor's terminal of this id shows the call.
    Terminal(String),
    /// More of a local command's output, without escape codes.
    Output(String),
    /// The same, for output that the editor's terminal is about to show.
    InTerminal(String),
    /// A local command ended; there is no code if a signal ended it.
    Exited(Option<i32>),
    /// Replaces the card's content for now.
    Status(String),
}

#[derive(Clone, Debug)]
pub enum Elicitation {
    /// `schema` is a JSON Schema for a flat object, as in MCP and ACP.
    Form {
        message: String,
        schema: Value,
    },
    Url {
        message: String,
        url: String,
        id: String,
    },
}

#[derive(Clone, Debug)]
pub enum Elicited {
    Accepted(Value),
    Declined,
    /// Dismissed, or no client can show it.
    Cancelled,
}

#[derive(Debug, Default)]
pub struct Output {
    pub parts: Vec<Part>,
    pub failed: bool,
    /// The card's final content: `None` shows the text of `parts`, and an empty list leaves the
    /// card as it is.
    pub shown: Option<Vec<Content>>,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::Text(text.into())], ..Self::default() }
    }

    pub fn failure(text: impl Into<String>) -> Self {
        Self { failed: true, ..Self::text(text) }
    }

    pub fn showing(self, content: Vec<Content>) -> Self {
        Self { shown: Some(content), ..self }
    }
}
