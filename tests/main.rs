//! The tests that drive the real `kit` or the SDK, in one binary. Pure logic is tested beside its
//! code, in `src/`.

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
#[cfg(target_os = "linux")]
mod released;
mod sdk;
mod server;
mod shell;
mod support;
mod tui;
mod upkeep;
mod wires;
