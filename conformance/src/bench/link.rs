//! An ACP client that costs next to nothing: it parses no update until asked for their text.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use memchr::{memchr, memmem};
use serde_json::{Value, json};

use super::process::Process;
use crate::driver::PERMISSION;

pub const AGENT_TEXT: &str = "agent_message_chunk";

pub struct Link {
    pub process: Process,
    folder: PathBuf,
    /// How much of the output has been looked at.
    seen: usize,
    /// The id of the latest request.
    id: u64,
}

impl Link {
    /// Returns once `initialize` is answered. Sessions open in the command's folder.
    pub fn start(command: Command) -> Result<Self> {
        let folder = command.get_current_dir().context("the agent has no folder")?.into();
        let mut link = Self { process: Process::piped(command)?, folder, seen: 0, id: 0 };
        let client = json!({"name": "conformance", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
        let version = &link.call("initialize", hello)?["protocolVersion"];
        ensure!(*version == 1, "it speaks version {version}");
        Ok(link)
    }

    pub fn new_session(&mut self) -> Result<String> {
        let result = self.call("session/new", json!({"cwd": self.folder, "mcpServers": []}))?;
        Ok(result["sessionId"].as_str().context("the session has no id")?.into())
    }

    pub fn load(&mut self, session: &str) -> Result<()> {
        let params = json!({"sessionId": session, "cwd": self.folder, "mcpServers": []});
        self.call("session/load", params).map(drop)
    }

    pub fn begin(&mut self, session: &str, text: &str) -> Result<()> {
        let prompt = json!([{"type": "text", "text": text}]);
        self.send("session/prompt", json!({"sessionId": session, "prompt": prompt}))
    }

    pub fn cancel(&mut self, session: &str) -> Result<()> {
        let params = json!({"sessionId": session});
        self.write(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}))
    }

    /// Waits for the turn to end, for this reason.
    pub fn finish(&mut self, reason: &str) -> Result<()> {
        let result = self.result()?;
        ensure!(result["stopReason"] == reason, "expected {reason}, got {result}");
        Ok(())
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.send(method, params)?;
        self.result()
    }

    /// Waits for the work that the agent does in the background.
    pub fn settle(&mut self) -> Result<()> {
        self.process.settle(Duration::from_millis(200))
    }

    /// The text of the chunks of one kind, since the latest request.
    pub fn text(&self, kind: &str) -> String {
        let output = String::from_utf8_lossy(&self.process.output);
        let frames = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let texts = frames.filter_map(|frame| {
            let update = Some(&frame["params"]["update"]).filter(|it| it["sessionUpdate"] == kind);
            update?["content"]["text"].as_str().map(String::from)
        });
        texts.collect()
    }

    fn send(&mut self, method: &str, params: Value) -> Result<()> {
        self.process.output.drain(..std::mem::take(&mut self.seen));
        self.id += 1;
        self.write(&json!({"jsonrpc": "2.0", "id": self.id, "method": method, "params": params}))
    }

    fn write(&mut self, frame: &Value) -> Result<()> {
        self.process.write(&format!("{frame}\n"))
    }

    /// Of the latest request.
    fn result(&mut self) -> Result<Value> {
        let start = Instant::now();
        loop {
            let mut frame = self.next_but_updates(start)?;
            let (id, method) = (&frame["id"], &frame["method"]);
            ensure!(
                method != PERMISSION,
                "it asked for permission; see its profile's `unattended`"
            );
            if method.is_null() && *id == self.id {
                let Some(error) = frame.get("error") else { return Ok(frame["result"].take()) };
                bail!("it answered {error}");
            } else if !method.is_null() && !id.is_null() {
                let error = json!({"code": -32601, "message": "Method not found"});
                self.write(&json!({"jsonrpc": "2.0", "id": id, "error": error}))?;
            }
        }
    }

    fn next_but_updates(&mut self, start: Instant) -> Result<Value> {
        // Quotes inside a JSON string are escaped, so no text is mistaken for this.
        let update = memmem::Finder::new(r#""session/update""#);
        let mut searched = self.seen;
        loop {
            let output = &self.process.output;
            let Some(length) = memchr(b'\n', &output[searched..]) else {
                searched = output.len();
                self.process.read("a response", start)?;
                continue;
            };
            searched += length + 1;
            let line = &output[std::mem::replace(&mut self.seen, searched)..searched];
            if update.find(line).is_none()
                && let Ok(frame @ Value::Object(_)) = serde_json::from_slice(line)
            {
                return Ok(frame);
            }
        }
    }
}
