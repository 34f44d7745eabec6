//! The two ends of an ACP agent, for tests: a scripted model and a recording client. On them
//! stand checks of the protocol's requirements and benchmarks, for any agent.

mod agent;
#[cfg(target_os = "linux")]
pub mod bench;
pub mod check;
mod client;
mod driver;
mod editor;
pub mod eval;
pub mod model;
mod stage;
pub mod testing;

use std::time::Duration;

use serde_json::Value;

pub use agent::{Agent, Profile, read_json};
pub use client::Client;
pub use driver::{Driver, Transcript};
pub use editor::Editor;
pub use model::{Reply, Request, ScriptedModel};
pub use stage::{Endpoint, Stage};

/// How long to wait for an event before deciding that it will never come.
pub const PATIENCE: Duration = Duration::from_secs(60);

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
