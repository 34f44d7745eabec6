//! An ACP client that works in raw JSON and keeps every frame. It panics when the agent breaks
//! the protocol, hangs or exits, which is what a test wants.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Editor, PATIENCE};

pub struct Client {
    /// Answers the agent's requests, while this client waits for something.
    pub editor: Editor,
    /// All that the agent has sent and this client has got round to.
    pub frames: Vec<Value>,
    agent: Child,
    pub(crate) input: Input,
    pub(crate) lines: mpsc::Receiver<Vec<u8>>,
    next_id: u64,
}

#[derive(Clone)]
pub(crate) struct Input(Arc<Mutex<Option<ChildStdin>>>);

impl Input {
    fn write(&self, bytes: &[u8]) {
        // An agent that has exited shows as the end of its output.
        let _ = self.0.lock().as_mut().map(|stdin| stdin.write_all(bytes));
    }

    pub(crate) fn close(&self) {
        self.0.lock().take();
    }

    pub(crate) fn send(&self, frame: &Value) {
        self.write(format!("{frame}\n").as_bytes());
    }

    pub(crate) fn reply(&self, id: &Value, outcome: Result<Value, Value>) {
        self.send(&match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }
}

impl Client {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut agent = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(agent.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        // Bounded, so that a client that stops waiting also stops reading.
        let (sender, lines) = mpsc::sync_channel(64);
        thread::spawn(move || {
            output.split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let input = Input(Arc::new(Mutex::new(agent.stdin.take())));
        Ok(Self { editor: Editor::default(), frames: Vec::new(), agent, input, lines, next_id: 0 })
    }

    pub fn pid(&self) -> u32 {
        self.agent.id()
    }

    pub fn write_raw(&self, bytes: &[u8]) {
        self.input.write(bytes);
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.input.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// Returns the request's id, for [`Self::reply_to`].
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        self.input.send(
            &json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}),
        );
        self.next_id
    }

    /// The result, or the error object.
    pub fn reply_to(&mut self, id: u64) -> Result<Value, Value> {
        let mut reply = self.wait_for(|frame| frame["id"] == id && frame.get("method").is_none());
        reply.get_mut("error").map(Value::take).map_or_else(|| Ok(reply["result"].take()), Err)
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.send(method, params);
        self.reply_to(id)
    }

    /// Answers a request of the agent's that the editor has left open.
    pub fn answer(&self, request: &Value, result: Value) {
        self.input.reply(&request["id"], Ok(result));
    }

    /// The first frame that matches, among those so far or those to come.
    pub fn wait_for(&mut self, matches: impl Fn(&Value) -> bool) -> Value {
        if let Some(frame) = self.frames.iter().find(|frame| matches(frame)) {
            return frame.clone();
        }
        loop {
            let Some(frame) = self.next_frame() else {
                panic!(
                    "the agent hung or exited; its last frames: {:#?}",
                    self.frames.iter().rev().take(5).collect::<Vec<_>>()
                );
            };
            if matches(frame) {
                return frame.clone();
            }
        }
    }

    /// `None` if the agent has exited or hangs.
    pub fn next_frame(&mut self) -> Option<&Value> {
        let line = String::from_utf8(self.lines.recv_timeout(PATIENCE).ok()?).expect("UTF-8");
        let frame: Value =
            serde_json::from_str(&line).unwrap_or_else(|_| panic!("not a frame: {line}"));
        assert_eq!(frame["jsonrpc"], "2.0", "not JSON-RPC: {line}");
        if frame.get("id").is_some() && frame.get("method").is_some() {
            self.editor.handle(&frame, &self.input);
        }
        self.frames.push(frame);
        self.frames.last()
    }

    /// Closes the agent's input, reads what it still says, and waits for it to exit.
    pub fn hang_up(&mut self) -> ExitStatus {
        self.input.close();
        while self.next_frame().is_some() {}
        self.agent.wait().expect("the agent can be waited for")
    }

    /// `kill -9`. All that the agent had already written joins the frames.
    pub fn kill(&mut self) {
        let _ = self.agent.kill();
        let _ = self.agent.wait();
        let rest = std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok());
        self.frames.extend(rest.filter_map(|line| serde_json::from_slice(&line).ok()));
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.agent.kill();
        let _ = self.agent.wait();
    }
}
