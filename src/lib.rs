//! A small, fast coding agent that speaks the Agent Client Protocol.

pub mod agent;
pub mod base;
pub mod cli;
pub mod client;
pub mod config;
pub mod customize;
pub mod headless;
pub mod journal;
pub mod mcp;
pub mod model;
pub mod policy;
pub mod protocol;
pub mod server;
pub mod tools;
pub mod tui;
pub mod workspace;
