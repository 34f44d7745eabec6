//! A model asked without the agent, for histories and replies by the hundred.

mod dialects;
mod histories;

use std::sync::Arc;

use async_trait::async_trait;
use conformance::{Reply, ScriptedModel};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::config::Config;
use crate::model::providers::Models;
use crate::model::{
    self, BlockContent, Failure, Message, Model, Part, ReplyListener, ReplyUpdate, ToolSpec,
};
use crate::protocol::Launch;

struct Direct {
    server: ScriptedModel,
    model: Model,
    tools: Vec<ToolSpec>,
    /// Of the last request.
    heard: Heard,
    runtime: Runtime,
    _home: TempDir,
}

#[derive(Default)]
struct Heard {
    text: String,
    notices: String,
}

impl Direct {
    fn new(wire: &str) -> Self {
        let (server, home) = (ScriptedModel::start().unwrap(), TempDir::new().unwrap());
        let env = [
            ("HOME", home.path().to_str().unwrap()),
            ("KIT_PROVIDER_URL", &server.url()),
            ("KIT_PROVIDER_API_KEY", "sk-scripted-0123456789abcdef"),
            ("KIT_WIRE_API", wire),
            ("KIT_MAX_RETRIES", "0"),
        ];
        let launch = Launch { env: env.into_iter().collect(), ..Launch::default() };
        let models = Models::new(Arc::new(Config::load(&launch).unwrap()));
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let model = runtime.block_on(models.resolve(None, None, &|_| {})).unwrap();
        let tools = vec![tool("read", json!({"type": "object", "properties": {}}))];
        Self { server, model, tools, heard: Heard::default(), runtime, _home: home }
    }

    fn send(&mut self, messages: &[Message]) -> Result<model::Reply, Failure> {
        self.heard = Heard::default();
        let request =
            model::Request { system: "Be brief.", tools: &self.tools, messages, cache_key: "key" };
        self.runtime.block_on(self.model.complete(&request, &mut self.heard))
    }

    fn receive(&mut self, reply: Reply) -> Result<model::Reply, Failure> {
        self.server.say([reply]);
        self.send(&[user("go")])
    }
}

fn tool(name: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: "A tool.".into(), parameters }
}

fn user(text: &str) -> Message {
    Message::User([Part::Text(text.into())].into())
}

#[async_trait]
impl ReplyListener for Heard {
    async fn on_update(&mut self, update: ReplyUpdate) -> anyhow::Result<()> {
        match update {
            ReplyUpdate::Chunk(BlockContent::Text(text)) => self.text += &text,
            ReplyUpdate::Chunk(_) => {}
            ReplyUpdate::Notice(text) | ReplyUpdate::Retrying { reason: text, .. } => {
                self.notices += &text
            }
        }
        Ok(())
    }
}
