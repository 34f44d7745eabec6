//! What the server and an extension's process say to each other, one JSON line at a time.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::customize::hooks::EventName;

/// One run of one of the extension's functions. Runs overlap.
pub type RunId = u64;
/// A function that the extension has registered.
pub type Handler = u32;
/// The handler that loads the extension's file.
pub const LOAD: Handler = 0;

/// A value, or the message of a Lua error.
pub type Returned = Result<Value, String>;

#[derive(Serialize, Deserialize)]
pub enum ToLua {
    Start(RunId, Handler, Value),
    /// Answers the run's latest request.
    Reply(RunId, Returned),
    /// Nobody waits for the run any more, so all its requests fail.
    Cancel(RunId),
}

#[derive(Serialize, Deserialize)]
pub enum FromLua {
    Request(RunId, Request),
    Done(RunId, Returned),
    /// Why the process is about to exit.
    Fatal(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Offer(Offer),
    Status(String),
    Widget(String),
    Service(Service),
}

/// What an extension may add while it loads.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offer {
    Listener { event: EventName, matcher: String, handler: Handler },
    Tool(ToolOffer),
    Command(Command),
    Shortcut(Shortcut),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolOffer {
    pub name: String,
    pub description: String,
    #[serde(default)]
    pub parameters: serde_json::Map<String, Value>,
    pub handler: Handler,
}

#[derive(Serialize, Deserialize)]
pub struct Command {
    pub name: String,
    pub description: String,
    pub hint: Option<String>,
    pub handler: Handler,
}

#[derive(Serialize, Deserialize)]
pub struct Shortcut {
    pub key: String,
    pub command: String,
    pub description: String,
}

/// What only the session can do.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    Notify { text: String },
    Context { text: String },
    Send { text: String },
    Get { key: String },
    Set { key: String, value: Option<Value> },
    Run { command: String, timeout: Option<f64> },
    Subagent { task: String, agent: Option<String> },
    Select { question: String, options: Vec<String> },
    Input { question: String },
}
