#![doc = include_str!("../docs/sdk.md")]

pub mod agent;
pub mod base;
pub mod cli;
pub mod client;
pub mod config;
pub mod customize;
pub mod daemon;
pub mod github;
pub mod headless;
pub mod journal;
pub mod mcp;
pub mod model;
pub mod policy;
pub mod protocol;
mod sdk;
pub mod server;
pub mod tools;
pub mod tui;
pub mod workspace;

pub use anyhow::{Error, Result};
pub use client::Event;
pub use protocol::messages::TurnUsage as Usage;
pub use sdk::{Answer, Builder, Canceller, Decision, Kit, Permission, block_on};
pub use workspace::process::use_launcher;

/// Returns at once, unless kit started this process as a launcher of commands or for an extension.
///
/// A program that embeds kit calls it first in `main`, before it starts a thread or a runtime. One
/// that cannot do so calls [`use_launcher`].
pub fn launch_if_asked() {
    customize::extensions::run_if_asked();
    workspace::process::launch_if_asked();
}
