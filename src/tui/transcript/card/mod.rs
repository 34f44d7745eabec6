//! One tool call, as the agent has told of it so far.

mod rows;

use std::path::Path;

pub use rows::Detail;
use serde_json::Value;

use super::entry;
use super::output::Output;
use crate::base::text;
use crate::protocol::acp::{self, ToolCallContent, ToolCallStatus as Status, ToolKind};
use crate::tui::render::diff::Diff;
use crate::tui::render::markdown;

#[derive(PartialEq)]
pub struct Card {
    pub id: acp::ToolCallId,
    name: Option<String>,
    title: String,
    kind: ToolKind,
    status: Status,
    input: Option<Value>,
    content: String,
    diffs: Vec<Diff>,
    terminal: Output,
    exit_code: Option<i64>,
    /// It was printed whole for approval, with this content.
    previewed: Option<String>,
    /// Why it did not run to its end, if the agent would only say that it failed.
    pub stop_reason: Option<&'static str>,
    /// What the user told the model along with their decision.
    pub note: Option<String>,
}

impl Card {
    pub fn new(id: acp::ToolCallId) -> Self {
        Self {
            id,
            name: None,
            title: String::new(),
            kind: ToolKind::Other,
            status: Status::Pending,
            input: None,
            content: String::new(),
            diffs: Vec::new(),
            terminal: Output::default(),
            exit_code: None,
            previewed: None,
            stop_reason: None,
            note: None,
        }
    }

    pub fn update(&mut self, update: acp::ToolCallUpdate, cwd: &Path) {
        let fields = update.fields;
        self.kind = fields.kind.unwrap_or(self.kind);
        self.status = fields.status.unwrap_or(self.status);
        let has_content = |input: &Value| input.as_object().is_none_or(|fields| !fields.is_empty());
        self.input = fields.raw_input.filter(has_content).or(self.input.take());
        self.name = fields.name.or(self.name.take());
        if let Some(title) = fields.title {
            self.title = title;
        }
        if let Some(content) = fields.content {
            let (mut texts, mut diffs) = (Vec::new(), Vec::new());
            for item in content {
                match item {
                    ToolCallContent::Content(item) => texts.push(entry::text_of(item.content)),
                    ToolCallContent::Diff(diff) => {
                        let old = diff.old_text.unwrap_or_default();
                        let path = text::relative(&diff.path, cwd);
                        diffs.push(Diff::new(path, &old, &diff.new_text));
                    }
                    _ => {}
                }
            }
            self.content = texts.join("\n");
            self.diffs = diffs;
        }
        let meta = Value::Object(update.meta.unwrap_or_default());
        self.terminal.push(meta["terminal_output"]["data"].as_str().unwrap_or_default());
        self.exit_code = meta["terminal_exit"]["exit_code"].as_i64().or(self.exit_code);
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status, Status::Completed | Status::Failed)
    }

    /// Such a call gets no card, since the plan itself is shown.
    pub fn only_set_the_plan(&self) -> bool {
        self.name.as_deref() == Some("update_plan") && self.status != Status::Failed
    }

    pub fn awaits_approval(&self) -> bool {
        self.previewed.is_some() && self.status == Status::Pending
    }

    pub fn text(&self) -> String {
        let output = if self.terminal.is_empty() {
            markdown::unfenced(&self.content).into()
        } else {
            self.terminal.plain()
        };
        format!("{}\n{output}", self.command().as_ref().unwrap_or(&self.title)).trim().into()
    }

    fn command(&self) -> Option<String> {
        let input = self.input.as_ref().filter(|_| self.kind == ToolKind::Execute)?;
        match &input["command"] {
            Value::String(command) => Some(command.clone()),
            Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
            _ => None,
        }
    }

    fn status_text(&self) -> Option<String> {
        match (self.status, self.exit_code) {
            (_, Some(code)) if code != 0 => Some(format!("exit code {code}")),
            (Status::Completed, _) => None,
            (Status::Failed, _) => Some(self.stop_reason.unwrap_or("failed").into()),
            _ => Some(self.stop_reason.unwrap_or("running").into()),
        }
    }
}
