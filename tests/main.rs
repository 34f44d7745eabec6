//! Every test, in one binary. Nearly all of them drive the real `kit`.

mod config;
mod conformance;
mod customize;
mod daemon;
#[cfg(target_os = "linux")]
mod endurance;
mod extensions;
mod files;
#[cfg(target_os = "linux")]
mod fuzz;
mod manual;
mod mcp;
mod policy;
mod providers;
mod sdk;
mod server;
mod shell;
mod support;
mod tui;
mod upkeep;
mod wires;
