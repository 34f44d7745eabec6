//! Tools that the client declares and runs, as a program on the SDK does.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Peer;
use crate::base::text;
use crate::engine::Invalid;
use crate::journal::{Card, Kind};
use crate::model::ToolSpec;
use crate::policy::Access;
use crate::protocol::ClientTool;
use crate::protocol::messages::CallTool;
use crate::tool_registry;
use crate::tools::{Call, Context, Output, Tool, plain_call};

pub fn served_by(peer: &Arc<Peer>, declared: &[ClientTool]) -> Result<Vec<Arc<dyn Tool>>> {
    let mut served: Vec<Arc<dyn Tool>> = Vec::new();
    for tool in declared {
        let name = &tool.name;
        let is_portable = (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure!(
            is_portable,
            Invalid(format!(
                "the tool name {name:?} must be 1 to 64 letters, digits and underscores"
            ))
        );
        let is_taken = tool_registry::get(name).is_some()
            || name.starts_with("mcp__")
            || served.iter().any(|it| it.name() == name);
        ensure!(
            !is_taken,
            Invalid(format!("there is already a tool named {name:?}; choose another name"))
        );
        served.push(Arc::new(ServedTool { tool: tool.clone(), peer: peer.clone() }));
    }
    Ok(served)
}

struct ServedTool {
    tool: ClientTool,
    peer: Arc<Peer>,
}

impl Tool for ServedTool {
    fn name(&self) -> &str {
        &self.tool.name
    }

    fn spec(&self) -> ToolSpec {
        let ClientTool { name, description, parameters } = self.tool.clone();
        ToolSpec { name, description, parameters }
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        let (name, peer) = (self.tool.name.clone(), self.peer.clone());
        let card = Card::new(Kind::Other, text::code_span(&name));
        Ok(plain_call(card, Access::External, async move |_| {
            let output = peer.request(CallTool { name, arguments }).await?;
            Ok(Output { failed: output.failed, ..Output::text(output.text) })
        }))
    }
}
