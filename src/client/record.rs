//! What happened in a turn, gathered from its updates.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::{AgentError, Inbox, Incoming, Opened};
use crate::protocol;
use crate::protocol::acp::{self, SessionUpdate};
use crate::protocol::messages::TurnReport;

/// How a run ended, as its exit code.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Done = 0,
    Failed = 1,
    NeededApproval = 2,
    Interrupted = 130,
}

/// Something that happened in a turn.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// More of the model's answer.
    Text {
        text: String,
    },
    /// More of its reasoning.
    Reasoning {
        text: String,
    },
    ToolCall {
        id: String,
        name: Option<String>,
        title: String,
        input: Option<Value>,
    },
    ToolResult {
        id: String,
        title: String,
        output: Option<Value>,
        is_error: bool,
    },
    /// A message from kit, such as that it is retrying.
    Notice {
        text: String,
        is_warning: bool,
    },
    /// The text since the last call is void, and another reply follows.
    ReplyDropped,
}

#[derive(Serialize)]
struct Message {
    role: &'static str,
    parts: Vec<Event>,
}

#[derive(Default)]
pub struct Record {
    pub error: Option<String>,
    pub report: TurnReport,
    pub session_id: Option<acp::SessionId>,
    pub mode: String,
    stop: Option<acp::StopReason>,
    messages: Vec<Message>,
    /// Whether more text belongs to the last message.
    is_replying: bool,
    titles: HashMap<String, String>,
}

impl Record {
    pub fn new(prompt: &[acp::ContentBlock]) -> Self {
        let parts = prompt.iter().filter_map(|block| match block {
            acp::ContentBlock::ResourceLink(link) => Some(format!("@{}", link.name)),
            block => text_in(block).filter(|text| !text.is_empty()),
        });
        let asked =
            Message { role: "user", parts: parts.map(|text| Event::Text { text }).collect() };
        Self { messages: vec![asked], ..Self::default() }
    }

    pub fn opened(&mut self, session: &Opened) {
        self.session_id = Some(session.id.clone());
        if let Some(modes) = &session.modes {
            self.mode = modes.current_mode_id.to_string();
        }
    }

    /// Records a turn until its `reply`. Messages that are not events, such as questions, go to
    /// `on_other`.
    pub async fn follow(
        &mut self,
        reply: impl Future<Output = Result<acp::PromptResponse, AgentError>>,
        inbox: &mut Inbox,
        mut on_event: impl FnMut(&Event),
        mut on_other: impl FnMut(Incoming),
    ) -> Result<()> {
        let mut reply = std::pin::pin!(reply);
        loop {
            tokio::select! {
                biased;
                Some(incoming) = inbox.recv() => match incoming {
                    Incoming::Update(sent) => {
                        if let Some(event) = self.on_update(sent.update) {
                            on_event(&event);
                        }
                    }
                    Incoming::Other(sent) if sent.method() == "_kit/reply_dropped" => {
                        on_event(&self.drop_reply());
                    }
                    other => on_other(other),
                },
                reply = &mut reply => return self.ended(reply?),
            }
        }
    }

    fn ended(&mut self, reply: acp::PromptResponse) -> Result<()> {
        self.report = protocol::from_meta(&reply.meta)?;
        self.stop = Some(reply.stop_reason);
        Ok(())
    }

    fn on_update(&mut self, update: SessionUpdate) -> Option<Event> {
        let event = match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                Event::Text { text: text_in(&chunk.content)? }
            }
            SessionUpdate::AgentThoughtChunk(chunk) => {
                Event::Reasoning { text: text_in(&chunk.content)? }
            }
            SessionUpdate::ToolCall(call) => {
                self.titles.insert(call.tool_call_id.to_string(), call.title.clone());
                Event::ToolCall {
                    id: call.tool_call_id.to_string(),
                    name: call.name,
                    title: call.title,
                    input: call.raw_input,
                }
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let status = update.fields.status.filter(|status| {
                    matches!(status, acp::ToolCallStatus::Completed | acp::ToolCallStatus::Failed)
                })?;
                let (id, title) = self.titles.remove_entry(&*update.tool_call_id.0)?;
                Event::ToolResult {
                    id,
                    title,
                    output: update.fields.raw_output,
                    is_error: status == acp::ToolCallStatus::Failed,
                }
            }
            SessionUpdate::Notice(notice) => {
                let lines: Vec<_> = [notice.title].into_iter().chain(notice.description).collect();
                let is_warning = notice.severity != acp::NoticeSeverity::Info;
                return Some(Event::Notice { text: lines.join("\n"), is_warning });
            }
            // Usage is reported after each reply, and so marks the end of a message.
            SessionUpdate::UsageUpdate(_) => {
                self.is_replying = false;
                return None;
            }
            _ => return None,
        };
        self.keep(event.clone());
        Some(event)
    }

    fn drop_reply(&mut self) -> Event {
        if std::mem::take(&mut self.is_replying) {
            self.messages.pop();
        }
        Event::ReplyDropped
    }

    fn keep(&mut self, event: Event) {
        let role = if matches!(event, Event::ToolResult { .. }) { "tool" } else { "assistant" };
        let is_prose = matches!(event, Event::Text { .. } | Event::Reasoning { .. });
        let continues = self.is_replying || !is_prose;
        self.is_replying = is_prose;
        let Some(Message { parts, .. }) =
            self.messages.last_mut().filter(|last| last.role == role && continues)
        else {
            return self.messages.push(Message { role, parts: vec![event] });
        };
        match (parts.last_mut(), event) {
            (Some(Event::Text { text }), Event::Text { text: more })
            | (Some(Event::Reasoning { text }), Event::Reasoning { text: more }) => {
                text.push_str(&more)
            }
            (_, event) => parts.push(event),
        }
    }

    /// The model's last message; for a `!command`, its output.
    pub fn response(&self) -> String {
        let ran_no_model =
            self.report.usage.total_tokens == 0 && self.stop == Some(acp::StopReason::EndTurn);
        let last = self.messages.iter().rfind(|message| {
            message.role == "assistant" || (ran_no_model && message.role == "tool")
        });
        let texts =
            last.into_iter().flat_map(|message| &message.parts).filter_map(|part| match part {
                Event::Text { text }
                | Event::ToolResult { output: Some(Value::String(text)), .. } => {
                    Some(text.as_str())
                }
                _ => None,
            });
        texts.collect::<String>().trim_matches('\n').into()
    }

    pub fn ending(&self) -> Ending {
        match self.stop.filter(|_| self.error.is_none()) {
            Some(acp::StopReason::Cancelled) => Ending::Interrupted,
            Some(_) if !self.report.needed_approval.is_empty() => Ending::NeededApproval,
            Some(acp::StopReason::EndTurn) => Ending::Done,
            _ => Ending::Failed,
        }
    }

    pub fn stop_reason(&self) -> String {
        let standard = || json!(self.stop).as_str().map(String::from);
        self.report.stopped_by.clone().or_else(standard).unwrap_or_else(|| "error".into())
    }

    pub fn to_json(&self) -> Value {
        let mut object = json!({
            "response": self.response(),
            "model": self.report.model,
            "stop_reason": self.stop_reason(),
            "session_id": self.session_id,
            "usage": self.report.usage,
            "messages": self.messages,
        });
        if !self.report.needed_approval.is_empty() {
            object["needed_approval"] = json!(self.report.needed_approval);
        }
        if let Some(error) = &self.error {
            object["error"] = json!(error);
        }
        object
    }

    pub fn prompt(&self) -> String {
        let asked = self.messages.iter().take(1).flat_map(|message| &message.parts);
        let texts = asked.filter_map(|part| match part {
            Event::Text { text } => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }
}

fn text_in(block: &acp::ContentBlock) -> Option<String> {
    let acp::ContentBlock::Text(content) = block else { return None };
    Some(content.text.clone())
}
