//! The two ends of an ACP agent, for tests: a scripted model and a recording client. On them
//! stand checks of the protocol's requirements, for any agent.

pub mod check;
mod client;
mod editor;
pub mod model;

use std::time::Duration;

pub use client::Client;
pub use editor::Editor;
pub use model::{Reply, Request, ScriptedModel};

/// How long to wait for an event before deciding that it will never come.
pub const PATIENCE: Duration = Duration::from_secs(60);
