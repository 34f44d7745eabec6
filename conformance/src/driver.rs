//! A client for an agent that may do anything: each surprise is an error, and all is recorded.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::{Client, Stage, items};

/// How long to listen for something that must not come.
const QUIET: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(10);
pub(crate) const PERMISSION: &str = "session/request_permission";

#[derive(Default)]
pub struct Transcript {
    /// The client's capabilities.
    pub offers: Value,
    /// The client's requests.
    pub requests: Vec<Value>,
    /// The agent's output, and as much of it as is JSON.
    pub lines: Vec<Vec<u8>>,
    pub frames: Vec<Value>,
}

impl Transcript {
    pub fn responses(&self) -> impl Iterator<Item = &Value> {
        self.frames.iter().filter(|frame| frame.get("method").is_none())
    }

    pub fn request_for(&self, response: &Value) -> Option<&Value> {
        self.requests.iter().find(|request| request["id"] == response["id"])
    }

    /// The params of the agent's requests or notifications of one method.
    pub fn sent(&self, method: &str) -> impl Iterator<Item = &Value> {
        self.frames.iter().filter(move |it| it["method"] == method).map(|it| &it["params"])
    }

    pub fn updates(&self) -> impl Iterator<Item = &Value> {
        self.sent("session/update").map(|params| &params["update"])
    }

    /// The text of the chunks of one kind, from frame `start` on.
    pub fn text(&self, start: usize, kind: &str) -> String {
        let updates = self.frames.iter().skip(start).map(|frame| &frame["params"]["update"]);
        let chunks = updates.filter(|update| update["sessionUpdate"] == kind);
        chunks.filter_map(|update| update["content"]["text"].as_str()).collect()
    }
}

pub struct Driver {
    pub client: Client,
    pub transcript: Transcript,
    pub has_exited: bool,
    /// The agent's.
    pub capabilities: Value,
    pub project: PathBuf,
    stderr: PathBuf,
    timeout: Duration,
}

impl Driver {
    /// Starts the agent, whose every call will be allowed once.
    pub fn start(stage: &Stage) -> Result<Self> {
        let stderr = stage.home.join("stderr.log");
        let mut command = stage.command();
        command.process_group(0).stderr(File::create(&stderr)?);
        let mut client = Client::spawn(&mut command)
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        client.editor.overrides =
            Some(Box::new(|method, params| (method == PERMISSION).then(|| Ok(allow(params)))));
        let transcript = Transcript { offers: json!({}), ..Transcript::default() };
        Ok(Self {
            client,
            transcript,
            has_exited: false,
            capabilities: Value::Null,
            project: stage.project.clone(),
            stderr,
            timeout: stage.agent.timeout,
        })
    }

    pub fn send_as(&mut self, id: Value, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.client.input.send(&request);
        self.transcript.requests.push(request);
        id
    }

    pub fn send(&mut self, method: &str, params: Value) -> Value {
        self.send_as(json!(self.transcript.requests.len()), method, params)
    }

    /// The whole response. No later frame has been read.
    pub fn response(&mut self, id: &Value) -> Result<Value> {
        let request = self.transcript.requests.iter().find(|request| request["id"] == *id);
        let method = request.and_then(|request| request["method"].as_str()).unwrap_or_default();
        let mut seen = 0;
        self.wait_for(&format!("a response to {method}"), |driver| {
            let frames = &driver.transcript.frames;
            let unseen = frames.iter().skip(std::mem::replace(&mut seen, frames.len()));
            unseen.filter(|frame| frame.get("method").is_none()).find(|it| it["id"] == *id).cloned()
        })
    }

    pub fn exchange(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.send(method, params);
        self.response(&id)
    }

    /// The result of a request that must succeed.
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let response = self.exchange(method, params)?;
        let result = response.get("result").cloned();
        result.ok_or_else(|| anyhow!("{method} failed: {}", response["error"]))
    }

    pub fn initialize(&mut self) -> Result<Value> {
        let params = json!({"protocolVersion": 1, "clientCapabilities": self.transcript.offers});
        let result = self.call("initialize", params)?;
        self.capabilities = result["agentCapabilities"].clone();
        Ok(result)
    }

    /// The params that open a session.
    pub fn setup(&self) -> Value {
        json!({"cwd": self.project, "mcpServers": []})
    }

    /// The result of `session/new`.
    pub fn new_session(&mut self) -> Result<Value> {
        self.call("session/new", self.setup())
    }

    /// Initializes, and gives a new session's id.
    pub fn open(&mut self) -> Result<Value> {
        self.initialize()?;
        Ok(self.new_session()?["sessionId"].clone())
    }

    /// Sends a prompt, and gives the request's id.
    pub fn begin(&mut self, session: &Value, text: &str) -> Value {
        let prompt = json!([{"type": "text", "text": text}]);
        self.send("session/prompt", json!({"sessionId": session, "prompt": prompt}))
    }

    pub fn expect_stop(&mut self, prompt: &Value, reason: &str) -> Result<()> {
        let response = self.response(prompt)?;
        ensure!(response["result"]["stopReason"] == reason, "expected {reason}, got {response}");
        Ok(())
    }

    pub fn turn(&mut self, session: &Value, text: &str) -> Result<()> {
        let prompt = self.begin(session, text);
        self.expect_stop(&prompt, "end_turn")
    }

    pub fn wait_for<T>(
        &mut self,
        what: &str,
        mut find: impl FnMut(&Self) -> Option<T>,
    ) -> Result<T> {
        let timeout = self.timeout;
        let deadline = Instant::now() + timeout;
        loop {
            if let Some(found) = find(self) {
                return Ok(found);
            } else if self.has_exited {
                let stderr = fs::read(&self.stderr)?;
                let stderr = String::from_utf8_lossy(&stderr);
                let last = stderr.trim_end().lines().last().unwrap_or("nothing");
                bail!("the agent exited before {what}; last on its stderr: {last}");
            }
            ensure!(Instant::now() < deadline, "waited {timeout:?} for {what}");
            self.receive();
        }
    }

    /// Takes in whatever else the agent is about to send.
    pub fn settle(&mut self) {
        let deadline = Instant::now() + QUIET;
        while !self.has_exited && Instant::now() < deadline {
            self.receive();
        }
    }

    fn receive(&mut self) {
        let line = match self.client.lines.recv_timeout(POLL) {
            Ok(line) => line,
            Err(error) => return self.has_exited = error == RecvTimeoutError::Disconnected,
        };
        if let Ok(frame) = serde_json::from_str::<Value>(&String::from_utf8_lossy(&line)) {
            if frame.get("id").is_some() && frame.get("method").is_some() {
                self.client.editor.handle(&frame, &self.client.input);
            }
            self.transcript.frames.push(frame);
        }
        self.transcript.lines.push(line);
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // Many agents are launchers of another process.
        let _ = killpg(Pid::from_raw(self.client.pid().cast_signed()), Signal::SIGKILL);
    }
}

fn allow(question: &Value) -> Value {
    let options = items(&question["options"]);
    let option = options.iter().find(|option| option["kind"] == "allow_once").or(options.first());
    json!({"outcome": {"outcome": "selected", "optionId": option.map(|it| &it["optionId"])}})
}
