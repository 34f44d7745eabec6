//! `search_tools` and `call_tool`: how a model reaches the tools that its requests do not declare.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::server::{Phase, Server};
use super::tool::Definition;
use crate::base::text::{self, code_span};
use crate::journal::{Card, Kind};
use crate::model::ToolSpec;
use crate::policy::Access;
use crate::tool_registry::{CALL_TOOL, SEARCH_TOOLS};
use crate::tools::{self, Call, Context, Output, Tool};

const SHOWN_IN_FULL: usize = 5;
const SHOWN_BY_NAME: usize = 50;
const MAX_WORDS: usize = 20;

pub struct SearchTools(pub Vec<Arc<Server>>);

#[derive(Deserialize, JsonSchema)]
struct Query {
    /// Keywords, or a tool's name
    #[serde(default)]
    query: String,
}

impl Tool for SearchTools {
    fn name(&self) -> &str {
        SEARCH_TOOLS
    }

    fn spec(&self) -> ToolSpec {
        let servers: Vec<_> = self.0.iter().map(|server| server.name.as_str()).collect();
        let servers = text::one_line(&servers.join(", "), 600);
        let description =
            format!("Find more tools, to run with {CALL_TOOL}. MCP servers: {servers}");
        tools::spec::<Query>(SEARCH_TOOLS, &description)
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        let Query { query } = tools::parse(arguments)?;
        Ok(Box::new(Search { servers: self.0.clone(), query }))
    }
}

struct Search {
    servers: Vec<Arc<Server>>,
    query: String,
}

#[async_trait]
impl Call for Search {
    fn card(&self) -> Card {
        let query = code_span(&text::one_line(&self.query, 80));
        Card::new(Kind::Search, format!("Find tools for {query}"))
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::Session]
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        super::wait_for(&self.servers, tokio::time::Instant::now() + super::CONNECT_WAIT).await;
        let mut lines: Vec<_> = self.servers.iter().filter_map(|it| why_unavailable(it)).collect();
        let found = self.matches();
        if found.is_empty() {
            lines.push("No tool matches. Try other words, or a server's name.".into());
        }
        let mut room = context.max_bytes / 2;
        let mut rest = found.iter().peekable();
        for position in 0..SHOWN_IN_FULL {
            let Some(tool) = rest.next_if(|tool| position == 0 || tool.bytes <= room) else {
                break;
            };
            room = room.saturating_sub(tool.bytes);
            lines.push(json!(tool.spec).to_string());
        }
        let shown = || found[..found.len() - rest.len()].iter().map(|it| it.spec.name.as_str());
        let instructions: Vec<_> =
            self.servers.iter().filter_map(|server| server.instructions_for(shown())).collect();
        if let more @ 1.. = rest.len() {
            let names: Vec<_> = rest.take(SHOWN_BY_NAME).map(|it| it.spec.name.as_str()).collect();
            lines.push(format!("{more} more match; search for one to see it: {}", names.join(" ")));
        }
        lines.extend(instructions);
        Ok(Output::text(lines.join("\n")))
    }
}

impl Search {
    /// The tools that match the query, best first. An empty query matches everything.
    fn matches(&self) -> Vec<Arc<Definition>> {
        let all: Vec<_> = self.servers.iter().flat_map(|it| it.status().tools.clone()).collect();
        let query = self.query.trim();
        let is_named = |it: &&Arc<Definition>| it.spec.name == query || it.original_name == query;
        let named: Vec<_> = all.iter().filter(is_named).cloned().collect();
        if !named.is_empty() {
            return named;
        }
        let query = query.to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let stems: Vec<_> = words.take(MAX_WORDS).map(stem).collect();
        let scored = all.into_iter().map(|tool| (score(&tool, &stems), tool));
        let mut found: Vec<_> =
            scored.filter(|(score, _)| *score > 0 || stems.is_empty()).collect();
        found.sort_by_key(|(score, _)| Reverse(*score));
        found.into_iter().map(|(_, tool)| tool).collect()
    }
}

/// Drops a plural's ending, so that "issues" finds `create_issue`.
fn stem(word: &str) -> &str {
    word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word)
}

/// A longer word counts for more, and a match in the name for more than one in the description.
fn score(tool: &Definition, stems: &[&str]) -> usize {
    let name = format!("{} {}", tool.spec.name, tool.original_name).to_lowercase();
    let description = tool.spec.description.to_lowercase();
    let weight =
        |stem| 3 * usize::from(name.contains(stem)) + usize::from(description.contains(stem));
    stems.iter().map(|stem| stem.len() * weight(*stem)).sum()
}

fn why_unavailable(server: &Server) -> Option<String> {
    match &server.status().phase {
        Phase::Ready(_) => None,
        Phase::Busy => Some(format!("{} is still connecting.", server.name)),
        Phase::Failed(cause) => {
            Some(format!("{} is unavailable: {}", server.name, text::one_line(cause, 200)))
        }
    }
}

/// The gate swaps a call of this tool for a call of the one meant, so only bad calls arrive here.
pub struct CallTool;

impl CallTool {
    /// Models send the inner arguments as an object, as JSON text, or not at all.
    pub fn unwrap(call: &Value) -> Option<(&str, Value)> {
        let arguments = match &call["arguments"] {
            Value::Null => json!({}),
            Value::String(json) => json.parse().ok()?,
            other => other.clone(),
        };
        call["name"].as_str().zip(Some(arguments).filter(Value::is_object))
    }
}

impl Tool for CallTool {
    fn name(&self) -> &str {
        CALL_TOOL
    }

    /// The arguments are text, since some providers refuse an object of unknown properties.
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "name": {"type": "string"},
            "arguments": {"type": "string", "description": "A JSON object"},
        });
        ToolSpec {
            name: CALL_TOOL.into(),
            description: format!("Run a tool that {SEARCH_TOOLS} found."),
            parameters: json!({"type": "object", "properties": properties, "required": ["name"]}),
        }
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        match Self::unwrap(&arguments) {
            Some((name, _)) => {
                bail!("There is no MCP tool {name:?}. Find one with {SEARCH_TOOLS}.")
            }
            None => bail!("Give the tool's `name`, and its `arguments` as a JSON object."),
        }
    }
}
