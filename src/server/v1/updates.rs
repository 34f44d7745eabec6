//! From the journal's events to ACP updates. Replay and live turns share this, so they look alike.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::peer::Capabilities;
use crate::base::text;
use crate::engine::CommandListing;
use crate::journal::{
    Card, Content, Entry, EntryId, Event, Kind, Prompt, Property, Severity, Step, StepStatus,
};
use crate::model::{Assistant, BlockContent, Part, ToolResult, text_of};
use crate::protocol;
use crate::protocol::acp::{self, SessionUpdate};
use crate::tools::Progress;

/// What one client has been shown, as far as later updates depend on it.
pub struct Translator {
    can: Capabilities,
    latest_reply: Arc<Assistant>,
    /// The calls whose card shows a terminal, which their result must not replace.
    in_terminal: HashSet<String>,
    /// The commands of the calls that have not ended.
    commands: HashMap<String, String>,
    user_spoke_last: bool,
}

impl Translator {
    pub fn new(can: Capabilities) -> Self {
        Self {
            can,
            latest_reply: Arc::default(),
            in_terminal: HashSet::new(),
            commands: HashMap::new(),
            user_spoke_last: false,
        }
    }

    /// What an entry shows, but for a reply's chunks. Without `with_echo`, the user's words are left out.
    pub fn entry(&mut self, entry: &Entry, with_echo: bool) -> Vec<SessionUpdate> {
        let (event, number) = (&entry.event, entry.id);
        let mut updates = if with_echo { self.said_by_user(event, number) } else { Vec::new() };
        let said_by_agent = self.said_by_agent(event, number);
        if matches!(event, Event::Reply { .. })
            || (said_by_agent.is_some() && !matches!(event, Event::Set(_)))
        {
            self.user_spoke_last = false;
        }
        updates.extend(said_by_agent);
        updates
    }

    fn said_by_user(&mut self, event: &Event, number: EntryId) -> Vec<SessionUpdate> {
        let mut blocks = match event {
            Event::Prompt(prompt) => prompt_blocks(prompt),
            Event::Command { typed, .. } => vec![typed.into()],
            _ => return Vec::new(),
        };
        // Editors that ignore ids would run the two messages together.
        if std::mem::replace(&mut self.user_spoke_last, true) && !self.can.is_kit {
            blocks.insert(0, "\n\n".into());
        }
        let chunk = |block| acp::ContentChunk::new(block).message_id(message_id("user", number));
        blocks.into_iter().map(chunk).map(SessionUpdate::UserMessageChunk).collect()
    }

    fn said_by_agent(&mut self, event: &Event, number: EntryId) -> Option<SessionUpdate> {
        Some(match event {
            Event::Reply { message, .. } => {
                self.latest_reply = message.clone();
                return None;
            }
            Event::Call { id, card } => {
                if card.kind == Kind::Execute {
                    self.commands.insert(id.clone(), card.title.clone());
                }
                SessionUpdate::ToolCall(self.call(id, card))
            }
            Event::Result { result, shown } => self.result(result, shown.as_deref()),
            Event::Plan(steps) => {
                SessionUpdate::Plan(acp::Plan::new(steps.iter().map(plan_entry).collect()))
            }
            Event::Notice { severity, text } => self.notice(*severity, text),
            Event::Command { answer, .. } if !answer.is_empty() => {
                let chunk = acp::ContentChunk::new(answer.into());
                SessionUpdate::AgentMessageChunk(chunk.message_id(message_id("answer", number)))
            }
            Event::Set(Property::Title(text)) => title(text),
            _ => return None,
        })
    }

    pub fn notice(&self, severity: Severity, text: &str) -> SessionUpdate {
        if !self.can.notices {
            // Its words may be a provider's or a file's, so they must not be read as Markdown.
            let quoted: String =
                text.lines().map(|line| format!("> {}\n", text::escape_markdown(line))).collect();
            return agent_text(&format!("\n\n{quoted}\n"));
        }
        let severity = match severity {
            Severity::Info => acp::NoticeSeverity::Info,
            Severity::Warning => acp::NoticeSeverity::Warning,
        };
        let (title, rest) = text
            .split_once('\n')
            .map_or((text, None), |(title, rest)| (title, Some(rest.to_owned())));
        SessionUpdate::Notice(acp::Notice::new(severity, title).description(rest))
    }

    pub fn progress(
        &mut self,
        call_id: &str,
        progress: &Progress,
        cwd: &Path,
    ) -> Vec<SessionUpdate> {
        let with_meta = |name: &str, fields: Value, content| {
            let meta = acp::Meta::from_iter([(name.into(), fields)]);
            SessionUpdate::ToolCallUpdate(
                acp::ToolCallUpdate::new(call_id.to_owned(), content).meta(meta),
            )
        };
        let showing = |content| acp::ToolCallUpdateFields::new().content(vec![content]);
        let terminal = |id: &str| acp::ToolCallContent::Terminal(acp::Terminal::new(id.to_owned()));
        let (name, fields) = match progress {
            Progress::Status(status) => {
                return vec![update(call_id, showing(status.clone().into()))];
            }
            Progress::Terminal(id) if self.can.terminals => {
                self.in_terminal.insert(call_id.into());
                // Zed labels a terminal with its command line, kit's launcher, until it gets a title.
                let title =
                    acp::ToolCallUpdateFields::new().title(self.commands.get(call_id).cloned());
                return vec![update(call_id, showing(terminal(id))), update(call_id, title)];
            }
            Progress::Output(data) if self.can.terminal_output => {
                ("terminal_output", json!({"terminal_id": call_id, "data": data}))
            }
            Progress::Exited(code) if self.in_terminal.contains(call_id) => (
                "terminal_exit",
                json!({"terminal_id": call_id, "exit_code": code, "signal": null}),
            ),
            _ => return Vec::new(),
        };
        let mut updates = Vec::new();
        // Zed shows the output of a command that kit runs itself in a terminal of the call's id.
        if self.in_terminal.insert(call_id.into()) {
            let info = json!({"terminal_id": call_id, "cwd": cwd.to_string_lossy()});
            updates.push(with_meta("terminal_info", info, showing(terminal(call_id))));
        }
        updates.push(with_meta(name, fields, acp::ToolCallUpdateFields::new()));
        updates
    }

    pub fn call(&self, id: &str, card: &Card) -> acp::ToolCall {
        let kind = match card.kind {
            Kind::Read => acp::ToolKind::Read,
            Kind::Edit => acp::ToolKind::Edit,
            Kind::Search => acp::ToolKind::Search,
            Kind::Execute => acp::ToolKind::Execute,
            Kind::Think => acp::ToolKind::Think,
            Kind::Fetch => acp::ToolKind::Fetch,
            Kind::SwitchMode => acp::ToolKind::SwitchMode,
            Kind::Other => acp::ToolKind::Other,
        };
        let call = self.latest_reply.calls().find(|call| call.id == id);
        acp::ToolCall::new(id.to_owned(), &card.title)
            .kind(kind)
            .locations(
                card.locations
                    .iter()
                    .map(|place| acp::ToolCallLocation::new(&place.path).line(place.line))
                    .collect(),
            )
            .content(card.content.iter().map(content).collect())
            .name(call.map(|call| call.name.clone()))
            .raw_input(card.rewritten_input.clone().or_else(|| Some(call?.arguments.clone())))
    }

    fn result(&mut self, result: &ToolResult, shown: Option<&[Content]>) -> SessionUpdate {
        self.commands.remove(&result.call_id);
        let status = if result.failed {
            acp::ToolCallStatus::Failed
        } else {
            acp::ToolCallStatus::Completed
        };
        let content = match shown {
            _ if self.in_terminal.remove(&result.call_id) => None,
            Some([]) => None,
            Some(shown) => Some(shown.iter().map(content).collect()),
            None => Some(vec![content(&Content::Plain(text_of(&result.parts)))]),
        };
        let raw_output = self.can.raw_output.then(|| Value::from(text_of(&result.parts)));
        update(
            &result.call_id,
            acp::ToolCallUpdateFields::new().status(status).content(content).raw_output(raw_output),
        )
    }
}

pub fn chunk(content: &BlockContent) -> Option<SessionUpdate> {
    match content {
        BlockContent::Text(text) if !text.is_empty() => Some(agent_text(text)),
        BlockContent::Thought(text) if !text.is_empty() => {
            Some(SessionUpdate::AgentThoughtChunk(acp::ContentChunk::new(text.into())))
        }
        _ => None,
    }
}

pub fn started(call_id: &str) -> SessionUpdate {
    update(call_id, acp::ToolCallUpdateFields::new().status(acp::ToolCallStatus::InProgress))
}

pub fn usage(used: u64, window: u64, cost: f64) -> SessionUpdate {
    SessionUpdate::UsageUpdate(
        acp::UsageUpdate::new(used, window).cost((cost > 0.0).then(|| acp::Cost::new(cost, "USD"))),
    )
}

pub fn commands(commands: Vec<CommandListing>) -> SessionUpdate {
    let commands =
        commands.into_iter().map(|CommandListing { name, description, hint, origin }| {
            let input = hint.map(acp::UnstructuredCommandInput::new);
            acp::AvailableCommand::new(name, description)
                .input(input.map(acp::AvailableCommandInput::Unstructured))
                .meta(protocol::to_meta(&origin))
        });
    SessionUpdate::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(commands.collect()))
}

fn prompt_blocks(prompt: &Prompt) -> Vec<acp::ContentBlock> {
    let images = prompt.parts.iter().filter_map(|part| match part {
        Part::Media(media) if media.mime.starts_with("image/") => {
            Some(acp::ContentBlock::Image(acp::ImageContent::new(&media.data, &media.mime)))
        }
        _ => None,
    });
    let text = Some(prompt.as_typed()).filter(|text| !text.is_empty());
    text.map(Into::into).into_iter().chain(images).collect()
}

fn message_id(kind: &str, number: EntryId) -> acp::MessageId {
    acp::MessageId::new(format!("{kind}-{number}"))
}

fn agent_text(text: &str) -> SessionUpdate {
    SessionUpdate::AgentMessageChunk(acp::ContentChunk::new(text.into()))
}

pub fn title(title: &str) -> SessionUpdate {
    SessionUpdate::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(title.to_owned()))
}

fn update(call_id: &str, fields: acp::ToolCallUpdateFields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(call_id.to_owned(), fields))
}

fn content(content: &Content) -> acp::ToolCallContent {
    match content {
        Content::Markdown(text) => text.clone().into(),
        Content::Plain(text) => text::code_block("", text).into(),
        Content::Diff { path, old, new } => acp::Diff::new(path, new).old_text(old.clone()).into(),
    }
}

fn plan_entry(step: &Step) -> acp::PlanEntry {
    let status = match step.status {
        StepStatus::Pending => acp::PlanEntryStatus::Pending,
        StepStatus::InProgress => acp::PlanEntryStatus::InProgress,
        StepStatus::Completed => acp::PlanEntryStatus::Completed,
    };
    acp::PlanEntry::new(&step.content, acp::PlanEntryPriority::Medium, status)
}
