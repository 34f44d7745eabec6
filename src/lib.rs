#![doc = include_str!("../docs/sdk.md")]

mod base;
mod cli;
mod client;
mod config;
mod customize;
mod daemon;
mod engine;
mod github;
mod headless;
mod journal;
mod mcp;
mod model;
mod platform;
mod policy;
mod protocol;
mod sdk;
mod server;
mod tool_registry;
mod tools;
mod tui;
mod workspace;

pub use anyhow::{Error, Result};
pub use cli::main;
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
