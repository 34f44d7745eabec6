//! One running extension: what it offers and shows, and calls to its functions.

use std::time::Instant;

use anyhow::{Error, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use serde_json::Value;

use super::child::{ExtensionProcess, Step};
use super::messages::{Command, Handler, LOAD, Offer, Request, Shortcut, ToolOffer};
use super::{Host, Source, Spawn};
use crate::base::text;
use crate::customize::hooks::{EventName, Matcher};
use crate::tool_registry;

const MAX_NAME: usize = 64;
const MAX_STATUS: usize = 60;
const MAX_WIDGET_LINES: usize = 10;
const MAX_LINE: usize = 200;
const MAX_ERROR: usize = 2000;

pub struct Extension {
    pub source: Source,
    pub offers: Offers,
    shown: Mutex<Shown>,
    process: ExtensionProcess,
}

#[derive(Default)]
pub struct Offers {
    pub listeners: Vec<Listener>,
    pub tools: Vec<ToolOffer>,
    pub commands: Vec<Command>,
    pub shortcuts: Vec<Shortcut>,
}

pub struct Listener {
    pub event: EventName,
    pub matcher: Matcher,
    pub handler: Handler,
}

#[derive(Clone, Default, PartialEq)]
pub struct Shown {
    pub status: Option<String>,
    pub widget: Vec<String>,
}

impl Extension {
    /// Starts its process, and runs its file there.
    pub async fn load(source: &Source, spawn: Spawn<'_>, host: &dyn Host) -> Result<Self> {
        let started = Instant::now();
        let loading = async {
            let process = ExtensionProcess::spawn(&source.path, spawn)?;
            let (source, mut offers) = (source.clone(), Offers::default());
            let loaded =
                Self { source, offers: Offers::default(), shown: Mutex::default(), process };
            loaded.run_handler(LOAD, Value::Null, host, Some(&mut offers)).await?;
            anyhow::Ok(Self { offers, ..loaded })
        };
        let loaded = loading.await;
        let (extension, ok) = (&source.name, loaded.is_ok());
        tracing::debug!(extension, ok, elapsed = ?started.elapsed(), "extension loaded");
        loaded.map_err(|error| {
            anyhow!("The extension {} did not load: {error:#}", source.path.display())
        })
    }

    /// Runs the function of one of its tools or commands. The error names the extension.
    pub async fn call(&self, handler: Handler, input: Value, host: &dyn Host) -> Result<Value> {
        let started = Instant::now();
        let returned = self.run_handler(handler, input, host, None).await;
        tracing::debug!(
            extension = self.source.name,
            tool = self.offers.tools.iter().find(|it| it.handler == handler).map(|it| &it.name),
            command = self.offers.commands.iter().find(|it| it.handler == handler).map(|it| &it.name),
            ok = returned.is_ok(),
            elapsed = ?started.elapsed(),
            "extension function ran"
        );
        returned.map_err(|error| match self.why_stopped() {
            Some(why) => self.stop(why, host),
            None => anyhow!("The extension {} failed: {error}", self.source.name),
        })
    }

    pub fn why_stopped(&self) -> Option<String> {
        self.process.why_stopped()
    }

    pub fn shown(&self) -> Shown {
        self.shown.lock().clone()
    }

    /// Lists what it adds, as in `on PreToolUse, tool notes, /todo`.
    pub fn summary(&self) -> String {
        let Offers { listeners, tools, commands, shortcuts } = &self.offers;
        let mut parts: Vec<_> = listeners.iter().map(|it| format!("on {:?}", it.event)).collect();
        parts.dedup();
        parts.extend(tools.iter().map(|tool| format!("tool {}", tool.name)));
        parts.extend(commands.iter().map(|command| format!("/{}", command.name)));
        parts.extend(shortcuts.iter().map(|it| format!("{} for {}", it.key, it.command)));
        if parts.is_empty() { "adds nothing".into() } else { parts.join(", ") }
    }

    /// Ends its process, and returns the error that tells the user so.
    pub(super) fn stop(&self, why: String, host: &dyn Host) -> Error {
        let name = &self.source.name;
        let error = anyhow!("The extension {name} was stopped: {why}. Fix it, then /reload-ext.");
        self.process.stop(why);
        *self.shown.lock() = Shown { status: Some(format!("{name} stopped")), widget: Vec::new() };
        host.redraw();
        error
    }

    /// Serves a function's requests until it returns. `offers` is given while the file loads.
    pub(super) async fn run_handler(
        &self,
        handler: Handler,
        input: Value,
        host: &dyn Host,
        mut offers: Option<&mut Offers>,
    ) -> Result<Value> {
        let mut run = self.process.start(handler, input);
        loop {
            let request = match run.next().await {
                Some(Step::Request(request)) => request,
                Some(Step::Done(Ok(value))) => return Ok(value),
                Some(Step::Done(Err(error))) => bail!("{}", text::elide(&error, MAX_ERROR)),
                None => bail!("{}", self.why_stopped().unwrap_or_default()),
            };
            let reply = match (request, &mut offers) {
                (Request::Service(service), _) => host.serve(&self.source.name, service).await,
                (Request::Offer(offer), Some(offers)) => offers.add(offer).map(Value::from),
                (Request::Offer(_), None) => Err(anyhow!("add this while the extension loads")),
                (Request::Status(status), _) => self.show(host, |shown| {
                    shown.status = Some(plain(&status, MAX_STATUS)).filter(|it| !it.is_empty());
                }),
                (Request::Widget(widget), _) => self.show(host, |shown| {
                    let lines = widget.lines().take(MAX_WIDGET_LINES);
                    shown.widget = lines.map(|line| plain(line, MAX_LINE)).collect();
                }),
            };
            run.reply(reply);
        }
    }

    fn show(&self, host: &dyn Host, change: impl FnOnce(&mut Shown)) -> Result<Value> {
        let before = self.shown();
        change(&mut self.shown.lock());
        if self.shown() != before {
            host.redraw();
        }
        Ok(Value::Null)
    }
}

impl Offers {
    fn add(&mut self, offer: Offer) -> Result<()> {
        match offer {
            Offer::Listener { event, matcher, handler } => {
                let matcher = Matcher::new(&matcher, event)?;
                self.listeners.push(Listener { event, matcher, handler });
            }
            Offer::Tool(mut tool) => {
                check_name(&tool.name)?;
                ensure!(!tool_registry::is_taken(&tool.name), "kit has a tool named {}", tool.name);
                let schema = &mut tool.parameters;
                let kind = schema.entry("type").or_insert("object".into());
                ensure!(*kind == "object", "`parameters` must be the JSON Schema of an object");
                schema.entry("properties").or_insert(serde_json::json!({}));
                // Lua cannot tell an empty list from an empty object.
                schema.retain(|key, value| key != "required" || value.is_array());
                self.tools.push(tool);
            }
            Offer::Command(command) => {
                check_name(&command.name)?;
                self.commands.push(Command { name: command.name.to_lowercase(), ..command });
            }
            Offer::Shortcut(Shortcut { key, command, description }) => {
                ensure!(command.starts_with('/'), "a shortcut sends a command, such as /help");
                let [key, command, description] =
                    [key.to_lowercase(), command, description].map(|it| plain(&it, MAX_LINE));
                self.shortcuts.push(Shortcut { key, command, description });
            }
        }
        Ok(())
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    ensure!(
        is_plain && name.starts_with(char::is_alphabetic) && name.len() <= MAX_NAME,
        "a name starts with a letter, and has up to {MAX_NAME} letters, digits, `_` and `-`"
    );
    Ok(())
}

fn plain(line: &str, characters: usize) -> String {
    text::printable(&text::one_line(line, characters)).into()
}
