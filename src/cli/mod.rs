//! The command line: one file per subcommand.

mod auth;
mod connect;
mod hooks;
mod interactive;
mod mcp;
mod models;
mod permissions;
mod settings;
mod skill;
mod trust;
mod update_models;
