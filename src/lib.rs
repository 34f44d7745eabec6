#![doc = include_str!("../docs/sdk.md")]

mod agent;
mod headless;
mod platform;
mod sdk;

// Public only for kit's own binary and tests. The SDK is what is re-exported below.
#[doc(hidden)]
pub mod base;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod client;
#[doc(hidden)]
pub mod config;
#[doc(hidden)]
pub mod customize;
#[doc(hidden)]
pub mod daemon;
#[doc(hidden)]
pub mod github;
#[doc(hidden)]
pub mod journal;
#[doc(hidden)]
pub mod mcp;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod policy;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod server;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod tui;
#[doc(hidden)]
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
