//! A server's tool, as one of kit's.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::server::Server;
use super::{content, names};
use crate::base::text::{self, code_block, code_span};
use crate::journal::{Card, Content, Kind};
use crate::model::{ToolSpec, schema};
use crate::policy::Access;
use crate::tools::{Call, Context, Output, Tool};

const MAX_DESCRIPTION: usize = 4096;

pub struct Definition {
    /// The name that the server knows it by.
    pub original_name: String,
    pub spec: ToolSpec,
    /// Roughly how much declaring it adds to a request.
    pub bytes: usize,
    is_read_only: bool,
}

impl Definition {
    pub fn parse(server: &str, tool: Value) -> Result<Self> {
        let name = tool["name"].as_str().filter(|name| !name.is_empty());
        let name = name.context("it has no name")?;
        let mut descriptions = [&tool["description"], &tool["title"]].into_iter();
        let description = descriptions.find_map(|it| it.as_str().filter(|it| !it.is_empty()));
        let spec = ToolSpec {
            name: names::tool_name(server, name),
            description: text::elide(description.unwrap_or(name), MAX_DESCRIPTION).into(),
            parameters: schema::plain_object(&tool["inputSchema"])?,
        };
        Ok(Self {
            original_name: name.into(),
            bytes: serde_json::to_vec(&spec)?.len(),
            spec,
            is_read_only: tool["annotations"]["readOnlyHint"] == true,
        })
    }
}

#[derive(Clone)]
pub struct ServerTool {
    pub server: Arc<Server>,
    pub definition: Arc<Definition>,
}

impl Tool for ServerTool {
    fn name(&self) -> &str {
        &self.definition.spec.name
    }

    fn spec(&self) -> ToolSpec {
        self.definition.spec.clone()
    }

    /// The server's hint decides the order of calls, never whether they may run.
    fn is_parallel(&self) -> bool {
        self.definition.is_read_only
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        Ok(Box::new(ServerCall { tool: self.clone(), arguments }))
    }
}

struct ServerCall {
    tool: ServerTool,
    arguments: Value,
}

#[async_trait]
impl Call for ServerCall {
    fn card(&self) -> Card {
        let title = format!("{}: {}", self.tool.server.name, self.tool.definition.original_name);
        Card::new(Kind::Other, code_span(&text::one_line(&title, 120)))
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::External]
    }

    async fn preview(&mut self, _: &Context) -> Result<Vec<Content>> {
        if self.arguments == json!({}) {
            return Ok(Vec::new());
        }
        Ok(vec![Content::Markdown(code_block("json", &format!("{:#}", self.arguments)))])
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        let ServerTool { server, definition } = self.tool;
        let params = json!({"name": definition.original_name, "arguments": self.arguments});
        let mut result = server.request("tools/call", params, Some(context)).await?;
        let mut blocks = content::take_list(&mut result, "content");
        if !blocks.iter().any(|block| block["type"] == "text")
            && let Some(data) = result.get("structuredContent").filter(|data| !data.is_null())
        {
            blocks.push(content::text_block(data.to_string()));
        }
        let storage = &context.workspace.storage;
        let parts = content::to_parts(blocks, context.max_bytes, storage).await?;
        Ok(Output { parts, failed: result["isError"] == true, shown: None })
    }
}
