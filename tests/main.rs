//! Every test, in one binary. Nearly all of them drive the real `kit`.

mod config;
mod customize;
mod files;
mod mcp;
mod policy;
mod providers;
mod server;
mod shell;
mod support;
mod tui;
mod wires;
