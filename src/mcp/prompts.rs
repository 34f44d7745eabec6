//! A server's prompts, as slash commands.

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::{content, names};
use crate::base::text;
use crate::customize::CommandInfo;

#[derive(Clone, PartialEq)]
pub struct Prompt {
    pub name: String,
    description: String,
    parameters: Vec<Parameter>,
}

#[derive(Clone, PartialEq)]
struct Parameter {
    name: String,
    required: bool,
}

impl Prompt {
    pub fn parse(prompt: &Value) -> Option<Self> {
        let parameters = prompt["arguments"].as_array().into_iter().flatten().filter_map(|it| {
            Some(Parameter { name: it["name"].as_str()?.into(), required: it["required"] == true })
        });
        let description = prompt["description"].as_str().or(prompt["title"].as_str());
        Some(Self {
            name: prompt["name"].as_str()?.into(),
            description: text::one_line(description.unwrap_or_default(), 200),
            parameters: parameters.collect(),
        })
    }

    pub fn command(&self, server: &str) -> CommandInfo {
        CommandInfo {
            name: format!("{server}:{}", names::word(&self.name)),
            description: self.description.clone(),
            hint: Some(self.usage()).filter(|usage| !usage.is_empty()),
            badge: "mcp",
        }
    }

    /// Words fill the parameters in order, unless written `name=value`; the last takes the rest.
    pub fn bind(&self, typed: &str) -> Result<Map<String, Value>> {
        let (mut bound, mut unnamed) = (Map::new(), Vec::new());
        for word in words(typed) {
            match word.split_once('=') {
                Some((name, value)) if self.parameters.iter().any(|known| known.name == name) => {
                    bound.insert(name.into(), value.into());
                }
                _ => unnamed.push(word),
            }
        }
        let open: Vec<_> =
            self.parameters.iter().filter(|p| !bound.contains_key(&p.name)).collect();
        let mut unnamed = unnamed.into_iter();
        for (position, parameter) in open.iter().enumerate() {
            let count = if position + 1 == open.len() { usize::MAX } else { 1 };
            let value: Vec<_> = unnamed.by_ref().take(count).collect();
            let (name, usage) = (&parameter.name, self.usage());
            ensure!(!value.is_empty() || !parameter.required, "{name} is missing. Give: {usage}");
            if !value.is_empty() {
                bound.insert(name.clone(), value.join(" ").into());
            }
        }
        ensure!(unnamed.next().is_none(), "This prompt takes no further arguments.");
        Ok(bound)
    }

    fn usage(&self) -> String {
        let show = |Parameter { name, required }: &Parameter| {
            if *required { format!("<{name}>") } else { format!("[{name}]") }
        };
        text::one_line(&self.parameters.iter().map(show).collect::<Vec<_>>().join(" "), 200)
    }
}

/// Double quotes group words. Nothing else is special: prose holds `'`, `#` and `\`.
fn words(typed: &str) -> Vec<String> {
    let mut is_quoted = false;
    let pieces = typed.split(|c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    });
    pieces.filter(|piece| !piece.is_empty()).map(|piece| piece.replace('"', "")).collect()
}

/// A prompt becomes one message of the user's, so a sample conversation keeps its speakers' names.
pub fn blocks(mut result: Value) -> Vec<Value> {
    let messages = content::take_list(&mut result, "messages");
    let is_dialogue = messages.iter().any(|message| message["role"] == "assistant");
    let mut blocks = Vec::new();
    for mut message in messages {
        if is_dialogue {
            let speaker = if message["role"] == "assistant" { "Assistant:" } else { "User:" };
            blocks.push(content::text_block(speaker.into()));
        }
        blocks.extend(message.get_mut("content").map(Value::take));
    }
    blocks
}
