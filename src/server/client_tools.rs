//! Tools that the client declares and runs, as a program on the SDK does.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::Value;

use super::Peer;
use super::methods::Invalid;
use crate::base::text;
use crate::journal::{Card, Kind};
use crate::model::ToolSpec;
use crate::policy::Access;
use crate::protocol::ClientTool;
use crate::protocol::messages::CallTool;
use crate::tools::{self, Call, Context, Output, Tool};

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
        let is_taken = name == "subagent"
            || tools::built_in().iter().chain(&served).any(|other| other.name() == name);
        ensure!(
            !is_taken,
            Invalid(format!("there is already a tool named {name:?}; choose another name"))
        );
        served.push(Arc::new(Served { tool: tool.clone(), peer: peer.clone() }));
    }
    Ok(served)
}

struct Served {
    tool: ClientTool,
    peer: Arc<Peer>,
}

impl Tool for Served {
    fn name(&self) -> &str {
        &self.tool.name
    }

    fn spec(&self) -> ToolSpec {
        let ClientTool { name, description, parameters } = self.tool.clone();
        ToolSpec { name, description, parameters }
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        Ok(Box::new(Asked {
            request: CallTool { name: self.tool.name.clone(), arguments },
            peer: self.peer.clone(),
        }))
    }
}

struct Asked {
    request: CallTool,
    peer: Arc<Peer>,
}

#[async_trait]
impl Call for Asked {
    fn card(&self) -> Card {
        Card::new(Kind::Other, text::code_span(&self.request.name))
    }

    fn access(&self) -> Access {
        Access::External
    }

    async fn run(self: Box<Self>, _: &Context) -> Result<Output> {
        let output = self.peer.request(self.request).await?;
        Ok(Output { failed: output.failed, ..Output::text(output.text) })
    }
}
