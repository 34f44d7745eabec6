//! What the scripted model is to say, and how it is to misbehave.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use crate::{PATIENCE, agent};

#[derive(Clone, Default)]
pub struct Reply {
    pub(super) thought: String,
    pub(super) chunks: Vec<String>,
    pub(super) calls: Vec<Call>,
    pub(super) stop: Stop,
    pub(super) usage: Option<(u64, u64)>,
    pub(super) cached: u64,
    /// A status and body to send in place of all that.
    pub(super) raw: Option<(u16, String)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) ending: Ending,
    pub(super) is_bytewise: bool,
}

#[derive(Clone)]
pub(super) struct Call {
    /// Calls are numbered afresh in each reply, as some real servers do.
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Stop {
    #[default]
    Done,
    Length,
    Refusal,
}

#[derive(Clone, Default)]
pub(super) enum Ending {
    #[default]
    Proper,
    HeldBy(Gate),
    Error(String),
    Stall,
    Pings,
    Cut,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::chunks([text])
    }

    pub fn chunks(chunks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { chunks: chunks.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::raw(status, json!({"error": {"message": message}}).to_string())
    }

    /// Exactly this body, whatever the wire.
    pub fn raw(status: u16, body: impl Into<String>) -> Self {
        Self { raw: Some((status, body.into())), ..Self::default() }
    }

    pub fn and_call(self, tool: &str, arguments: Value) -> Self {
        self.and_raw_call(tool, &arguments.to_string())
    }

    /// The arguments need not be JSON.
    pub fn and_raw_call(mut self, tool: &str, arguments: &str) -> Self {
        let id = format!("call_{}", self.calls.len());
        self.calls.push(Call { id, name: tool.into(), arguments: arguments.into() });
        self
    }

    /// One call, for agents that need ids to differ across replies.
    pub(crate) fn numbered_call(number: usize, call: &agent::Call) -> Self {
        let (name, arguments) = (call.tool.clone(), call.arguments.to_string());
        let call = Call { id: format!("call_{number}"), name, arguments };
        Self { calls: vec![call], ..Self::default() }
    }

    pub fn thinking(self, thought: &str) -> Self {
        Self { thought: thought.into(), ..self }
    }

    pub fn stopped_by(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// By default, a token is four bytes of the request.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// How many of the input tokens came from the cache.
    pub fn cached(self, cached: u64) -> Self {
        Self { cached, ..self }
    }

    /// An error without headers asks for a retry at once.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends each byte in an HTTP chunk of its own.
    pub fn bytewise(self) -> Self {
        Self { is_bytewise: true, ..self }
    }

    /// Sends its content, and then nothing until the agent hangs up.
    pub fn stalling(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    /// Sends its content, and then keep-alives until the agent hangs up.
    pub fn pinging(self) -> Self {
        Self { ending: Ending::Pings, ..self }
    }

    /// Sends its content, and hangs up with no ending.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Sends its content, and then an error inside the stream.
    pub fn failing(self, message: &str) -> Self {
        Self { ending: Ending::Error(message.into()), ..self }
    }

    /// Sends its content, and its ending only once the gate is open.
    pub fn held_by(self, gate: &Gate) -> Self {
        Self { ending: Ending::HeldBy(gate.clone()), ..self }
    }
}

impl Call {
    /// For wires that carry arguments as an object.
    pub fn object(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| self.arguments.as_str().into())
    }

    /// For wires that stream them.
    pub fn halves(&self) -> [&str; 2] {
        self.arguments.split_at(self.arguments.floor_char_boundary(self.arguments.len() / 2)).into()
    }
}

#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    pub(super) fn pass(&self) {
        self.0.1.wait_while_for(&mut self.0.0.lock(), |open| !*open, PATIENCE);
    }
}
