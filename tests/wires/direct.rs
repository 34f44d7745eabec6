//! A model asked without the agent, for histories and replies by the hundred.

use std::sync::Arc;

use async_trait::async_trait;
use kit::config::Config;
use kit::model::providers::Models;
use kit::model::{
    self, BlockContent, Failure, Message, Model, Part, ReplyListener, ReplyUpdate, ToolSpec,
};
use kit::protocol::Launch;
use tokio::runtime::{Builder, Runtime};

use crate::support::{Reply, Rig, Value, json};

pub struct Direct {
    pub rig: Rig,
    pub model: Model,
    pub tools: Vec<ToolSpec>,
    /// Of the last request.
    pub heard: Heard,
    runtime: Runtime,
}

#[derive(Default)]
pub struct Heard {
    pub text: String,
    pub notices: String,
}

impl Direct {
    pub fn new(wire: &str) -> Self {
        let rig = super::rig(wire).with_env("KIT_MAX_RETRIES", "0");
        let launch = Launch { env: rig.env.iter().cloned().collect(), ..Launch::default() };
        let models = Models::new(Arc::new(Config::load(&launch, None).unwrap()));
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let model = runtime.block_on(models.resolve(None, None, &|_| {})).unwrap();
        let tools = vec![tool("read", json!({"type": "object", "properties": {}}))];
        Self { rig, model, tools, heard: Heard::default(), runtime }
    }

    pub fn send(&mut self, messages: &[Message]) -> Result<model::Reply, Failure> {
        self.heard = Heard::default();
        let request =
            model::Request { system: "Be brief.", tools: &self.tools, messages, cache_key: "key" };
        self.runtime.block_on(self.model.complete(&request, &mut self.heard))
    }

    pub fn receive(&mut self, reply: Reply) -> Result<model::Reply, Failure> {
        self.rig.model.say([reply]);
        self.send(&[user("go")])
    }
}

pub fn tool(name: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: "A tool.".into(), parameters }
}

pub fn user(text: &str) -> Message {
    Message::User([Part::Text(text.into())].into())
}

#[async_trait]
impl ReplyListener for Heard {
    async fn on_update(&mut self, progress: ReplyUpdate) -> anyhow::Result<()> {
        match progress {
            ReplyUpdate::Chunk(BlockContent::Text(text)) => self.text += &text,
            ReplyUpdate::Chunk(_) => {}
            ReplyUpdate::Notice(text) | ReplyUpdate::Retrying { reason: text, .. } => {
                self.notices += &text
            }
        }
        Ok(())
    }
}
