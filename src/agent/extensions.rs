//! The session, as its extensions see it. What they run passes the gate like any other call.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{ChoiceKind, Live, Session, Turn};
use crate::base::text::{self, code_block, code_span};
use crate::customize::extensions::{Extension, Host, STATE_KEY, Service, ToolOffer};
use crate::journal::{Card, Content, Event, Kind, Prompt};
use crate::model::{ToolSpec, text_of};
use crate::policy::Access;
use crate::protocol::extension_ui::{Panel, Shortcut};
use crate::tools::{Call, Context, Elicitation, Elicited, Output, Tool};

/// Of a stored value, and of a text for the model or the user.
const MAX_BYTES: usize = 64 << 10;
const OPTION_IDS: [&str; 9] = ["1", "2", "3", "4", "5", "6", "7", "8", "9"];

pub(super) struct ExtensionHost<'a> {
    session: &'a Session,
    /// Without one, nothing can be run or asked.
    turn: Option<&'a Turn>,
    /// Collects the messages that a command sends.
    outbox: Option<Mutex<Vec<String>>>,
}

/// What an extension's command left to do.
pub struct Commanded {
    pub answer: String,
    pub messages: Vec<String>,
}

impl<'a> ExtensionHost<'a> {
    pub fn new(session: &'a Session, turn: Option<&'a Turn>) -> Self {
        Self { session, turn, outbox: None }
    }

    fn turn(&self) -> Result<&Turn> {
        self.turn.context("this is not possible while loading, or on Notification or SessionEnd")
    }

    fn send(&self, root: &Session, extension: &str, message: String) -> Result<()> {
        if let Some(outbox) = &self.outbox {
            outbox.lock().push(message);
            return Ok(());
        }
        let notice = format!("{extension} sent: {}", text::one_line(&message, 200));
        root.steer_for_extension(Prompt::text(message))?;
        root.inform(&notice);
        Ok(())
    }

    async fn run(&self, tool: &str, arguments: Value) -> Result<Value> {
        let result = self.turn()?.run_for_extension(tool, arguments).await?;
        // Both notes are for a model.
        let output = text_of(&result.parts);
        let output = match output.rsplit_once("\n\n[session_id: ") {
            Some((report, _)) if tool == "subagent" => report,
            _ if output == "[No output.]" => "",
            _ => &output,
        };
        Ok(json!({"ok": !result.failed, "output": output}))
    }

    async fn select(&self, question: &str, options: Vec<String>) -> Result<Option<String>> {
        ensure!(options.len() <= OPTION_IDS.len(), "a question has at most nine options");
        let turn = self.turn()?;
        if self.session.project.is_unattended() {
            return Ok(None);
        }
        let offers = OPTION_IDS.into_iter().zip(&options);
        let mut choices: Vec<_> =
            offers.map(|(id, it)| ChoiceKind::Once.offer(id, text::one_line(it, 200))).collect();
        choices
            .push(ChoiceKind::Reject.offer("no", if options.len() == 1 { "No" } else { "None" }));
        let card = Card::new(Kind::Other, text::escape_markdown(&text::one_line(question, 500)));
        let chosen = turn.ask_about(card, choices).await?.map(|answer| answer.choice.id);
        Ok(OPTION_IDS.into_iter().zip(options).find(|(id, _)| Some(*id) == chosen).map(|it| it.1))
    }

    async fn input(&self, message: String) -> Result<Value> {
        let schema = json!({
            "type": "object",
            "properties": {"answer": {"type": "string", "title": "Answer"}},
            "required": ["answer"],
        });
        let host = self.turn()?.tool_context().host;
        Ok(match host.elicit(None, Elicitation::Form { message, schema }).await {
            Elicited::Accepted(form) => form["answer"].clone(),
            Elicited::Declined | Elicited::Cancelled => Value::Null,
        })
    }
}

#[async_trait]
impl Host for ExtensionHost<'_> {
    async fn serve(&self, extension: &str, service: Service) -> Result<Value> {
        let root = self.session.project.root().context("the session has closed")?;
        let own = |key: &str| format!("{STATE_KEY}{extension}:{key}");
        let stored = |key: &str| root.journal().entries().value(&own(key)).cloned();
        let signed = |words: &str| format!("{extension}: {}", text::elide(words, MAX_BYTES));
        match service {
            Service::Notify { text } => root.inform(&signed(&text)),
            Service::Context { text } => {
                self.session.post(Event::context(text::elide(&text, MAX_BYTES)));
            }
            Service::Send { text } => {
                self.send(&root, extension, text::elide(&text, MAX_BYTES).into())?;
            }
            Service::Get { key } => return Ok(stored(&key).into()),
            Service::Set { key, value } => {
                let value = value.unwrap_or_default();
                let bytes = key.len() + value.to_string().len();
                ensure!(bytes <= MAX_BYTES, "a stored value is over the limit of 64 KiB");
                if stored(&key).unwrap_or_default() != value {
                    root.set(&own(&key), value)?;
                }
            }
            Service::Run { command, timeout } => {
                return self.run("shell", json!({"command": command, "timeout": timeout})).await;
            }
            Service::Subagent { task, agent } => {
                return self.run("subagent", json!({"task": task, "agent": agent})).await;
            }
            Service::Select { question, options } => {
                return Ok(self.select(&signed(&question), options).await?.into());
            }
            Service::Input { question } => return self.input(signed(&question)).await,
        }
        Ok(Value::Null)
    }

    fn redraw(&self) {
        let project = &self.session.project;
        let Some((root, setup)) = project.root().zip(project.loaded_setup()) else { return };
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
        root.frontend.live(Live::Panel(panel));
    }
}

impl Turn {
    /// `None` if no extension has such a command.
    pub async fn run_command(&self, name: &str, arguments: &str) -> Result<Option<Commanded>> {
        let Some((extension, command)) = self.setup.extensions.command(name) else {
            return Ok(None);
        };
        let _settling = Settling(&self.session);
        let outbox = Some(Mutex::default());
        let host = ExtensionHost { outbox, ..ExtensionHost::new(&self.session, Some(self)) };
        let answer = words_of(extension.call(command.handler, arguments.into(), &host).await?);
        let messages = host.outbox.unwrap_or_default().into_inner();
        Ok(Some(Commanded { answer: text::elide(&answer, MAX_BYTES).into(), messages }))
    }

    pub(super) fn extension_tools(&self) -> impl Iterator<Item = Arc<dyn Tool>> {
        self.setup.extensions.tools().map(|(extension, offer)| {
            let (turn, extension, offer) = (self.clone(), extension.clone(), offer.clone());
            Arc::new(ExtensionTool { turn, extension, offer }) as Arc<dyn Tool>
        })
    }
}

/// However a command ends, it leaves no card open, and its context is in the journal.
struct Settling<'a>(&'a Session);

impl Drop for Settling<'_> {
    fn drop(&mut self) {
        // A journal that fails here fails the next event too, which is reported.
        let _ = self.0.settle().and_then(|()| self.0.read_inbox());
    }
}

#[derive(Clone)]
struct ExtensionTool {
    turn: Turn,
    extension: Arc<Extension>,
    offer: ToolOffer,
}

struct ExtensionCall {
    tool: ExtensionTool,
    arguments: Value,
}

pub(super) fn spec_of(ToolOffer { name, description, parameters, .. }: &ToolOffer) -> ToolSpec {
    ToolSpec { name: name.clone(), description: description.clone(), parameters: json!(parameters) }
}

impl Tool for ExtensionTool {
    fn name(&self) -> &str {
        &self.offer.name
    }

    fn spec(&self) -> ToolSpec {
        spec_of(&self.offer)
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        let required = self.offer.parameters.get("required").and_then(Value::as_array);
        let mut required = required.into_iter().flatten().filter_map(Value::as_str);
        match required.find(|name| arguments[name].is_null()) {
            Some(name) => Err(anyhow!("The argument `{name}` is missing. Add it and call again.")),
            None => Ok(Box::new(ExtensionCall { tool: self.clone(), arguments })),
        }
    }
}

#[async_trait]
impl Call for ExtensionCall {
    fn card(&self) -> Card {
        let title = format!("{}: {}", self.tool.extension.source.name, self.tool.offer.name);
        let content = vec![Content::Markdown(code_block("json", &format!("{:#}", self.arguments)))];
        Card { content, ..Card::new(Kind::Other, code_span(&title)) }
    }

    fn access(&self) -> Access {
        Access::External
    }

    async fn run(self: Box<Self>, _: &Context) -> Result<Output> {
        let Self { tool: ExtensionTool { turn, extension, offer }, arguments } = *self;
        let host = ExtensionHost::new(&turn.session, Some(&turn));
        Ok(Output::text(words_of(extension.call(offer.handler, arguments, &host).await?)))
    }
}

fn words_of(returned: Value) -> String {
    match returned {
        Value::Null => String::new(),
        Value::String(text) => text,
        data => data.to_string(),
    }
}
