//! How a tool call is shown.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Card {
    /// One line of Markdown; for `Kind::Execute`, the command itself.
    pub title: String,
    pub kind: Kind,
    /// Files only: editors cannot follow a folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<Content>,
    /// The call's arguments, if a hook changed them from what the model gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewritten_input: Option<serde_json::Value>,
}

impl Card {
    pub fn new(kind: Kind, title: impl Into<String>) -> Self {
        Self { title: title.into(), kind, ..Self::default() }
    }

    pub fn with(mut self, content: Content) -> Self {
        self.content.push(content);
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Read,
    Edit,
    Search,
    Execute,
    Think,
    Fetch,
    SwitchMode,
    #[default]
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Markdown(String),
    /// Shown exactly as it is.
    Plain(String),
    /// `old` is absent for a new file.
    Diff {
        path: PathBuf,
        old: Option<String>,
        new: String,
    },
}
