//! Setting up a [`Kit`].

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::FutureExt;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Decision, Handler, Kit, Permission};
use crate::base::Environment;
use crate::client::{Connection, RunTool, Start};
use crate::protocol::messages::ToolOutput;
use crate::protocol::{ClientTool, Launch};
use crate::server::Server;
use crate::tools;

/// The settings of a [`Kit`] that is yet to start.
#[must_use]
pub struct Builder {
    launch: Launch,
    tools: HashMap<String, Handler<Value, Result<String>>>,
    on_permission: Option<Handler<Permission, Decision>>,
}

impl Builder {
    pub(super) fn new() -> Self {
        let launch =
            Launch { env: Environment::of_this_process(), dir: ".".into(), ..Launch::default() };
        Self { launch, tools: HashMap::new(), on_permission: None }
    }

    /// The model, as provider/name.
    pub fn model(self, model: &str) -> Self {
        self.set("model", model)
    }

    /// Any setting, by its config key. It counts as a flag does.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.launch.flags.insert(key.into(), value.into());
        self
    }

    /// The folder to work in, in place of the current one.
    pub fn workdir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.launch.dir = folder.into();
        self
    }

    /// The whole environment to use, in place of this process's.
    pub fn environment(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.launch.env = variables.into_iter().collect();
        self
    }

    /// Gives the model a tool. The type of its arguments supplies the schema, and an error is
    /// passed to the model. Hooks and rules apply to it as to any other.
    pub fn tool<A, F>(
        mut self,
        name: &str,
        description: &str,
        run: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let spec = tools::spec::<A>(name, description);
        self.launch.tools.push(ClientTool {
            name: spec.name,
            description: spec.description,
            parameters: spec.parameters,
        });
        let handler = move |arguments| {
            let running = tools::parse(arguments).map(&run);
            async move { running?.await }.boxed()
        };
        self.tools.insert(name.into(), Arc::new(handler));
        self
    }

    /// Answers kit's questions, and makes `ask` the default mode. Without it the mode is `auto`,
    /// and a question is a refusal.
    pub fn on_permission<F>(
        mut self,
        decide: impl Fn(Permission) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        self.on_permission = Some(Arc::new(move |permission| decide(permission).boxed()));
        self
    }

    /// Opens a new session. It needs a tokio runtime.
    pub async fn start(self) -> Result<Kit> {
        let Self { mut launch, tools, on_permission } = self;
        launch.dir = launch
            .dir
            .canonicalize()
            .with_context(|| format!("cannot work in {}", launch.dir.display()))?;
        launch.unattended = on_permission.is_none();
        let server = Server::new(Launch { env: launch.env.clone(), ..Launch::default() });
        let (agent, inbox) =
            Connection::open_headless(server.connect(), Some(runner(tools))).await?;
        let session = agent.start(Start::New, &launch.dir, Some(&launch), false).await?.id;
        let cancel_target = Arc::new(Mutex::new((agent.clone(), session.clone())));
        Ok(Kit { agent, inbox, session, cancel_target, abandoned: None, launch, on_permission })
    }
}

fn runner(tools: HashMap<String, Handler<Value, Result<String>>>) -> RunTool {
    Box::new(move |call, responder| {
        let Some(running) = tools.get(&call.name).map(|tool| tool(call.arguments)) else { return };
        tokio::spawn(async move {
            let output = responder.cancellation().run_until_cancelled(running.map(Ok)).await?;
            let failed = output.is_err();
            let text = output.unwrap_or_else(|error| format!("{error:#}"));
            responder.respond(ToolOutput { text, failed })
        });
    })
}
