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
pub use workspace::process::{launch_if_asked, use_launcher};
