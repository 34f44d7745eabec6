//! A request that the scripted model received, read the same way on every wire.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::wires::{Wire, text};
use crate::items;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

/// A message in the terms of Chat Completions.
#[derive(Debug, Default)]
pub(super) struct Said {
    /// system, user, assistant or tool
    pub role: &'static str,
    pub texts: Vec<String>,
    pub thoughts: Vec<String>,
    /// Base64.
    pub media: Vec<String>,
    pub calls: Vec<String>,
    /// The id of the call whose result this is.
    pub answers: String,
}

impl Said {
    pub fn by(role: &'static str) -> Self {
        Self { role, ..Self::default() }
    }

    pub fn saying(role: &'static str, words: &Value) -> Self {
        Self { texts: vec![text(words)], ..Self::by(role) }
    }
}

impl Request {
    pub(super) fn wire(&self) -> Result<&'static dyn Wire> {
        super::wires::at(&self.path).context("not found")
    }

    fn conversation(&self) -> Vec<Said> {
        self.wire().and_then(|wire| wire.read(self)).unwrap_or_default()
    }

    /// In the wire's own form.
    pub fn messages(&self) -> &[Value] {
        let mut lists = ["messages", "input", "contents"].into_iter();
        lists.find_map(|key| self.body.get(key)).map_or(&[], items)
    }

    /// The text of each message in this role.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let in_role = self.conversation().into_iter().filter(|said| said.role == role);
        in_role.map(|said| said.texts.join("\n")).collect()
    }

    pub fn system(&self) -> String {
        self.texts("system").concat()
    }

    pub fn tool_results(&self) -> Vec<String> {
        self.texts("tool")
    }

    /// The reasoning that was sent back.
    pub fn thoughts(&self) -> Vec<String> {
        self.conversation().into_iter().flat_map(|said| said.thoughts).collect()
    }

    /// Each attachment, in Base64.
    pub fn media(&self) -> Vec<String> {
        self.conversation().into_iter().flat_map(|said| said.media).collect()
    }

    /// Each tool's name and schema.
    pub fn tools(&self) -> Vec<(String, &Value)> {
        let declared = items(&self.body["tools"]).iter().flat_map(|tool| {
            let group = tool.get("functionDeclarations").or(tool.get("tools"));
            group.map_or(std::slice::from_ref(tool.get("function").unwrap_or(tool)), items)
        });
        let schema_keys = ["parameters", "input_schema", "parametersJsonSchema"];
        let named = declared.filter_map(|tool| {
            Some((text(&tool["name"]), schema_keys.iter().find_map(|key| tool.get(key))?))
        });
        named.collect()
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.tools().into_iter().map(|(name, _)| name).collect()
    }

    /// Whether any message holds this text.
    pub fn mentions(&self, text: &str) -> bool {
        self.conversation().iter().any(|said| said.texts.join("\n").contains(text))
    }

    /// Why a real server would refuse this request.
    pub fn fault(&self) -> Option<String> {
        self.check().err().map(|fault| fault.to_string())
    }

    fn check(&self) -> Result<()> {
        let conversation = self.wire()?.read(self)?;
        let (mut open, mut seen) = (Vec::<&String>::new(), HashSet::new());
        for said in &conversation {
            if said.role == "tool" {
                let at = open.iter().position(|id| **id == said.answers);
                open.remove(at.with_context(|| format!("result {} has no call", said.answers))?);
            } else if !open.is_empty() {
                break;
            }
            for id in &said.calls {
                ensure!(is_portable(id) && seen.insert(id), "call id {id:?} is bad or used twice");
                open.push(id);
            }
        }
        ensure!(open.is_empty(), "calls {open:?} have no result");
        let last = conversation.last().map(|said| said.role);
        ensure!(matches!(last, Some("user" | "tool")), "it must end with the user or a result");

        let mut names = HashSet::new();
        for (name, schema) in self.tools() {
            ensure!(is_portable(&name), "tool name {name:?} is not valid");
            let is_union = ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some());
            let is_object = schema["type"] == "object" && schema["properties"].is_object();
            ensure!(is_object && !is_union, "tool {name} does not take a plain object");
            ensure!(names.insert(name), "tool names must be unique");
        }
        Ok(())
    }
}

fn is_portable(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}
