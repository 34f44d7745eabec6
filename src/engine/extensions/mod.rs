//! A session, as its extensions see it. What they run passes the gate like any other call.

mod tool;

use anyhow::{Context as _, Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
pub use tool::ExtensionTool;

use super::conversation::Conversation;
use super::gate::Gate;
use super::project::Project;
use super::subagents::ID_NOTE;
use super::{Answer, AnswerKind, LiveUpdate};
use crate::base::text;
use crate::customize::extensions::{Extension, Host, STATE_KEY, Service};
use crate::journal::{Card, Kind, Prompt, Property};
use crate::model::text_of;
use crate::protocol::extension_ui::{Panel, Shortcut};
use crate::tool_registry::{SHELL, SUBAGENT};
use crate::tools::{Elicitation, Elicited, Elicitor};

/// The limit on a stored value, and on a text for the model or the user.
const MAX_BYTES: usize = 64 << 10;
const OPTION_IDS: [&str; 9] = ["1", "2", "3", "4", "5", "6", "7", "8", "9"];

pub struct ExtensionHost<'a> {
    project: &'a Project,
    /// The conversation that the extension is called for, which may be a subagent's.
    conversation: &'a Conversation,
    /// Without one, nothing can be run or asked.
    gate: Option<&'a Gate>,
    /// While a slash command runs, the messages that it sends. They become the next prompt.
    outbox: Option<Mutex<Vec<String>>>,
}

pub struct CommandOutput {
    /// For the user.
    pub answer: String,
    /// For the model.
    pub messages: Vec<String>,
}

impl<'a> ExtensionHost<'a> {
    pub fn new(
        project: &'a Project,
        conversation: &'a Conversation,
        gate: Option<&'a Gate>,
    ) -> Self {
        Self { project, conversation, gate, outbox: None }
    }

    fn with_gate(gate: &'a Gate) -> Self {
        Self::new(&gate.agent.project, &gate.agent.conversation, Some(gate))
    }

    fn gate(&self) -> Result<&Gate> {
        self.gate.context("this is not possible while loading, or on Notification or SessionEnd")
    }

    fn send(&self, extension: &str, message: String) -> Result<()> {
        if let Some(outbox) = &self.outbox {
            outbox.lock().push(message);
            return Ok(());
        }
        let notice = format!("{extension} sent: {}", text::one_line(&message, 200));
        self.project.conversation.inbox.steer_for_extension(Prompt::text(message))?;
        self.project.conversation.inform(&notice);
        Ok(())
    }

    fn stored(&self, extension: &str, key: &str) -> Value {
        let journal = self.project.conversation.journal();
        journal.entries().data().get(&state_key(extension, key)).cloned().unwrap_or_default()
    }

    fn store(&self, extension: &str, key: &str, value: Value) -> Result<()> {
        let bytes = key.len() + value.to_string().len();
        ensure!(bytes <= MAX_BYTES, "a stored value is over the limit of 64 KiB");
        if self.stored(extension, key) == value {
            return Ok(());
        }
        self.project.conversation.set(Property::Data { key: state_key(extension, key), value })
    }

    async fn run(&self, tool: &str, arguments: Value) -> Result<Value> {
        let result = self.gate()?.run_for_extension(tool, arguments).await?;
        let output = text_of(&result.parts);
        // An extension has no use for the notes that these tools add for a model.
        let output = match output.rsplit_once(ID_NOTE) {
            Some((report, _)) if tool == SUBAGENT => report,
            _ if output == "[No output.]" => "",
            _ => &output,
        };
        Ok(json!({"ok": !result.failed, "output": output}))
    }

    async fn select(&self, question: &str, options: Vec<String>) -> Result<Option<String>> {
        ensure!(options.len() <= OPTION_IDS.len(), "a question has at most nine options");
        let gate = self.gate()?;
        if self.project.is_unattended() {
            return Ok(None);
        }
        let offer = |(id, option): (_, &String)| {
            Answer::new(AnswerKind::Once, id, text::one_line(option, 200))
        };
        let mut answers: Vec<_> = OPTION_IDS.into_iter().zip(&options).map(offer).collect();
        let none = if options.len() == 1 { "No" } else { "None" };
        answers.push(Answer::new(AnswerKind::Reject, "no", none));
        let card = Card::new(Kind::Other, text::escape_markdown(&text::one_line(question, 500)));
        let chosen = gate.questions.ask(card, answers).await?.map(|answer| answer.id);
        Ok(OPTION_IDS.into_iter().zip(options).find(|(id, _)| Some(*id) == chosen).map(|it| it.1))
    }

    async fn input(&self, message: String) -> Result<Value> {
        let schema = json!({
            "type": "object",
            "properties": {"answer": {"type": "string", "title": "Answer"}},
            "required": ["answer"],
        });
        let conversation = &self.gate()?.agent.conversation;
        Ok(match conversation.elicit(None, Elicitation::Form { message, schema }).await {
            Elicited::Accepted(form) => form["answer"].clone(),
            Elicited::Declined | Elicited::Cancelled => Value::Null,
        })
    }
}

#[async_trait]
impl Host for ExtensionHost<'_> {
    async fn serve(&self, extension: &str, service: Service) -> Result<Value> {
        let limited = |text: &str| text::elide(text, MAX_BYTES).into_owned();
        let signed = |text: &str| format!("{extension}: {}", limited(text));
        match service {
            Service::Notify { text } => self.project.conversation.inform(&signed(&text)),
            Service::Context { text } => self.conversation.inbox.post(limited(&text)),
            Service::Send { text } => self.send(extension, limited(&text))?,
            Service::Get { key } => return Ok(self.stored(extension, &key)),
            Service::Set { key, value } => {
                self.store(extension, &key, value.unwrap_or_default())?
            }
            Service::Run { command, timeout } => {
                return self.run(SHELL, json!({"command": command, "timeout": timeout})).await;
            }
            Service::Subagent { task, agent } => {
                return self.run(SUBAGENT, json!({"task": task, "agent": agent})).await;
            }
            Service::Select { question, options } => {
                return Ok(self.select(&signed(&question), options).await?.into());
            }
            Service::Input { question } => return self.input(signed(&question)).await,
        }
        Ok(Value::Null)
    }

    fn redraw(&self) {
        show_panel(self.project);
    }
}

/// Sends clients the status lines, widgets and shortcuts of all the extensions.
pub fn show_panel(project: &Project) {
    let Some(setup) = project.loaded_setup() else { return };
    let mut panel = Panel::default();
    for extension in setup.extensions.all() {
        let shown = extension.shown();
        panel.status.extend(shown.status);
        panel.widget.extend(shown.widget);
        panel.shortcuts.extend(extension.offers.shortcuts.iter().map(|it| Shortcut {
            key: it.key.clone(),
            command: it.command.clone(),
            description: it.description.clone(),
        }));
    }
    project.conversation.frontend.update(LiveUpdate::Panel(&panel));
}

/// Runs the `handler` of one of an extension's slash commands.
pub async fn run_command(
    gate: &Gate,
    extension: &Extension,
    handler: u32,
    arguments: &str,
) -> Result<CommandOutput> {
    let _end = CommandEnd(&gate.agent.conversation);
    let host = ExtensionHost { outbox: Some(Mutex::default()), ..ExtensionHost::with_gate(gate) };
    let answer = as_text(extension.call(handler, arguments.into(), &host).await?);
    let messages = host.outbox.unwrap_or_default().into_inner();
    Ok(CommandOutput { answer: text::elide(&answer, MAX_BYTES).into(), messages })
}

/// However a command ends, it leaves no card open, and its notes for the model are recorded.
struct CommandEnd<'a>(&'a Conversation);

impl Drop for CommandEnd<'_> {
    fn drop(&mut self) {
        // If the journal fails here, it fails on the next event too, and that is reported.
        let _ = self.0.record_unfinished().and_then(|()| self.0.record_inbox());
    }
}

fn state_key(extension: &str, key: &str) -> String {
    format!("{STATE_KEY}{extension}:{key}")
}

fn as_text(returned: Value) -> String {
    match returned {
        Value::Null => String::new(),
        Value::String(text) => text,
        data => data.to_string(),
    }
}
